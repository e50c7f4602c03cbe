"""The compression study's charts of a measure against two-qubit gates."""

from pandas import DataFrame

from qad_core.report import charts
from qad_core.report.blocks import Chart, Json

_CHANCE = 0.5


def _errors(rows: DataFrame, y: str) -> Json:
    style = {"type": "data", "thickness": 1, "width": 2}
    if "low" in rows:
        above, below = charts.numbers(rows["high"] - rows[y]), charts.numbers(rows[y] - rows["low"])
        return style | {"array": above, "arrayminus": below}
    return style | {"array": charts.numbers(rows[f"{y}_sd"]), "visible": y != "acceptance"}


def lines(table: DataFrame, series: str, y: str, title: str) -> Chart:
    data, colours = [], charts.colours_of(table[series])
    for name, rows in table.groupby(series, sort=False):
        trace = charts.marked_line(str(name), rows["gates"], rows[y], colours[name])
        exact = {"y": charts.numbers(rows[y], 9), "error_y": _errors(rows, y)}
        data.append(trace | exact)
    if y == "accuracy":
        data.append(charts.guide([0, table["gates"].max()], [_CHANCE, _CHANCE]))
    axes = {
        "xaxis": charts.count_axis("Two-qubit gates", table["gates"].max()),
        "yaxis": charts.axis(title, hoverformat=".3g"),
    }
    return Chart(data, axes | {"showlegend": True})


def bars(table: DataFrame) -> Chart:
    colours = charts.colours_of(table["backend"])
    data = [
        {
            "type": "bar",
            "name": charts.text(str(name)),
            "x": [f"{gates:.3g} gates" for gates in rows["gates"]],
            "y": charts.numbers(rows["accuracy"]),
            "error_y": _errors(rows, "accuracy") | {"color": charts.INK},
            "marker": {"color": colours[name]},
        }
        for name, rows in table.groupby("backend", sort=False)
    ]
    chance = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": _CHANCE, "y1": _CHANCE}
    shapes = [chance | {"line": {"color": charts.MUTED, "width": 1, "dash": "dot"}}]
    return Chart(data, {"yaxis": charts.axis("Accuracy", range=[0, 1.02]), "shapes": shapes})
