"""Figures that follow a threshold across the scores: ROC, precision-recall, SIC and histogram."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.evaluation.metrics import MIN_BACKGROUND, Curve, curve
from qad_core.report import charts
from qad_core.report.blocks import Chart, Figure, Json, PageSection, first
from qad_core.report.methods import chosen, family, scorer
from qad_core.runs.summary import Summary

MAX_SEEDS = 50
MAX_SCORES = 200_000  # per method, though one seed is always read whole
_STEPS = 100
_BINS = 50

Curves = Mapping[str, Sequence[Curve]]


def seed_curves(arrays: Mapping[str, np.ndarray]) -> Curves:
    """Return each method's curves on the first seeds."""
    labels = arrays["test_labels"]
    labels = labels[: min(MAX_SEEDS, max(1, MAX_SCORES // labels.shape[1]))]
    return {
        method: [curve(row, arrays["test_scores"][seed, at]) for seed, row in enumerate(labels)]
        for at, method in enumerate(arrays["methods"].tolist())
    }


def mean_recall(curves: Sequence[Curve], false_alarm_rates: Floats) -> Floats:
    """Average ROC curves vertically. Tied scores give a slope, as they do in ROC-AUC."""
    each = [
        np.interp(false_alarm_rates, np.append(0, one.false_alarm_rate), np.append(0, one.recall))
        for one in curves
    ]
    return np.mean(each, axis=0)


def mean_precision(curves: Sequence[Curve], recalls: Floats) -> Floats:
    """Average the precision of the strictest threshold that reaches each recall."""
    return np.mean([one.precision[one.recall.searchsorted(recalls - 1e-12)] for one in curves], 0)


def section(summary: Summary, arrays: Mapping[str, np.ndarray], curves: Curves) -> PageSection:
    data, quantum = summary.data, summary.verdict.quantum.method
    normals = data.n_test - data.test_anomalies
    n_seeds = len(curves[quantum])
    thinned = first(n_seeds, summary.seeds, "seed")
    twins = [name for name in summary.twins if scorer(name) == scorer(quantum)]
    main = list(dict.fromkeys([*chosen(summary), *twins]))

    def plot(x: Floats, y: Callable[[Sequence[Curve]], Floats], names: Sequence[str]) -> list[Json]:
        traces: list[Json] = []
        for name in names:
            style: Json = {"width": 2.8 if name in chosen(summary) else 1.5}
            # A family has one colour, so its members differ by their dashes.
            relatives = [family(other) for other in names[: len(traces)]].count(family(name))
            style["dash"] = charts.DASHES[relatives % len(charts.DASHES)]
            trace = charts.line(name, x, y(curves[name]), family(name).colour, **style)
            traces.append(trace | {"legendrank": len(traces)})
        return traces[::-1]  # The verdict's methods are drawn last, on top.

    def views(
        x: Floats, y: Callable[[Sequence[Curve]], Floats], chance: Json, xaxis: Json, yaxis: Json
    ) -> dict[str, Chart]:
        layout = {"xaxis": xaxis | {"hoverformat": ".3~g"}, "yaxis": yaxis | {"hoverformat": ".3f"}}
        everything = main + [name for name in curves if name not in main]
        return {
            "Main methods": Chart([chance, *plot(x, y, main)], layout),
            "All": Chart([chance, *plot(x, y, everything)], layout),
        }

    unit = {"range": [-0.01, 1.02]}
    recall, alarms = "Recall (anomalies caught)", "False-alarm rate"
    rare = np.geomspace(1 / normals, 1, _STEPS)
    rates = np.union1d(rare, np.linspace(0, 1, _STEPS + 1))
    roc = views(
        rates,
        lambda each: mean_recall(each, rates),
        charts.guide([0, 1], [0, 1]),
        charts.axis(alarms, tickformat="~%", **unit),
        charts.axis(recall, **unit),
    )
    roc["Log scale"] = Chart(
        [charts.guide(rare.tolist(), rare.tolist()), *roc["Main methods"].data[1:]],
        roc["Main methods"].layout | {"xaxis": _rate_axis(rare[0])},
    )
    recalls = np.linspace(0, 1, min(data.test_anomalies, 2 * _STEPS) + 1)[1:]
    share = data.test_anomalies / data.n_test
    blocks = [
        Figure(
            "ROC curve",
            "How many anomalies are caught for a given share of normal rows flagged. Nearer the "
            "top left is better; the dotted line is guessing.",
            roc,
            thinned=thinned,
        ),
        Figure(
            "Precision and recall",
            "Of the rows flagged, the share that are anomalies. Higher is better. Guessing gives "
            f"{share:.1%}, their share of the test rows; where they are rarer, precision is lower.",
            views(
                recalls,
                lambda each: mean_precision(each, recalls),
                charts.guide([0, 1], [share, share]),
                charts.axis(recall, **unit),
                charts.axis("Precision", **unit),
            ),
            thinned=thinned,
        ),
    ]
    intro = "Each curve is a mean over seeds. Click a name in a legend to hide its curve."
    if normals > MIN_BACKGROUND:
        kept = np.geomspace(MIN_BACKGROUND / normals, 1, _STEPS)
        sic = views(
            kept,
            lambda each: mean_recall(each, kept) / np.sqrt(kept),
            charts.guide([kept[0], 1], [1, 1]),
            _rate_axis(kept[0]),
            charts.axis("Significance improvement"),
        )
        caption = (
            "Recall / √(false-alarm rate): how much a cut on the score multiplies a signal's "
            f"significance. Above 1, the cut helps. It starts where {MIN_BACKGROUND} normal rows "
            "pass, since fewer give noise."
        )
        blocks.append(Figure("SIC curve", caption, sic, thinned=thinned))
    else:
        intro += f" There is no SIC curve: it needs more than {MIN_BACKGROUND} normal test rows."
    return PageSection("Curves", [*blocks, _histogram(summary, arrays)], intro)


def _rate_axis(lowest: float) -> Json:
    return charts.log_axis("False-alarm rate", [lowest, 1], tickformat="~%")


def _histogram(summary: Summary, arrays: Mapping[str, np.ndarray]) -> Figure:
    """One seed only: each seed's fit has a scale of its own."""
    labels, views = arrays["test_labels"][0], {}
    for side, method in zip(("Quantum", "Classical"), chosen(summary), strict=True):
        scores = arrays["test_scores"][0, arrays["methods"].tolist().index(method)]
        views[side] = _bars(method, scores, labels)
    return Figure(
        "Score histogram",
        f"The test rows of seed {arrays['seeds'][0]}. The less the two colours overlap, the better "
        "the detector. A spike of anomalies on one score means that it cannot tell them apart.",
        views,
    )


def _bars(method: str, scores: Floats, labels: np.ndarray) -> Chart:
    # Distances have a tail that would squeeze every other row into the first bar.
    logarithmic = scores.min() > 0 and scores.max() > 50 * np.median(scores)
    values = np.log10(scores) if logarithmic else scores
    margin = 1e-9 * max(1.0, np.abs(values).max())  # Equal scores still need bins with a width.
    edges = np.linspace(values.min() - margin, values.max() + margin, _BINS + 1)
    data: list[Json] = []
    for label, name, colour in ((0, "Normal", charts.NORMAL), (1, "Anomaly", charts.ANOMALY)):
        counts, _ = np.histogram(values[labels == label], edges)
        data.append(
            {
                "type": "bar",
                "name": name,
                "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
                "y": charts.numbers(counts / counts.sum(), 6),
                "customdata": counts.tolist(),
                "marker": {"color": colour, "opacity": 0.7},
                "hovertemplate": "Rows near %{x:.4~g}: %{customdata:,}",
            }
        )
    title = f"{'log₁₀ of the score' if logarithmic else 'Score'} of {charts.text(method, 40)}"
    yaxis = charts.axis("Share of its class", tickformat="~%")
    layout = {"barmode": "overlay", "bargap": 0.05, "xaxis": charts.axis(title), "yaxis": yaxis}
    return Chart(data, layout)
