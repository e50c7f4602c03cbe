"""The page of the kernels study."""

from collections.abc import Mapping
from typing import Any

from pandas import DataFrame

from qad_core.report import charts, diagnostics
from qad_core.report.blocks import Chart, Column, Figure, Json, PageSection, PageTable
from qad_core.report.methods import family
from qad_core.report.study_page import frame_table
from qad_core.studies.study import Tables


def sections(tables: Tables, results: Mapping[str, Any]) -> list[PageSection]:
    seeds, kernels = tables["models by seed"], tables["kernels"]
    colours = charts.colours_of(kernels.kernel)
    spectra = diagnostics.spectrum_figure(tables["spectra"].to_dict("list"), colours)
    circuits = {key: column for key, (column, _) in diagnostics.CIRCUIT_COLUMNS.items()}
    name = {"kernel": Column("Kernel")}
    why: list[Figure | PageTable] = [
        spectra,
        _dimension_figure(kernels, colours, results["scorer"]),
        frame_table(
            "Dimension and alignment",
            diagnostics.KERNEL_CAPTION,
            kernels,
            name | diagnostics.KERNEL_COLUMNS,
        ),
        frame_table(
            "How quantum the kernels are",
            " ".join(f"{c.name}: {reading}" for c, reading in diagnostics.CIRCUIT_COLUMNS.values()),
            kernels.dropna(subset="bond_dimension"),
            name | circuits,
        ),
    ]
    return [
        PageSection("Models", [_ranking(tables["models"], seeds), _table(tables["models"], seeds)]),
        PageSection(
            "Why",
            why,
            f"Means over seeds, on {results['diagnosed_rows']:,} training rows. The spectrum is "
            "the first seed's. Alignment is measured on test rows, and nothing is chosen by it.",
        ),
    ]


def _ranking(models: DataFrame, seeds: DataFrame) -> Figure:
    place = {model: y for y, model in enumerate(models.model)}
    data: list[Json] = []
    for frame, size, opacity in (seeds, 6, 0.28), (models, 12, 1):
        for (title, colour), members in frame.groupby(frame.model.map(family)):
            rows = members.model.map(place)
            dots = charts.dots(title, members.roc_auc, rows, colour, size=size, opacity=opacity)
            legend = {"legendgroup": title, "showlegend": frame is models}
            data.append(dots | legend | {"hovertemplate": "%{x:.3f}<extra></extra>"})
    return Figure(
        "Ranking",
        "Large dots are means and small ones single seeds. Where the seeds of two models overlap, "
        "one split could rank them either way.",
        {"": charts.by_row(data, list(place), charts.axis("Test ROC-AUC"))},
        wide=True,
    )


def _table(models: DataFrame, seeds: DataFrame) -> PageTable:
    more = seeds.groupby("model").agg(std=("roc_auc", "std"), best=("f1_in_hindsight", "mean"))
    return frame_table(
        "Results",
        "Means over seeds, on test rows. F1 uses the best threshold of the validation rows. F1 in "
        "hindsight uses that of the test rows, which no detector in service could know.",
        models.join(more, on="model"),
        {
            "model": Column("Model"),
            "roc_auc": Column("ROC-AUC", ".3f"),
            "std": Column("Spread over seeds", ".3f"),
            "average_precision": Column("Average precision", ".3f"),
            "f1": Column("F1", ".3f"),
            "best": Column("F1 in hindsight", ".3f"),
            "fpr95": Column("False alarms at 95% recall", ".3f"),
        },
    )


def _dimension_figure(kernels: DataFrame, colours: Mapping[str, str], scorer: str) -> Figure:
    data = [
        charts.dots(name, row.effective_dimension, row.roc_auc, colours[name], size=13)
        for name, row in kernels.groupby("kernel", sort=False)
    ]
    layout = {
        "xaxis": charts.axis("Effective dimension"),
        "yaxis": charts.axis(f"Test ROC-AUC with {scorer}"),
        "height": 380,
    }
    return Figure(
        "Dimension against quality",
        "A kernel that spreads the normal rows over too many directions finds new normal rows as "
        "strange as anomalies.",
        {"": Chart(data, layout)},
    )
