"""What shots and noise did to a run's kernel, and how many shots it needs."""

from collections.abc import Mapping

import numpy as np

from qad_core.base.text import count, percent
from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Json, PageSection, PageTable
from qad_core.runs.summary import Measured, Summary

_NEEDED = (
    "Shots needed is the number per kernel value at which shot noise is a tenth of the spread "
    "between training rows"
)


def conditions(measured: Measured) -> str:
    """Tell a measured run from an exact one, in a title."""
    rate = max(measured.noise.values(), default=0.0)
    noise = measured.device or (f"errors up to {percent(rate)}" if rate else "")
    shots = count(measured.shots, "shot") if measured.shots else ""
    return ", ".join(filter(None, [noise, shots]))


def sections(summary: Summary, arrays: Mapping[str, np.ndarray]) -> list[PageSection]:
    kernels = summary.kernels.items()
    if summary.simulation.measured is None:
        rows = [(name, own.shots_needed) for name, own in kernels if own.shots_needed]
        caption = (
            f"This run is exact. {_NEEDED}, before any gate noise. quantum.shots and "
            "quantum.noise carry both through to the scores."
        )
        columns = [Column("Kernel"), Column("Shots needed", ",.0f")]
        table = PageTable("Shots needed", caption, columns, rows, wide=False)
        return [PageSection("Shots and noise", [table])] if rows else []
    fields = {
        "raw_error": Column("Measured", ".1%"),
        "error": Column("Scored", ".1%"),
        "diagonal": Column("k(x, x)", ".3f"),
        "shots_needed": Column("Shots needed", ",.0f"),
    }
    table = PageTable(
        "Kernel error",
        "The distance from the exact kernel over its size, in the Frobenius norm: as measured, and "
        "as scored after mitigation. k(x, x) is a row's measured overlap with itself. "
        f"{_NEEDED}, at this noise. All are means over seeds.",
        [Column("Kernel"), *fields.values()],
        [
            [name, *(getattr(own, field) for field in fields)]
            for name, own in kernels
            if own.error is not None
        ],
        wide=False,
    )
    return [PageSection("Shots and noise", [_scatter(arrays), table])]


def _scatter(arrays: Mapping[str, np.ndarray]) -> Figure:
    exact, raw, scored = arrays["measured_values"]
    series = [("As measured", raw, charts.NORMAL), ("Mitigated", scored, charts.QUANTUM)]
    data: list[Json] = [
        charts.dots(name, exact, values, colour, size=5, opacity=0.6)
        for name, values, colour in series[: 1 if np.array_equal(raw, scored) else 2]
    ]
    ends = [0.0, float(exact.max())]
    layout = {
        "xaxis": charts.axis("Exact kernel value"),
        "yaxis": charts.axis("Estimate"),
        "height": 380,
        "showlegend": True,
    }
    return Figure(
        "Measured against exact",
        "On the dotted line, an estimate is exact. Noise shrinks all values together, which "
        "mitigation can undo; shots scatter them, which it cannot.",
        {"": Chart([charts.guide(ends, ends), *data], layout)},
        thinned=f"Shows {len(exact)} values between training and other rows, of seed "
        f"{arrays['seeds'][0]}.",
    )
