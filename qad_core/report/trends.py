"""Figures across cells or runs: ROC-AUC and concentration against a setting."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean
from typing import Any

from qad_core.base.text import setting
from qad_core.report import charts
from qad_core.report.blocks import Chart, Figure, Json, first
from qad_core.runs.summary import KernelResult

MAX_TABS = 8
QUBITS, N_TRAIN = "quantum.qubits", "data.n_train"
_TITLES = {QUBITS: "ROC-AUC against qubits", N_TRAIN: "Learning curve"}
_AXES = {QUBITS: "Qubits", N_TRAIN: "Normal training rows"}
_STYLES = {
    "Classical": (charts.CLASSICAL, "dash"),
    "RBF twin": (charts.CLASSICAL, "dash"),
    "No entanglers": (charts.PRODUCT, "dot"),
}


@dataclass(frozen=True)
class Point:
    """A cell or a run. Points of one `group` were measured on the same data."""

    group: str
    settings: Mapping[str, Any]
    roc_auc: Mapping[str, float]  # by series
    concentration: Mapping[str, float]


def axis_title(key: str) -> str:
    return charts.text(_AXES.get(key, key))


def value_label(value: Any) -> str:
    """Write a setting's value for a table or an axis, where a list needs no brackets."""
    if isinstance(value, list | tuple) and value:
        return ", ".join(map(setting, value))
    return "–" if value is None else setting(value)


def concentrations(feature_map: str, kernels: Mapping[str, KernelResult]) -> dict[str, float]:
    series = {feature_map: f"quantum:{feature_map}", "RBF twin": "twin:rbf"}
    return {name: kernels[key].concentration for name, key in series.items() if key in kernels}


def figures(
    points: Sequence[Point],
    keys: Iterable[str],
    rows: str,
    combine: Callable[[list[float]], float],
    combined: str,
) -> list[Figure]:
    """Draw ROC-AUC against each key that varies. `combine` merges points that share its value."""
    groups: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        groups[point.group].append(point)
    drawn = []
    for key in sorted(keys, key=lambda key: (key != QUBITS, key != N_TRAIN)):
        varied = [
            (label, members)
            for label, members in groups.items()
            if len({setting(point.settings[key]) for point in members}) > 1
        ]
        if not varied:
            continue
        shown = dict(varied[:MAX_TABS])
        thinned = first(len(shown), len(varied), "dataset")
        yaxis = charts.axis(f"{rows} ROC-AUC", hoverformat=".3f")
        views = {k: _against(key, v, "roc_auc", combine, yaxis) for k, v in shown.items()}
        lead = "A line that still rises would gain from more rows. " if key == N_TRAIN else ""
        caption = f"Higher is better; a quantum kernel goes by its map's name. {lead}{combined}"
        drawn.append(Figure(_TITLES.get(key, f"ROC-AUC by {key}"), caption, views, thinned=thinned))
        if key == QUBITS:
            views = {k: _against(key, v, "concentration", fmean, {}) for k, v in shown.items()}
            for chart in views.values():
                variances = [y for trace in chart.data for y in trace["y"]]
                chart.layout["yaxis"] = charts.log_axis(
                    "Variance of kernel values", variances, tickformat=".3~g"
                )
            caption = (
                "A line that falls steadily means that rows look ever more equally alike, so a "
                "device needs ever more shots to tell them apart. Each point is a mean over the "
                "other settings; a variance of 0 has no point."
            )
            drawn.append(Figure("Concentration against qubits", caption, views, thinned=thinned))
    return drawn


def _against(
    key: str,
    points: Sequence[Point],
    measure: str,
    combine: Callable[[list[float]], float],
    yaxis: Json,
) -> Chart:
    values = {value_label(point.settings[key]): point.settings[key] for point in points}
    numbers = {label: value for label, value in values.items() if type(value) in (int, float)}
    numeric = len(numbers) == len(values)
    # Words, such as auto, come first in their own order, and then the numbers from low to high.
    labels = sorted(values, key=lambda label: numbers.get(label, -inf))
    places = values if numeric else {label: at for at, label in enumerate(labels)}
    series: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        for name, y in getattr(point, measure).items():
            series[name][places[value_label(point.settings[key])]].append(y)
    data = []
    for at, name in enumerate(sorted(series, key=lambda name: name in _STYLES)):
        colour, dash = _STYLES.get(name, (charts.SERIES[at % len(charts.SERIES)], "solid"))
        x = sorted(series[name])
        aside = 0 if numeric else 0.4 * ((at + 0.5) / len(series) - 0.5)  # so equal marks show
        exact = {
            "x": [each + aside for each in x],
            "y": [float(f"{combine(series[name][each]):.5g}") for each in x],
        }
        style = {"mode": "lines+markers" if numeric else "markers", "marker": {"size": 8}}
        data.append(charts.line(name, [], [], colour, dash=dash) | exact | style)
    xaxis = charts.axis(axis_title(key))
    if not numeric or len(places) <= 12:
        xaxis |= {"tickvals": [*places.values()], "ticktext": [charts.text(v, 24) for v in places]}
    if not numeric:
        xaxis["range"] = [-0.5, len(places) - 0.5]
    elif 0 < 8 * min(places.values()) <= max(places.values()):
        xaxis["type"] = "log"
    return Chart(
        data, {"xaxis": xaxis, "yaxis": yaxis, "hovermode": "x unified" if numeric else "closest"}
    )
