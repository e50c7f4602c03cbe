"""How a result came about: the time per stage, the settings and the versions."""

from collections.abc import Iterator, Mapping
from typing import Any

from qad_core.base.text import duration, setting
from qad_core.report import charts
from qad_core.report.blocks import Column, Figure, PageTable


def stage_times(seconds: Mapping[str, float], caption: str) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": charts.numbers(list(seconds.values())),
        "y": list(range(len(seconds))),
        "text": list(map(duration, seconds.values())),
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [charts.QUANTUM if s == "kernel" else charts.NORMAL for s in seconds]},
        "hoverinfo": "skip",
    }
    longest = max(seconds.values(), default=0) or 1
    chart = charts.by_row(
        [bars], list(seconds), charts.axis("Seconds", range=[0, 1.3 * longest]), 38
    )
    chart.layout["yaxis"]["showgrid"] = False
    return Figure("Time per stage", caption, {"": chart})


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf with its dotted key."""
    for key, value in tree.items():
        if isinstance(value, Mapping) and "circuit" in value:  # A user's own, which is long.
            yield prefix + key, value["name"]
        elif isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def settings_table(manifest: Mapping[str, Any]) -> PageTable:
    keys = "created", "flow_run_id", "data_hash", "spec_hash", "backend", "versions", "git_commit"
    origin = {key: manifest[key] for key in keys if key in manifest}
    leaves = [*flatten(manifest["spec"]), *flatten(origin)]
    return PageTable(
        "Settings and versions",
        "What it takes to repeat this result.",
        [Column("Key"), Column("Value")],
        [[key, setting(value)] for key, value in leaves if value is not None],
        wide=False,
    )
