"""The page of a benchmark."""

from collections.abc import Mapping
from typing import Any

from pandas import DataFrame

from qad_core.evaluation.ranks import ALPHA, alike_groups
from qad_core.evaluation.verdict import TIE_MARGIN
from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Json, PageSection, PageTable
from qad_core.report.methods import family
from qad_core.report.study_page import frame_table
from qad_core.studies.study import Tables


def sections(tables: Tables, results: Mapping[str, Any]) -> list[PageSection]:
    ranks, pairs, datasets = tables["ranks"], tables["pairs"], tables["dataset details"]
    diagram = Figure(
        "Critical-difference diagram",
        "Mean rank by test ROC-AUC; 1 is best. A thick bar joins methods of which no two differ "
        f"by Wilcoxon's test with Holm's correction, at the {ALPHA:.0%} level.",
        {"": _critical_differences(ranks, pairs)},
        wide=True,
    )
    gaps = Figure(
        "Quantum against classical",
        "Each side's method is chosen on validation rows. Bars are 95% intervals.",
        {"": charts.intervals(_gaps(datasets, results))},
        wide=True,
    )
    left_out = frame_table(
        "Left out",
        "These files take no part in any figure.",
        tables["left out"],
        {"file": Column("File"), "cause": Column("Cause")},
    )
    details = [_datasets_table(datasets), *[left_out] * bool(left_out.rows)]
    return [
        PageSection("Ranks", [diagram, _ranks_table(ranks)]),
        PageSection("Datasets", [gaps, *details, _results_table(tables["ROC-AUC"], ranks)]),
        PageSection("Tests", [_pairs_table(pairs)]),
    ]


def _critical_differences(ranks: DataFrame, pairs: DataFrame) -> Chart:
    """The bars lie above the first row, and a thin line leads from them down to each method."""
    methods, places = list(ranks.method), list(ranks.mean_rank)
    differing = pairs[pairs.holm_p <= ALPHA]
    apart = set(zip(differing.method, differing.against, strict=True))
    groups = alike_groups(methods, lambda first, second: (first, second) in apart)
    top = -0.6 - 0.45 * len(groups)
    data: list[Json] = []
    for y, (method, x) in enumerate(zip(methods, places, strict=True)):
        colour = family(method).colour
        hover = {"hoverinfo": "text", "hovertext": f"{charts.text(method)}: {x:.2f}"}
        data.append(charts.line("", [x, x], [top, y], colour, width=1) | {"hoverinfo": "skip"})
        data.append(charts.dots("", [x], [y], colour, size=10) | hover)
    for number, group in enumerate(groups):
        ends, level = (
            [places[group[0]] - 0.05, places[group[-1]] + 0.05],
            top + 0.45 * (number + 0.5),
        )
        data.append(
            charts.line("", ends, [level, level], charts.INK, width=5) | {"hoverinfo": "skip"}
        )
    labels = [f"{method} ({x:.1f})" for method, x in zip(methods, places, strict=True)]
    chart = charts.by_row(data, labels, charts.axis("Mean rank", side="top"), pitch=21)
    chart.layout["yaxis"]["range"][1] = top
    chart.layout.update(showlegend=False, height=chart.layout["height"] + 10 * len(groups))
    return chart


def _gaps(datasets: DataFrame, results: Mapping[str, Any]) -> list[charts.Gap]:
    colours = charts.OUTCOME_COLOURS
    own = [
        charts.Gap(
            row.dataset, row.gap, (row.low, row.high) if known else None, colours[row.verdict]
        )
        for row, known in zip(datasets.itertuples(), datasets.low.notna(), strict=True)
    ]
    overall = charts.Gap("All datasets", results["gap"], results["interval"], charts.INK)
    return [overall, *sorted(own, key=lambda gap: -gap.difference)]


def _ranks_table(ranks: DataFrame) -> PageTable:
    return frame_table(
        "Mean ranks",
        f"Wins, ties and losses are against the first method; a tie is within {TIE_MARGIN:g}. The "
        "p-value is that of the same pair, after Holm's correction for all pairs.",
        ranks,
        {
            "method": Column("Method"),
            "mean_rank": Column("Mean rank", ".2f"),
            "roc_auc": Column("Mean ROC-AUC", ".3f"),
            "win_tie_loss": Column("Wins/ties/losses"),
            "holm_p": Column("Holm p", ".2g"),
        },
    )


def _datasets_table(datasets: DataFrame) -> PageTable:
    return frame_table(
        "Each dataset's verdict",
        "The same as a run on that file gives. ROC-AUC is on test rows.",
        datasets,
        {
            "dataset": Column("Dataset"),
            "distinct_rows": Column("Rows", ","),
            "columns": Column("Columns", ","),
            "test_anomalies": Column("Test anomalies", ","),
            "quantum_method": Column("Quantum method"),
            "quantum": Column("Quantum", ".3f"),
            "classical_method": Column("Classical method"),
            "classical": Column("Classical", ".3f"),
            "verdict": Column("Verdict"),
        },
    )


def _results_table(roc_aucs: DataFrame, ranks: DataFrame) -> PageTable:
    columns = {"dataset": Column("Dataset")} | {m: Column(m, ".3f") for m in ranks.method}
    return frame_table(
        "Datasets by methods", "Test ROC-AUC, as means over seeds.", roc_aucs, columns
    )


def _pairs_table(pairs: DataFrame) -> PageTable:
    counts = {key: Column(key.capitalize(), ",") for key in ("wins", "ties", "losses")}
    return frame_table(
        "Every pair",
        "Wilcoxon's two-sided signed-rank test on the datasets' gaps in ROC-AUC.",
        pairs,
        {"method": Column("Method"), "against": Column("Against")}
        | counts
        | {"p": Column("p", ".2g"), "holm_p": Column("Holm p", ".2g")},
    )
