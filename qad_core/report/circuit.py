"""The feature map's circuit as a diagram. A large one shows its top left corner."""

import re
from collections.abc import Sequence
from math import isclose, pi
from typing import Any, NamedTuple

from qad_core.base.text import count
from qad_core.report import charts
from qad_core.report.blocks import Figure, Json

MAX_WIRES = 12
MAX_COLUMNS = 48
_SIGNS = {"add": "+", "subtract": "−", "multiply": "·", "divide": "/", "power": "^"}
_COLUMN_PIXELS, _WIRE_PIXELS = 44, 42
_KERNELS = {
    "fidelity": "is the squared overlap of two rows' states",
    "projected": "falls with the distance between two rows' X, Y and Z expectations on each qubit",
}


class PlacedGate(NamedTuple):
    column: int
    name: str
    wires: Sequence[int]
    angle: int | None


def place(gates: Sequence[Sequence[Any]]) -> list[PlacedGate]:
    """Put each gate that touches a shown wire in the first column where its span is free."""
    free = [0] * (MAX_WIRES + 1)  # The last stands for every wire that is not shown.
    placed = []
    for name, wires, angle in gates:
        if min(wires) < MAX_WIRES:
            span = slice(min(wires), min(max(wires), MAX_WIRES) + 1)
            column = max(free[span])
            free[span] = [column + 1] * len(free[span])
            if column < MAX_COLUMNS:
                placed.append(PlacedGate(column, name, wires, angle))
    return placed


def formula(nodes: Sequence[Sequence[Any]], index: int, depth: int = 0) -> str:
    """Write out an angle, down to a depth that keeps it short."""
    name, *operands = nodes[index]
    if name == "x":
        return f"x{operands[0]}"
    if name == "const":
        return "π" if isclose(operands[0], pi) else f"{operands[0]:.4g}"
    if depth == 4:
        return "…"
    parts = [formula(nodes, operand, depth + 1) for operand in operands]
    if name not in _SIGNS:
        return f"{name}({', '.join(parts)})"
    joined = _SIGNS[name].join(parts)
    return f"({joined})" if depth else joined


def _outline(turn: str) -> str:
    """Stand in for a formula that is too long for its box: f(x3) if it reads only x3."""
    read = set(re.findall(r"x\d+|…", turn))
    return f"f({read.pop()})" if len(read) == 1 else "f(…)" if read else "…"


def diagram(circuit: Sequence[Any], kernel: str = "fidelity") -> Figure:
    """Draw the circuit of a manifest."""
    n_qubits, _, nodes, gates = circuit
    placed, n_wires = place(gates), min(n_qubits, MAX_WIRES)
    n_columns = max((gate.column for gate in placed), default=0) + 1
    links: list[tuple[float | None, float | None]] = []
    marks: dict[str, list[tuple[int, int, str, str]]] = {kind: [] for kind in _MARKS}
    for column, name, wires, angle in placed:
        turn = "" if angle is None else formula(nodes, angle)
        hover = f"{name.upper()}{f'({turn})' if turn else ''} on q{', q'.join(map(str, wires))}"
        label = charts.text(name.upper())
        if angle is not None:
            label += f"<br>{charts.text(turn if len(turn) <= 5 else _outline(turn))}"
        kinds = {"cx": ("control", "target"), "cz": ("control", "control")}.get(name)
        for wire, kind in zip(wires, kinds or ["data" if turn else "fixed"] * 2, strict=False):
            if wire < n_wires:
                marks[kind].append((column, wire, "" if kinds else label, charts.text(hover)))
        if len(wires) > 1:
            links += [*((column, min(wire, n_wires - 0.4)) for wire in wires), (None, None)]

    rails = [(x, y) for y in range(n_wires) for x in (-0.7, n_columns - 0.3, None)]
    data: list[Json] = [
        {"mode": "lines", "hoverinfo": "skip", "line": {"color": colour, "width": 1.4}}
        | {"x": [x for x, _ in points], "y": [y for _, y in points]}
        for points, colour in ((rails, "#b4bac7"), (links, charts.INK))
    ]
    for kind, found in marks.items():
        columns = dict(zip(("x", "y", "text", "hovertext"), zip(*found, strict=True), strict=False))
        if found:
            data.append({"mode": "markers+text", "hoverinfo": "text", **columns, **_MARKS[kind]})
    xaxis = {"visible": False, "range": [-0.7, n_columns - 0.3], "fixedrange": True}
    chart = charts.by_row(data, [f"q{wire}" for wire in range(n_wires)], xaxis)
    chart.layout["yaxis"]["showgrid"] = False
    chart.layout.update(
        showlegend=False,
        width=60 + _COLUMN_PIXELS * (n_columns + 1),
        height=30 + _WIRE_PIXELS * n_wires,
    )
    two_qubit = sum(len(gate[1]) > 1 for gate in gates)
    return Figure(
        "Circuit",
        f"{count(n_qubits, 'qubit')} and {count(len(gates), 'gate')}, {two_qubit:,} of them on two "
        "qubits. It runs left to right on each row, whose latent values give the angles x0, x1, "
        f"and so on. The kernel {_KERNELS[kernel]}. Point at a gate for its formula; a long "
        "circuit scrolls sideways.",
        {"": chart},
        wide=True,
        thinned=f"Shows {len(placed):,} of the gates: the first {n_columns} steps on the first "
        f"{count(n_wires, 'qubit')}. manifest.json holds them all."
        if len(placed) < len(gates) or n_wires < n_qubits
        else "",
    )


def _box(fill: str, ink: str) -> Json:
    marker = {"symbol": "square", "size": 34, "color": fill}
    return {"marker": marker, "textfont": {"size": 10, "color": ink}}


_MARKS: dict[str, Json] = {
    "data": _box(charts.QUANTUM, "white"),
    "fixed": _box("#dfe3ec", charts.INK),
    "control": {"marker": {"size": 9, "color": charts.INK}},
    "target": {
        "marker": {
            "symbol": "circle-cross",
            "size": 17,
            "color": "white",
            "line": {"color": charts.INK, "width": 1.4},
        }
    },
}
