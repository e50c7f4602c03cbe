"""Why the kernel works or fails: its spectrum, and how far it is from classical kernels."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from qad_core.diagnostics.records import Diagnostics
from qad_core.diagnostics.states import MAX_EXPRESSIBILITY_QUBITS
from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, PageSection, PageTable
from qad_core.report.methods import family

_SMALLEST = 1e-8  # an eigenvalue below this share is mostly rounding

KERNEL_COLUMNS = {
    "effective_dimension": Column("Effective dimension", ".2f"),
    "participation_ratio": Column("Participation ratio", ".2f"),
    "tail_dimension": Column("Tail dimension", ".2f"),
    "alignment": Column("Centred alignment", ".3f"),
}
KERNEL_CAPTION = (
    "The three dimensions count the directions that the training Gram uses, from 1 (all rows look "
    "alike) to the number of rows (all look different, so nothing carries over to new rows). "
    "Alignment is 1 if the kernel groups rows exactly as their labels do, and near 0 if not at all."
)
# Each field's column, and how to read it.
CIRCUIT_COLUMNS = {
    "geometric_difference": (
        Column("Geometric difference", ".2f"),
        "Near 1, a classical kernel learns any labels about as well. Near the root of the number "
        "of rows an advantage is possible on some labels, which does not show one on these.",
    ),
    "expressibility": (
        Column("Expressibility", ".3g"),
        "Divergence from random states, over uniform angles. Near 0 the circuit spreads rows over "
        f"all states, and its kernel concentrates. Measured up to {MAX_EXPRESSIBILITY_QUBITS} "
        "qubits.",
    ),
    "entanglement": (
        Column("Entanglement", ".3f"),
        "Meyer–Wallach Q of training rows: 0 for product states, 1 if every qubit is fully "
        "entangled. Left out where it would take far longer than the kernel.",
    ),
    "bond_dimension": (
        Column("Bond dimension", ",.6g"),
        "A matrix product state of this bond gives the kernel exactly. While it is small, a "
        "classical computer does the same work at any number of qubits.",
    ),
}


def spectrum_figure(
    spectra: Mapping[str, ArrayLike], colours: Mapping[str, str], wide: bool = False
) -> Figure:
    data = []
    for (name, values), dash in zip(spectra.items(), cycle(("solid", "dash")), strict=False):
        shares = np.divide(values, np.sum(values))
        shares = shares[shares > _SMALLEST]
        trace = charts.line(name, np.arange(1, len(shares) + 1), [], colours[name], dash=dash)
        data.append(trace | {"y": charts.numbers(shares, 11)})
    layout = {
        "xaxis": charts.count_axis("Rank", max(len(trace["y"]) for trace in data)),
        "yaxis": charts.log_axis(
            "Share of the trace", [y for trace in data for y in trace["y"]], exponentformat="power"
        ),
        "height": 380,
    }
    return Figure(
        "Eigenspectrum",
        "The training Gram's eigenvalues, largest first. A steep fall means that a few directions "
        "describe the normal rows; a flat line, that every row is a direction of its own.",
        {"": Chart(data, layout)},
        wide,
    )


def section(found: Diagnostics, spectra: np.ndarray) -> PageSection:
    circuit, colours = found.circuit, {name: family(name).colour for name in found.kernels}
    measures = [
        [column.name, "–" if value is None else format(value, column.format), reading]
        for key, (column, reading) in CIRCUIT_COLUMNS.items()
        for value in [getattr(circuit, key)]
    ]
    blocks: list[Figure | PageTable] = [
        spectrum_figure(dict(zip(found.kernels, spectra, strict=True)), colours, wide=True),
        PageTable(
            "Dimension and alignment",
            KERNEL_CAPTION,
            [Column("Kernel"), *KERNEL_COLUMNS.values()],
            [
                [name, *(getattr(kernel, key) for key in KERNEL_COLUMNS)]
                for name, kernel in found.kernels.items()
            ],
        ),
        PageTable(
            "How quantum the kernel is",
            f"The closest classical kernel of the same angles is {circuit.closest_classical}, "
            f"with the ridge λ = {circuit.ridge:g}. The root of the number of rows is "
            f"{found.train_rows**0.5:.3g}.",
            [Column("Measure"), Column("Value"), Column("How to read it")],
            measures,
        ),
    ]
    return PageSection(
        "Diagnostics",
        blocks,
        f"Of the exact kernels, on {found.train_rows:,} training rows and {found.val_rows:,} "
        "validation rows of the first seed.",
    )
