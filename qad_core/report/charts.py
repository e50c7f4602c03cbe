"""Plotly figures as plain JSON, which needs no import of plotly's slow figure classes."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qad_core.evaluation.verdict import TIE_MARGIN
from qad_core.report.blocks import Chart, Json, clipped

INK, MUTED, GRID = "#1c2230", "#5b6475", "#e8eaf0"
QUANTUM, CLASSICAL, PRODUCT = "#6a3fd4", "#d96f0a", "#0e8f9b"
NORMAL, ANOMALY = "#7f93b2", "#d62f4b"
SERIES = (QUANTUM, "#d6338a", "#2b6fd6", "#4d9427", "#9c6b12", "#394050", "#a58be8")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
HEAT = [[0, "#f7f5fe"], [0.5, "#9d82e6"], [1, "#2a1470"]]

# The heading and colour of each outcome.
OUTCOME_COLOURS = {
    "quantum": QUANTUM,
    "classical": CLASSICAL,
    "tie": "#2f7d5b",
    "inconclusive": MUTED,
}

# What a dark page draws in place of each colour that would not show there. Exports stay light.
DARK = {
    "white": "#1b1f2a",
    INK: "#e6e9f0",
    MUTED: "#a4adbe",
    GRID: "#2d3342",
    QUANTUM: "#a184f5",
    "#394050": "#c5cbd8",
    "#2b6fd6": "#5c97f0",
    ANOMALY: "#f2607a",
    "#7a4a21": "#c58f5e",
    "#2f7d5b": "#55b98c",
    "#c6cbd6": "#4a5265",
    "#dfe3eb": "#343b4d",
    "#dfe3ec": "#343b4e",
    "#eef0f5": "#2a3040",
    "#f3f1fb": "#282640",
}

_AXIS = {
    "gridcolor": GRID,
    "linecolor": "#c6cbd6",
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 3,
    "title": {"standoff": 10, "font": {"size": 12, "color": MUTED}},
    "tickfont": {"size": 12},
}
THEME = {
    "paper_bgcolor": "white",
    "plot_bgcolor": "white",
    "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 13, "color": INK},
    "margin": {"l": 8, "r": 14, "t": 12, "b": 8},
    # A slanted label at either end can leave the figure, and Plotly then hides it.
    "xaxis": _AXIS | {"autotickangles": [0, -90]},
    "yaxis": _AXIS,
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1.02,
        "yanchor": "bottom",
        "font": {"size": 12},
        "maxheight": 4000,  # It never scrolls, since an export would lose the rest.
    },
    "hoverlabel": {"namelength": -1, "align": "left"},
    "hovermode": "closest",
}
# What a page's script needs to draw in either theme.
COLOURS = {"theme": THEME, "darkColours": DARK}


def text(plain: str, limit: int = 80) -> str:
    """Make plain text safe in a label: Plotly reads tags, entities and `%{…}` templates there."""
    return escape(clipped(plain, limit), quote=False).replace("%", "&#37;")


def numbers(values: ArrayLike, decimals: int = 4) -> list[Any]:
    """Round for the page; a value that is not finite leaves a gap."""
    array = np.round(np.asarray(values, dtype=np.float64), decimals)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


def axis(title: str, **settings: Any) -> Json:
    return {"title": {"text": title}, **settings}


def count_axis(title: str, most: float) -> Json:
    """An axis with ticks on whole numbers only."""
    return axis(title, **({"dtick": 1} if most <= 10 else {}))


def log_axis(title: str, values: ArrayLike, **settings: Any) -> Json:
    """Space the ticks by the range of the values, so that a narrow one still has a scale."""
    drawn = np.asarray(values, dtype=np.float64)
    drawn = drawn[drawn > 0]
    span = drawn.max() / drawn.min() if len(drawn) else 1
    spacing: Json = {"nticks": 5} if span < 5 else {"dtick": "D2" if span < 50 else 1}
    return axis(title, type="log", **spacing, **settings)


def line(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Json:
    return {
        "mode": "lines",
        "name": text(name),
        "x": numbers(x, 7),
        "y": numbers(y),
        "line": {"color": colour, "width": 2.2, **style},
    }


def marked_line(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Json:
    return line(name, x, y, colour, **style) | {"mode": "lines+markers", "marker": {"size": 5}}


def dots(name: str, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> Json:
    marker = {"color": colour, **style}
    return {
        "mode": "markers",
        "name": text(name),
        "x": numbers(x),
        "y": numbers(y),
        "marker": marker,
    }


def colours_of(names: Iterable[Any]) -> dict[Any, str]:
    """Give each distinct name a colour of `SERIES`, which starts again when it runs out."""
    return dict(zip(dict.fromkeys(names), cycle(SERIES), strict=False))


def guide(x: Sequence[float], y: Sequence[float]) -> Json:
    """A dotted line that marks chance."""
    quiet = {"hoverinfo": "skip", "showlegend": False}
    return line("", x, y, "#a3aab8", width=1, dash="dot") | quiet


def by_row(data: list[Json], labels: Sequence[str], xaxis: Json, pitch: int = 26) -> Chart:
    """Lay out traces whose y is a position in `labels`, from the top down."""
    yaxis = {
        "tickvals": list(range(len(labels))),
        "ticktext": [text(label, 60) for label in labels],
        "range": [len(labels) - 0.4, -0.6],
        "fixedrange": True,
        "ticklabelstandoff": 6,
    }
    return Chart(data, {"xaxis": xaxis, "yaxis": yaxis, "height": 100 + pitch * len(labels)})


class Gap(NamedTuple):
    label: str
    difference: float
    interval: tuple[float, float] | None
    colour: str

    def describe(self) -> str:
        if self.interval is None:
            return f"{self.difference:+z.4f}, with no interval"
        return f"{self.difference:+z.4f} ({self.interval[0]:+z.4f} to {self.interval[1]:+z.4f})"


def reach(gaps: Sequence[Gap]) -> float:
    """Return the half-width of an axis, centred on zero, that holds every interval."""
    ends = [abs(end) for gap in gaps for end in gap.interval or (gap.difference,)]
    return 1.15 * max(*ends, 1.5 * TIE_MARGIN)


def intervals(gaps: Sequence[Gap], left: str = "classical", right: str = "quantum") -> Chart:
    """Draw differences in ROC-AUC with their intervals, around zero and the band of a tie."""
    data: list[Json] = []
    for y, gap in enumerate(gaps):
        hover = {"hoverinfo": "text", "hovertext": f"{text(gap.label)} {gap.describe()}".strip()}
        bar = line("", gap.interval or (), [y, y], gap.colour, width=4)
        marker = {"color": gap.colour, "size": 13, "line": {"color": "white", "width": 2}}
        dot = {"mode": "markers", "x": [gap.difference], "y": [y], "marker": marker}
        data += [bar | hover, dot | hover]
    xaxis = axis("Gap in test ROC-AUC", range=[-reach(gaps), reach(gaps)], showgrid=False)
    chart = by_row(data, [gap.label for gap in gaps], xaxis, pitch=34)
    tall = {"yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    band = {"type": "rect", "x0": -TIE_MARGIN, "x1": TIE_MARGIN, "fillcolor": "#eef0f5"}
    ends = ((0, "left", f"← {text(left, 30)}"), (1, "right", f"{text(right, 30)} →"))
    above = {"xref": "paper", "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
    chart.layout.update(
        showlegend=False,
        margin={"t": 24},
        shapes=[
            tall | band | {"line": {"width": 0}},
            tall | {"type": "line", "x0": 0, "x1": 0, "line": {"color": MUTED, "width": 1}},
        ],
        annotations=[
            above | {"x": x, "xanchor": side, "text": words, "font": {"size": 12, "color": MUTED}}
            for x, side, words in ends
        ],
    )
    return chart
