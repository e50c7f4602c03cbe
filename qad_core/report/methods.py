"""The methods of one run: their ranking, their table, and the gaps to the twins."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qad_core.base.text import percent
from qad_core.evaluation.verdict import outcome_of
from qad_core.report import charts
from qad_core.report.blocks import Column, Figure, Json, PageSection, PageTable, first
from qad_core.runs.summary import Summary
from qad_core.runs.text import FAMILIES, family_title


class Family(NamedTuple):
    title: str
    colour: str


_COLOURS = charts.QUANTUM, charts.PRODUCT, "#2b6fd6", "#7a4a21", charts.CLASSICAL
_FAMILIES = {
    title: Family(title, colour) for title, colour in zip(FAMILIES.values(), _COLOURS, strict=True)
}


def family(method: str) -> Family:
    """Return the family of a method, or of a kernel."""
    return _FAMILIES[family_title(method)]


def scorer(method: str) -> str:
    return method.rpartition(":")[2]


def chosen(summary: Summary) -> tuple[str, str]:
    return summary.verdict.quantum.method, summary.verdict.classical.method


def ranked(summary: Summary) -> list[str]:
    return sorted(summary.results, key=lambda method: -summary.results[method].roc_auc)


def ranking(summary: Summary, per_seed: Mapping[str, Sequence[float]]) -> Figure:
    order = ranked(summary)
    data: list[Json] = []
    for group in _FAMILIES.values():
        members = {y: method for y, method in enumerate(order) if family(method) == group}
        common: Json = {"mode": "markers", "name": group.title, "legendgroup": group.title}
        seeds = {
            "x": charts.numbers([value for name in members.values() for value in per_seed[name]]),
            "y": [y for y, name in members.items() for _ in per_seed[name]],
            "marker": {"color": group.colour, "size": 6, "opacity": 0.28},
            "showlegend": False,
            "hovertemplate": "One seed: %{x:.3f}<extra></extra>",
        }
        means = {
            "x": charts.numbers([summary.results[name].roc_auc for name in members.values()]),
            "y": list(members),
            "text": [charts.text(name) for name in members.values()],
            "marker": {
                "color": group.colour,
                "size": [15 if name in chosen(summary) else 11 for name in members.values()],
                "symbol": [
                    "diamond" if name in chosen(summary) else "circle" for name in members.values()
                ],
                "opacity": 1,
                "line": {"color": "white", "width": 1.5},
            },
            "hovertemplate": "%{text}: %{x:.3f}<extra></extra>",
        }
        # The legend would otherwise take its symbol from the family's first method.
        key = {"x": [None], "y": [None], "marker": {"color": group.colour, "size": 10}}
        data += [common | seeds, common | means | {"showlegend": False}, common | key]
    return Figure(
        "ROC-AUC of every method",
        "ROC-AUC is the chance that an anomaly scores above a normal row: 1 is perfect and 0.5 is "
        "guessing. Large marks are means and faint dots are single seeds. Diamonds are the "
        "verdict's two methods; they were chosen on validation rows, so they need not lead here.",
        {"": charts.by_row(data, order, charts.axis("Test ROC-AUC"), pitch=23)},
        wide=True,
        thinned=first(len(per_seed[order[0]]), summary.seeds, "seed").replace("Uses", "Dots show"),
    )


def results_table(summary: Summary) -> PageTable:
    order = ranked(summary)
    picks = summary.verdict.quantum.seeds_chosen | summary.verdict.classical.seeds_chosen
    metrics = {
        "roc_auc": Column("ROC-AUC", ".3f"),
        "roc_auc_std": Column("sd", ".3f"),
        "average_precision": Column("Avg precision", ".3f"),
        "max_sic": Column("Max SIC", ".2f"),
        "val_roc_auc": Column("Validation ROC-AUC", ".3f"),
    }
    rejection = ""
    if efficiency := summary.data.signal_efficiency:
        metrics["background_rejection"] = Column("Rejection", ",.1f")
        rejection = (
            f" Rejection is 1 / false-alarm rate where {percent(efficiency)} of the anomalies are "
            "caught. A dash there is the best case: no normal row passed."
        )
    return PageTable(
        "Metrics",
        "Means over seeds, on test rows unless named otherwise; sd is the spread of ROC-AUC over "
        "seeds. Seeds chosen counts the seeds in which the verdict used the method. If a side "
        "used several, the verdict's ROC-AUC is a mix of theirs." + rejection,
        [Column("Method"), *metrics.values(), Column("Seeds chosen", ","), Column("Family")],
        [
            [
                method,
                *(getattr(summary.results[method], key) for key in metrics),
                picks.get(method),
                family(method).title,
            ]
            for method in order
        ],
        bold=[order.index(method) for method in chosen(summary)],
    )


def twins(summary: Summary) -> PageSection:
    def gaps(product: bool) -> list[charts.Gap]:
        found = []
        for name, gap in summary.twins.items():
            if name.startswith("twin:product") == product:
                colour = charts.OUTCOME_COLOURS[outcome_of(gap.interval)]
                found.append(charts.Gap(name, gap.difference, gap.interval, colour))
        return found

    reading = "A bar is a 95% interval: green is a tie, and grey is inconclusive."
    only_rbf = "twin:pca:qae" not in summary.twins
    if not only_rbf:
        reading = f"The twins of qae are an autoencoder and PCA of the same bottleneck. {reading}"
    rbf = Figure(
        "Against an RBF kernel" if only_rbf else "Against the classical twins",
        f"Does the quantum kernel beat an ordinary one with the same scorer? {reading}",
        {"": charts.intervals(gaps(product=False), left="RBF" if only_rbf else "twin")},
    )
    ablation = Figure(
        "Entanglement ablation",
        "Does entanglement help? The twin is the same circuit without its entanglers. A bar "
        "wholly right of zero favours the full circuit."
        + " Fixed angles may suit only one of the two, so twin:product-auto chooses its own."
        * ("twin:product-auto" in summary.kernels),
        {"": charts.intervals(gaps(product=True), left="twin")},
    )
    table = PageTable(
        "Gaps to the twins",
        "The quantum kernel's test ROC-AUC minus its twin's, paired by seed. The intervals are "
        "not widened for looking at several.",
        [
            *(Column("Twin"), Column("Quantum", ".3f"), Column("Twin's", ".3f")),
            *GAP_COLUMNS,
        ],
        [
            [
                name,
                summary.results[f"quantum:{summary.feature_map}:{scorer(name)}"].roc_auc,
                summary.results[name].roc_auc,
                gap.difference,
                *(gap.interval or (None, None)),
            ]
            for name, gap in summary.twins.items()
        ],
    )
    intro = "A twin changes one thing, the kernel, and keeps the rows and the scorer."
    return PageSection("Twins", [rbf, ablation, table], intro)


GAP_COLUMNS = Column("Gap", "+z.4f"), Column("95% low", "+z.4f"), Column("95% high", "+z.4f")
