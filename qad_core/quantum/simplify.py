"""Reduce a circuit to the few operations that its fidelity kernel depends on.

What is left is CNOTs and *factors*: 2 × 2 tables that depend on the row. Global phases are
dropped throughout, since no fidelity sees them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from math import pi
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from qad_core.quantum.circuit import GATES, Circuit, Gate
from qad_core.quantum.expressions import Evaluator

Matrix = NDArray[np.complex128]

_ROUNDING = 1e-15
_I, _X, _Z = np.eye(2), np.array([[0, 1], [1, 0]]), np.diag([1, -1])
_Y = 1j * _X @ _Z
_FIXED = {
    "h": (_X + _Z) / np.sqrt(2),
    "x": _X,
    "y": _Y,
    "z": _Z,
    "sx": (_I - 1j * _X) / np.sqrt(2),
    "cz": np.array([[1, 1], [1, -1]]),
}
# cos(θ/2) · first + sin(θ/2) · second
_ROTATIONS = {
    "rx": (_I, -1j * _X),
    "ry": (_I, -1j * _Y),
    "rz": (_I, -1j * _Z),
    "p": (_I, -1j * _Z),
    "rzz": (_I + _X, 1j * (_X - _I)),
}
# The gates before and after RZZ that turn it about another axis.
_BASIS_CHANGES = {"rxx": (("h", None), ("h", None)), "ryy": (("rx", pi / 2), ("rx", -pi / 2))}


class Kind(IntEnum):
    MATRIX = 0  # one wire; the factor is the gate's matrix
    PHASE = 1  # diagonal; the factor's cell (bit of first wire, bit of second) is the phase
    CNOT = 2


class Operation(NamedTuple):
    kind: Kind
    wires: tuple[int, int]  # the same wire twice for a one-qubit operation
    factor: int  # −1 for a CNOT


@dataclass(frozen=True, eq=False)
class Program:
    """A simplified circuit.

    Factor f is the product of terms `starts[f]` to `starts[f + 1]`, the first acting first. Term t
    is cos(θ/2) · `terms[t, 0]` + sin(θ/2) · `terms[t, 1]`, where θ is angle number
    `term_angles[t]`, or 0 if that is −1.
    """

    n_qubits: int
    operations: tuple[Operation, ...]
    angles: Evaluator
    starts: NDArray[np.int64]
    terms: NDArray[np.complex128]
    term_angles: NDArray[np.int64]
    real_factors: NDArray[np.bool_]
    sites: tuple[int, ...]  # the program's wire for each of the circuit's

    @property
    def n_factors(self) -> int:
        return len(self.real_factors)

    @property
    def planes(self) -> int:
        """Real numbers per amplitude: 1 if every gate is real, else 2."""
        return 1 if self.real_factors.all() else 2


class _Gate(NamedTuple):
    name: str
    wires: tuple[int, ...]
    constant: float | None = None  # the angle, if it is the same for all rows
    node: int | None = None  # the angle otherwise


G = TypeVar("G", Gate, _Gate)


@lru_cache(maxsize=64)
def simplify(circuit: Circuit, overlaps_only: bool = True) -> Program:
    """Unless `overlaps_only`, keep the last gates too: they change what a measurement sees."""
    gates = list(_expanded(circuit))
    factors: dict[tuple[object, ...], int] = {}
    fused: list[_Fused] = []
    angles: dict[int, int] = {}
    term_angles: list[int] = []
    operations = []
    if overlaps_only:
        gates = without_trailing_constants(gates, lambda gate: gate.node is not None)
    for run in _runs(gates):
        wires = (run[0].wires[0], run[0].wires[-1])
        if run[0].name == "cx":
            operations.append(Operation(Kind.CNOT, wires, -1))
            continue
        shape = tuple((gate.name, gate.constant) for gate in run)
        factor = _fuse(shape)
        if factor.identity:
            continue
        nodes = [gate.node for gate in run if gate.node is not None]
        index = factors.setdefault((shape, *nodes), len(factors))
        if index == len(fused):
            fused.append(factor)
            term_angles += [angles.setdefault(node, len(angles)) for node in nodes] or [-1]
        kind = Kind.PHASE if factor.diagonal or len(run[0].wires) == 2 else Kind.MATRIX
        operations.append(Operation(kind, wires, index))
    return Program(
        n_qubits=circuit.n_qubits,
        operations=tuple(operations),
        angles=Evaluator(circuit.nodes, list(angles)),
        starts=np.cumsum([0, *(len(factor.terms) for factor in fused)]),
        terms=np.concatenate([np.empty((0, 2, 2, 2), complex), *(f.terms for f in fused)]),
        term_angles=np.array(term_angles, dtype=np.int64),
        real_factors=np.array([factor.real for factor in fused], dtype=bool),
        sites=tuple(range(circuit.n_qubits)),
    )


def _expanded(circuit: Circuit) -> Iterator[_Gate]:
    """Yield the gates, with RXX and RYY as RZZ in another basis."""
    for name, wires, angle in circuit.gates:
        constant = None
        if angle is not None and circuit.nodes[angle][0] == "const":
            constant, angle = circuit.nodes[angle][1], None
        if name in _BASIS_CHANGES:
            before, after = _BASIS_CHANGES[name]
            yield from (_Gate(before[0], (wire,), before[1]) for wire in wires)
            yield _Gate("rzz", wires, constant, angle)
            yield from (_Gate(after[0], (wire,), after[1]) for wire in wires)
        else:
            yield _Gate(name, wires, constant, angle)


def without_trailing_constants(gates: Sequence[G], by_row: Callable[[G], bool]) -> list[G]:
    """Drop each row-independent gate that commutes to the end: it cancels in an overlap."""
    later: dict[int, str] = {}  # per wire, the axis that all kept gates after this point share
    kept = []
    for gate in reversed(gates):
        axes = dict(zip(gate.wires, GATES[gate.name].axes, strict=True))
        commutes = all(wire not in later or later[wire] == axes[wire] != "-" for wire in axes)
        if by_row(gate) or not commutes:
            kept.append(gate)
            for wire, axis in axes.items():
                later[wire] = axis if later.get(wire, axis) == axis else "-"
    return kept[::-1]


def _runs(gates: Sequence[_Gate]) -> Iterator[list[_Gate]]:
    """Yield each two-qubit gate alone, and consecutive one-qubit gates on a wire together."""
    waiting: dict[int, list[_Gate]] = {}
    for gate in gates:
        if len(gate.wires) == 1:
            waiting.setdefault(gate.wires[0], []).append(gate)
        else:
            yield from (waiting.pop(wire) for wire in gate.wires if wire in waiting)
            yield [gate]
    yield from waiting.values()


class _Fused(NamedTuple):
    terms: Matrix  # (n_terms, 2, 2, 2)
    real: bool
    diagonal: bool
    identity: bool


@lru_cache(maxsize=4096)
def _fuse(shape: tuple[tuple[str, float | None], ...]) -> _Fused:
    """Multiply out a run of (gate, constant angle), leaving one term per row-dependent gate."""
    pairs: list[Matrix] = []
    constant = _I.astype(complex)
    for name, angle in shape:
        if name in _FIXED:
            constant = _FIXED[name] @ constant
        elif angle is not None:
            first, second = _ROTATIONS[name]
            constant = (np.cos(angle / 2) * first + np.sin(angle / 2) * second) @ constant
        else:
            pairs.append(np.array(_ROTATIONS[name]) @ constant)
            constant = _I.astype(complex)
    terms = np.array(pairs if pairs else [[_I, 0 * _I]], dtype=complex)
    terms[-1] = constant @ terms[-1]
    for term in terms:
        largest = term.flat[np.abs(term).argmax()]
        term *= abs(largest) / largest
    diagonal = bool(np.abs(terms * _X).max() < _ROUNDING)
    return _Fused(
        terms,
        real=bool(np.abs(terms.imag).max() < _ROUNDING),
        diagonal=diagonal,
        identity=diagonal and not pairs and bool(np.abs(terms[0, 0] - _I).max() < _ROUNDING),
    )
