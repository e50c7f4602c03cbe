"""The page of the noise study."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

from pandas import DataFrame

from qad_core.base.text import duration, percent
from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Json, PageSection, PageTable
from qad_core.report.study_page import frame_table
from qad_core.studies.noise.grid import PUBLISHED
from qad_core.studies.noise.judging import HOLDS
from qad_core.studies.study import Tables

_DASHES = ("dot", "solid", "dash", "dashdot", "longdash")
_CROSS = (
    " A cross marks a setting that is not shown to keep the quality. Validation rows count too, so "
    "it may still look good here."
)
_GAPS = " A line ends where the measured diagonal is too small to correct."


def sections(tables: Tables, results: Mapping[str, Any]) -> list[PageSection]:
    grid, maps = tables["grid"], tables["maps"].set_index("map")
    order = sorted(maps.index, key=lambda name: name != results["map"])
    own = {name: grid[grid["map"] == name] for name in order}
    tolerance = results["tolerance"]
    quality = Figure(
        "Detector against error rate",
        f"Test ROC-AUC with {results['scorer']}. The grey band is within {tolerance:g} of the "
        f"exact kernel's. Each line is one mitigation with one number of shots.{_CROSS}{_GAPS}",
        {
            name: _banded(_lines(cells, "roc_auc", "Test ROC-AUC"), maps.roc_auc[name], tolerance)
            for name, cells in own.items()
        },
        wide=True,
    )
    error = Figure(
        "Kernel error",
        f"‖measured − exact‖ / ‖exact‖ of the training Gram, in the Frobenius norm.{_GAPS}",
        {name: _lines(cells, "kernel_error", "Relative error") for name, cells in own.items()},
    )
    correlation = Figure(
        "Correlation with the exact kernel",
        "Noise first shrinks all values alike, which a correlation does not see.",
        {name: _lines(cells, "correlation", "Pearson's r") for name, cells in own.items()},
    )
    return [
        PageSection("Detector", [quality, _maps_table(tables["maps"])]),
        PageSection("Kernel", [error, correlation, _recovery_table(grid)]),
        *([_width_section(tables["widths"], results)] if results.get("width") else []),
        PageSection(
            "What it takes",
            [_settings_table(tables["settings by map"]), _grid_table(grid, tolerance)],
        ),
    ]


def _width_section(widths: DataFrame, results: Mapping[str, Any]) -> PageSection:
    exact, found = widths.drop_duplicates("qubits"), results["width"]
    colours = charts.colours_of(widths.mitigation)
    data = [
        charts.marked_line("exact", exact.qubits, exact.exact_roc_auc, charts.MUTED, dash="dot")
    ]
    for name, line in widths.groupby("mitigation", sort=False):
        trace = charts.marked_line(str(name), line.qubits, line.roc_auc, colours[name])
        data.append(_crossed(trace, line.outcome == HOLDS))
    xaxis = charts.axis("Qubits", type="log", tickvals=found["tried"])
    figure = Figure(
        "Detector against width",
        f"Test ROC-AUC of {results['map']} at {percent(found['error'])} gate error with "
        f"{found['shots']:,} shots.{_CROSS}{_GAPS}",
        {"": Chart(data, {"xaxis": xaxis, "yaxis": charts.axis("Test ROC-AUC")})},
        wide=True,
    )
    columns = {
        "qubits": Column("Qubits", ","),
        "mitigation": Column("Mitigation"),
        "exact_roc_auc": Column("Exact ROC-AUC", ".3f"),
        "roc_auc": Column("Test ROC-AUC", ".3f"),
        "kernel_error": Column("Kernel error", ".3f"),
        "outcome": Column("Outcome"),
    }
    caption = "Each width is compared with the exact kernel of that width."
    return PageSection("Width", [figure, frame_table("Every width", caption, widths, columns)])


def _crossed(trace: Json, holds: Iterable[bool]) -> Json:
    symbols = ["circle" if each else "x" for each in holds]
    return trace | {"marker": trace.get("marker", {}) | {"symbol": symbols, "size": 8}}


def _lines(cells: DataFrame, measure: str, title: str) -> Chart:
    """Draw one line per mitigation and number of shots, with the error rates evenly spaced."""
    errors = sorted(set(cells.error))
    colours = charts.colours_of(cells.shots)
    dashes = dict(zip(cells.mitigation.unique(), cycle(_DASHES), strict=False))
    data: list[Json] = []
    for (mitigation, shots), line in cells.groupby(["mitigation", "shots"], sort=False):
        x, name = [errors.index(error) for error in line.error], f"{mitigation}, {shots:,} shots"
        dash = dashes[mitigation]
        trace = charts.marked_line(name, x, line[measure], colours[shots], dash=dash)
        data.append(_crossed(trace, line.keeps_quality) if measure == "roc_auc" else trace)
    ticks = {"tickvals": list(range(len(errors))), "ticktext": list(map(percent, errors))}
    xaxis = charts.axis("One-qubit gate error", **ticks)
    return Chart(data, {"xaxis": xaxis, "yaxis": charts.axis(title), "height": 440})


def _banded(chart: Chart, exact: float, tolerance: float) -> Chart:
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    band |= {"y0": exact - tolerance, "y1": exact + tolerance, "fillcolor": "#dfe3eb"}
    return Chart(chart.data, chart.layout | {"shapes": [band | {"line": {"width": 0}}]})


def _maps_table(maps: DataFrame) -> PageTable:
    return frame_table(
        "Without noise",
        "Means over seeds. At the shots needed, shot noise is a tenth of the spread of the "
        "kernel's values.",
        maps,
        {
            "map": Column("Map"),
            "val_roc_auc": Column("Validation ROC-AUC", ".3f"),
            "roc_auc": Column("Test ROC-AUC", ".3f"),
            "shots_needed": Column("Shots needed", ",.0f"),
        },
    )


def _recovery_table(grid: DataFrame) -> PageTable:
    shots, mitigations = grid.shots.max(), list(grid.mitigation.unique())
    cells = grid[grid.shots == shots].astype({"kernel_error": float})
    errors = cells.groupby(["error", "mitigation"]).kernel_error.mean(skipna=False).unstack()
    columns = {"error": Column("Gate error")} | {name: Column(name, ".3f") for name in mitigations}
    for name in [name for name in mitigations if name != "none" and "none" in mitigations]:
        errors[f"{name} removes"] = 1 - errors[name] / errors["none"]
        columns[f"{name} removes"] = Column(f"Removed by {name}", ".0%")
    return frame_table(
        "What mitigation removes",
        f"The kernel error by mitigation, averaged over the maps, at {shots:,} shots in all per "
        "kernel value."
        + f" {PUBLISHED} scales the noise model, which no device can."
        * (PUBLISHED in mitigations),
        errors.rename(index=percent).reset_index(),
        columns,
    )


def _grid_table(grid: DataFrame, tolerance: float) -> PageTable:
    if "outcome" not in grid:  # qad 0.1.0 judged by validation rows alone.
        words = {True: "holds on validation rows", False: "does not hold"}
        grid = grid.assign(outcome=grid.keeps_quality.map(words))
    return frame_table(
        "Every setting",
        f"A setting holds if it loses at most {tolerance:g} of the exact kernel's ROC-AUC, and so "
        "does every one with a lower error or more shots. The validation loss must leave a margin "
        "for its standard error over seeds.",
        grid.assign(error=grid.error.map(percent)),
        {
            "map": Column("Map"),
            "error": Column("Gate error"),
            "shots": Column("Shots", ","),
            "mitigation": Column("Mitigation"),
            "val_loss": Column("Validation loss", ".3f"),
            "val_loss_error": Column("Standard error", ".3f"),
            "roc_auc": Column("Test ROC-AUC", ".3f"),
            "outcome": Column("Outcome"),
        },
    )


def _settings_table(settings: DataFrame) -> PageTable:
    return frame_table(
        "Fewest shots at each error rate",
        "The cheapest setting that holds. An error rate that is missing has none. Device time is "
        "for fitting and for scoring the test rows, by IBM's published baseline and without the "
        "queue.",
        settings.assign(
            error=settings.error.map(percent), time=settings.device_seconds.map(duration)
        ),
        {
            "map": Column("Map"),
            "error": Column("Gate error"),
            "shots": Column("Shots", ","),
            "mitigation": Column("Mitigation"),
            "roc_auc": Column("Test ROC-AUC", ".3f"),
            "time": Column("Device time"),
        },
    )
