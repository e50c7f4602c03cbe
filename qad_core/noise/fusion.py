"""Fuse a noisy circuit into few steps, each a 16 × 16 matrix on two wires that depends on the row.

Everything between two changes of partner becomes one step: gates, folds and channels alike. So the
cost of a row does not grow with the noise model or the scale of folding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.noise.channels import Channel, Inverse, Step, gate_transfer

_EYE = np.eye(4)


class Fused(NamedTuple):
    """Step s is the product of terms `steps[s, 2]` to `steps[s, 3]`, the first acting first.

    A term is a sparse matrix whose entries are A + B cos θ + C sin θ. Wires are digits of the
    state, in the order in which steps first touch them, so the state grows only as they join.
    """

    steps: Integers  # (n_steps, 4): two digits, and a range of terms
    angles: Integers  # (n_terms,): the node of θ, or −1
    starts: Integers  # (16·n_terms + 1,): where each matrix row's entries begin
    columns: Integers
    coefficients: Floats  # (n_entries, 3)
    wires: list[int]  # by digit, least significant first


@dataclass
class FusedGates:
    """A product of terms, in which each constant is multiplied into its neighbour."""

    wires: tuple[int, ...]
    terms: list[Floats] = field(default_factory=list)
    angles: list[int] = field(default_factory=list)

    def append(self, matrix: Floats, angle: int, wires: tuple[int, ...]) -> None:
        if wires != self.wires:
            matrix = _widened(matrix, wires, self.wires)
        if self.terms and -1 in (angle, self.angles[-1]):
            self.terms[-1] = matrix @ self.terms[-1]
            self.angles[-1] = max(angle, self.angles[-1])
        else:
            self.terms.append(matrix)
            self.angles.append(angle)

    def extend(self, other: "FusedGates") -> None:
        for matrix, angle in zip(other.terms, other.angles, strict=True):
            self.append(matrix, angle, other.wires)


def runs_of(steps: Sequence[Step], backwards: bool = False) -> list[FusedGates]:
    """Fuse all that a pair does from its first gate to its last, and what one wire does between.

    `backwards` evolves a measurement in place of a state.
    """
    runs: list[FusedGates] = []
    waiting: dict[int, FusedGates] = {}  # one-qubit steps since the wire's last pair
    latest: dict[int, FusedGates] = {}
    for step in reversed(steps) if backwards else steps:
        first, last = step.wires[0], step.wires[-1]
        if first == last:
            run = waiting.get(first) or waiting.setdefault(first, FusedGates(step.wires))
        else:
            before = [waiting.pop(wire) for wire in step.wires if wire in waiting]
            if first in latest and latest[first] is latest.get(last):
                run = latest[first]
                for each in before:
                    run.extend(each)
            else:
                run = latest[first] = latest[last] = FusedGates(step.wires)
                runs += [*before, run]
        run.append(*_term(step, backwards), step.wires)
    return [*runs, *waiting.values()]


def fuse(steps: Sequence[Step], wires: Sequence[int], backwards: bool = False) -> Fused:
    """Fuse steps on two or more `wires`, with each run on one wire taken into that of a pair."""
    pairs: list[FusedGates] = []
    waiting: dict[int, FusedGates] = {}
    latest: dict[int, FusedGates] = {}

    def join(run: FusedGates) -> None:
        pairs.append(pair := FusedGates(run.wires))
        for wire in run.wires:
            pair.extend(waiting.pop(wire, FusedGates((wire,))))
            latest[wire] = pair
        pair.extend(run)

    for run in runs_of(steps, backwards):
        if len(run.wires) == 1:
            waiting[run.wires[0]] = run
        else:
            join(run)
    for wire, other in zip(wires, np.roll(wires, 1).tolist(), strict=True):
        if wire not in latest:
            join(FusedGates((wire, other), [np.eye(16)], [-1]))
        latest[wire].extend(waiting.pop(wire, FusedGates((wire,))))
    return _tables(pairs)


def _term(step: Step, transposed: bool) -> tuple[Floats, int]:
    if isinstance(step, Channel):
        return step.transfer.T if transposed else step.transfer, -1
    if isinstance(step, Inverse):  # A unitary's transfer matrix is orthogonal.
        return _term(step.gate, not transposed)
    matrix = gate_transfer(step.name)
    return matrix.mT if transposed else matrix, -1 if step.angle is None else step.angle


def _widened(matrix: Floats, wires: tuple[int, ...], pair: tuple[int, ...]) -> Floats:
    """Write a matrix on one wire, or on the pair in the other order, as one on `pair`."""
    batch = matrix.shape[:-2]
    if len(wires) == 1:
        digits = matrix[..., :, None, :, None] * _EYE[:, None, :]
    else:
        digits = matrix.reshape(*batch, 4, 4, 4, 4)
    if wires[0] != pair[0]:
        digits = digits.swapaxes(-1, -2).swapaxes(-3, -4)
    return digits.reshape(*batch, 16, 16)


def _tables(runs: Sequence[FusedGates]) -> Fused:
    order = list(dict.fromkeys(wire for run in runs for wire in run.wires))
    ends = np.cumsum([len(run.terms) for run in runs])
    steps = [
        (*map(order.index, run.wires), end - len(run.terms), end)
        for run, end in zip(runs, ends, strict=True)
    ]
    dense = np.zeros((ends[-1], 3, 16, 16))
    for target, term in zip(dense, (term for run in runs for term in run.terms), strict=True):
        target[: 3 if term.ndim == 3 else 1] = term
    present = dense.any(axis=1)
    terms, rows, columns = np.nonzero(present)
    return Fused(
        steps=np.array(steps),
        angles=np.array([angle for run in runs for angle in run.angles]),
        starts=np.append(0, present.sum(axis=2).cumsum()),
        columns=np.ascontiguousarray(columns),
        coefficients=np.ascontiguousarray(dense[terms, :, rows, columns]),
        wires=order,
    )
