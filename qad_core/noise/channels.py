"""Gates and noise as Pauli transfer matrices, and the circuits that are made of both.

A density matrix on n qubits is its 4ⁿ real Pauli expectations, in the order I, X, Y, Z per qubit,
and a channel is a real matrix on those. A gate's first wire is its most significant digit.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers
from qad_core.quantum.circuit import GATES, Gate
from qad_core.quantum.expressions import Node

ZERO = np.array([1.0, 0, 0, 1])  # the state |0⟩

_ROUNDING = 1e-15
_PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
# Up to a phase, as sums of Pauli words.
_FIXED: dict[str, dict[str, complex]] = {
    "h": {"X": 0.5**0.5, "Z": 0.5**0.5},
    "x": {"X": 1},
    "y": {"Y": 1},
    "z": {"Z": 1},
    "sx": {"I": 0.5**0.5, "X": -1j * 0.5**0.5},
    "cx": {"II": 0.5, "ZI": 0.5, "IX": 0.5, "ZX": -0.5},
    "cz": {"II": 0.5, "ZI": 0.5, "IZ": 0.5, "ZZ": -0.5},
    "ecr": {"XI": 0.5**0.5, "YX": -(0.5**0.5)},  # only on devices
}


@dataclass(frozen=True, eq=False)
class Channel:
    """Noise, or any other operation that is the same for every row, on one or two wires."""

    wires: tuple[int, ...]
    transfer: Floats  # (4, 4) or (16, 16)


class Inverse(NamedTuple):
    gate: Gate

    @property
    def wires(self) -> tuple[int, ...]:
        return self.gate.wires


Step = Gate | Inverse | Channel


@dataclass(frozen=True, eq=False)
class NoisyCircuit:
    """One half of an overlap circuit, in time order. Angles refer to `nodes`, as in `Circuit`."""

    n_qubits: int
    nodes: tuple[Node, ...]
    steps: tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class NoisyOverlap:
    """`prepare` runs on the first row of a pair, and then `undo` on the second."""

    prepare: NoisyCircuit
    undo: NoisyCircuit
    readout: Floats  # (n_qubits, 2): the chance of reading 0 from |0⟩, and from |1⟩

    @property
    def outcomes(self) -> Floats:
        """Return (n_qubits, 4, 2): each qubit's measurement of a 0, and of a 1."""
        zero = self.readout @ np.array([[1, 0, 0, 1], [1, 0, 0, -1]]) / 2
        return np.stack([zero, [1, 0, 0, 0] - zero], axis=-1)


def pauli_numbers(words: Iterable[str]) -> Integers:
    return np.array([["IXYZ".index(letter) for letter in word] for word in words])


def depolarising(probability: float, n_wires: int) -> Floats:
    """ρ → (1 − p)ρ + p·I/2ⁿ, as Qiskit Aer's `depolarizing_error` has it."""
    return np.diag([1.0] + [1 - probability] * (4**n_wires - 1))


def damping(amplitude: float, phase: float) -> Floats:
    """Amplitude damping towards |0⟩ and phase damping, which commute, on one wire."""
    coherence = np.sqrt((1 - amplitude) * (1 - phase))
    transfer = np.diag([1, coherence, coherence, 1 - amplitude])
    transfer[3, 0] = amplitude
    return transfer


def relaxation(time: float, t1: float, t2: float) -> Floats:
    """What a qubit's decay does in this time. T2 cannot exceed 2·T1."""
    return damping(-np.expm1(-time / t1), -np.expm1(time * min(1 / t1 - 2 / t2, 0.0)))


@cache
def gate_transfer(name: str) -> Floats:
    """Return a fixed gate's matrix, or a rotation's (A, B, C) in A + B cos θ + C sin θ."""
    if name in _FIXED:
        return _transfer(np.sum([[c * _word(w)] for w, c in _FIXED[name].items()], axis=0))
    axis = _word(GATES[name].axes)
    one = np.eye(len(axis))
    zero, quarter, half = (_transfer(u[None]) for u in (one, (one - 1j * axis) / 2**0.5, axis))
    return np.array([zero + half, zero - half, 2 * quarter - zero - half]).round() / 2


def _word(letters: Iterable[str]) -> NDArray[np.complex128]:
    return reduce(np.kron, (_PAULIS[letter] for letter in letters), np.ones((1, 1), complex))


@cache
def _basis(n_wires: int) -> NDArray[np.complex128]:
    return np.array([_word(letters) for letters in product(_PAULIS, repeat=n_wires)])


def _transfer(kraus: NDArray[np.inexact]) -> Floats:
    size = kraus.shape[-1]
    basis = _basis(size.bit_length() - 1)
    images = (kraus[:, None] @ basis @ kraus[:, None].conj().mT).sum(axis=0)
    transfer = np.einsum("pij,qji->pq", basis, images).real / size
    # Zeros that are exact keep the evolution sparse.
    return np.where(np.abs(transfer) < _ROUNDING, 0.0, transfer)
