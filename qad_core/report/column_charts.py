"""One column of a scored file: its histogram with some rows marked, and how far it has moved."""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.encoders.columns import InputColumn
from qad_core.report import charts
from qad_core.report.blocks import Chart, Json

_LEVELS, _BINS = 12, 40


def spread(column: InputColumn, usual: Floats, marked: Floats, rows: np.ndarray) -> Chart:
    """Draw the `usual` cells as bars, and the `marked` ones, of these rows, as dots above them."""
    xaxis = charts.axis(charts.text(column.name) + ", hour of the day" * column.is_time)
    usual, marked = _placed(column, usual), _placed(column, marked)
    usual = usual[~np.isnan(usual)]
    if column.kind == "category":
        labels = [level or "(empty)" for level in column.levels[:_LEVELS]] + ["(another)"]
        edges = np.arange(len(labels) + 1) - 0.5
        xaxis |= {
            "tickvals": list(range(len(labels))),
            "ticktext": [charts.text(t, 16) for t in labels],
        }
    else:
        every = np.append(usual, marked[~np.isnan(marked)])
        low, high = np.quantile(usual, [0.25, 0.75]) if len(usual) else (0.0, 0.0)
        knee = high - low or np.abs(usual - low).sum() / max(len(usual), 1)
        if knee and np.ptp(every) > 20 * knee:  # Far values would squash the rest into one bar.
            usual, marked, every = (np.arcsinh((v - low) / knee) for v in (usual, marked, every))
            xaxis |= _ticks(np.linspace(every.min(), every.max(), 7), low, knee)
        edges = np.histogram_bin_edges(every, _BINS)
    shares = np.histogram(usual, edges)[0] / max(len(usual), 1)
    bars = {
        "type": "bar",
        "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "y": charts.numbers(shares),
        "marker": {"color": charts.NORMAL},
        "hovertemplate": "%{y:.1%} of rows<extra></extra>",
    }
    dots = charts.dots("", [], np.arange(len(marked)) % 7, charts.ANOMALY, size=7, opacity=0.7)
    dots |= {"x": charts.numbers(marked, 12), "yaxis": "y2", "customdata": rows.tolist()}
    dots |= {"hovertemplate": "row %{customdata:,}<extra></extra>"}
    layout = {
        "xaxis": xaxis,
        "yaxis": charts.axis("Share of rows", tickformat=".0%", domain=[0, 0.8]),
        "yaxis2": {"domain": [0.82, 1], "range": [-1, 7], "visible": False},
    }
    return Chart([bars, dots], layout | {"showlegend": False, "bargap": 0.1})


def shift(column: InputColumn, before: Floats, after: Floats) -> float:
    """Return the total variation between two samples' histograms. Empty cells have a bar too."""
    before, after = _placed(column, before), _placed(column, after)
    filled = before[~np.isnan(before)]
    cuts = np.quantile(filled, np.linspace(0, 1, _LEVELS)) if len(filled) else filled
    # A value that many rows share gets a bar to itself.
    edges = np.unique([*cuts, *np.nextafter(cuts, np.inf), np.inf])
    if column.kind == "category":
        edges = np.arange(_LEVELS) + 0.5
    first, second = (
        np.bincount(edges.searchsorted(cells, "right"), minlength=len(edges) + 1)
        / max(len(cells), 1)
        for cells in (before, after)
    )
    return float(np.abs(first - second).sum() / 2)


def _placed(column: InputColumn, cells: Floats) -> Floats:
    if column.kind == "category":
        return np.minimum(cells, min(_LEVELS, len(column.levels)))
    return column.seconds(cells) % 86400 / 3600 if column.is_time else cells.clip(-1e150, 1e150)


def _ticks(places: Floats, centre: float, knee: float) -> Json:
    """Label an axis that is logarithmic away from its centre, with round values near `places`."""
    offsets = np.sinh(places) * knee
    steps = 10 ** np.floor(np.log10(np.maximum(np.abs(offsets), knee)))
    values = np.unique(np.round((centre + offsets) / steps) * steps)
    labels = [f"{value:z,.10g}" for value in values]
    return {"tickvals": charts.numbers(np.arcsinh((values - centre) / knee)), "ticktext": labels}
