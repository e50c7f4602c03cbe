"""Reduce a circuit with weights to the tables that the compiled sweeps read.

Up to a global phase, every gate but CNOT is a product of Pauli rotations. Those on one wire are
fused. CNOTs never touch the state: they only change which bits of an amplitude's index a later
Pauli operator flips (its `x` mask) and takes its sign from (its `z` mask).
"""

import re
from collections.abc import Iterator, Sequence
from math import pi
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.quantum.circuit import GATES, Circuit, Gate
from qad_core.quantum.expressions import Evaluator

# Kinds of step: rotations on one wire, one rotation on two, and a reading of Z strings.
FUSED, PAIR, PROBE = range(3)

# (axes, angle) in time order; "I" leaves a wire alone.
_AS_ROTATIONS = {
    "h": (("Z", pi), ("Y", pi / 2)),
    "x": (("X", pi),),
    "y": (("Y", pi),),
    "z": (("Z", pi),),
    "sx": (("X", pi / 2),),
    "cz": (("ZI", pi / 2), ("IZ", pi / 2), ("ZZ", -pi / 2)),
}
_ONTO_Z = {"X": ("Y", -pi / 2), "Y": ("X", pi / 2)}


class GradientProgram(NamedTuple):
    """Angles live in numbered slots: the weights, the constants, then those that depend on x."""

    n_qubits: int
    n_weights: int
    constants: Floats
    # (kind, x, z, span, start, stop): amplitudes from `span` on are still zero; the rest is a
    # range of `terms`.
    steps: Integers
    # (axis, slot) for FUSED, (sign, slot) for PAIR, and (z mask, place in the output) for PROBE.
    terms: Integers
    observables: Integers  # (x, z, k), meaning iᵏ XˣZᶻ
    n_probed: int


class Compiler:
    """Walks a circuit once. `program` is the result, and `angles` computes the slots of x."""

    def __init__(self, circuit: Circuit, observables: Sequence[str], probe: bool = False) -> None:
        """With `probe`, also read ⟨Pᵢ⟩ and ⟨PᵢPⱼ⟩ before each block of trainable rotations."""
        self._circuit = circuit
        n = circuit.n_qubits
        self._x, self._z = [1 << q for q in range(n)], [1 << q for q in range(n)]
        self._waiting: dict[int, list[tuple[int, int]]] = {}
        self._steps: list[tuple[int, ...]] = []
        self._terms: list[tuple[int, int]] = []
        self._span = 1
        self._n_probed = 0
        # (weight i, weight j, place of ⟨Pᵢ⟩, of ⟨Pⱼ⟩, of ⟨PᵢPⱼ⟩)
        self.covariances: list[tuple[int | None, ...]] = []

        constants = [pi, pi / 2, -pi / 2]
        self._constant = {value: circuit.n_weights + i for i, value in enumerate(constants)}
        used = (gate for gate in circuit.gates if circuit.weight_of(gate) is None)
        nodes = list(dict.fromkeys(gate.angle for gate in used if gate.angle is not None))
        self._slot = {node: circuit.n_weights + len(constants) + i for i, node in enumerate(nodes)}
        self.angles = Evaluator(circuit.nodes, nodes)

        for block in self._blocks():
            if probe and circuit.weight_of(block[0]) is not None:
                self._probe(block)
            for gate in block:
                self._apply(gate)
        self._flush(range(n))
        strings = [self._string(*_parsed(text, n)) for text in observables]
        self.program = GradientProgram(
            n,
            circuit.n_weights,
            np.array(constants),
            np.array(self._steps, np.int64).reshape(-1, 6),
            np.array(self._terms, np.int64).reshape(-1, 2),
            np.array(strings, np.int64).reshape(-1, 3),
            self._n_probed,
        )

    def _blocks(self) -> Iterator[list[Gate]]:
        """Yield consecutive trainable gates on distinct wires together, and other gates alone."""
        block: list[Gate] = []
        for gate in self._circuit.gates:
            fixed = self._circuit.weight_of(gate) is None
            if block and (fixed or any(set(gate.wires) & set(other.wires) for other in block)):
                yield block
                block = []
            if fixed:
                yield [gate]
            else:
                block.append(gate)
        if block:
            yield block

    def _apply(self, gate: Gate) -> None:
        if gate.name == "cx":
            self._flush(gate.wires)
            control, target = gate.wires
            self._x[control] ^= self._x[target]
            self._z[target] ^= self._z[control]
        elif gate.angle is None:
            for axes, angle in _AS_ROTATIONS[gate.name]:
                self._rotate(axes, gate.wires, self._constant[angle])
        else:
            weight = self._circuit.weight_of(gate)
            slot = self._slot[gate.angle] if weight is None else weight
            self._rotate(GATES[gate.name].axes, gate.wires, slot)

    def _rotate(self, axes: str, wires: Sequence[int], slot: int) -> None:
        turned = [(axis, wire) for axis, wire in zip(axes, wires, strict=True) if axis != "I"]
        if len(turned) == 1:
            ((axis, wire),) = turned
            self._waiting.setdefault(wire, []).append(("XYZ".index(axis), slot))
        else:
            self._flush(wires)
            x, z, power = self._string(axes, wires)
            self._emit(PAIR, x, z, [(1 - power, slot)])  # XX and ZZ have power 0; YY has 2.

    def _probe(self, block: list[Gate]) -> None:
        """Turn each generator onto Z, read the Z strings, and turn back."""
        changes = [
            (*_ONTO_Z[axis], wire)
            for gate in block
            for axis, wire in zip(GATES[gate.name].axes, gate.wires, strict=True)
            if axis != "Z"
        ]
        for axis, angle, wire in changes:
            self._rotate(axis, [wire], self._constant[angle])
        self._flush([wire for gate in block for wire in gate.wires])
        masks = [self._string("Z" * len(gate.wires), gate.wires)[1] for gate in block]
        wanted = dict.fromkeys([*masks, *(a ^ b for a in masks for b in masks)])
        place = {mask: self._n_probed + i for i, mask in enumerate(wanted)}
        self._n_probed += len(place)
        self._emit(PROBE, 0, 0, list(place.items()))
        members = list(zip(map(self._circuit.weight_of, block), masks, strict=True))
        self.covariances += [
            (i, j, place[a], place[b], place[a ^ b]) for i, a in members for j, b in members
        ]
        for axis, angle, wire in changes:
            self._rotate(axis, [wire], self._constant[-angle])

    def _flush(self, wires: Sequence[int]) -> None:
        for wire in sorted(wires):
            if wire in self._waiting:
                self._emit(FUSED, self._x[wire], self._z[wire], self._waiting.pop(wire))

    def _emit(self, kind: int, x: int, z: int, terms: list[tuple[int, int]]) -> None:
        self._span = max(self._span, 1 << x.bit_length())
        start = len(self._terms)
        self._terms += terms
        self._steps.append((kind, x, z, self._span, start, len(self._terms)))

    def _string(self, axes: str, wires: Sequence[int]) -> tuple[int, int, int]:
        """Return (x, z, k) such that the Pauli string acts on the stored state as iᵏ XˣZᶻ."""
        x = z = 0
        for axis, wire in zip(axes, wires, strict=True):
            x ^= self._x[wire] * (axis != "Z")
            z ^= self._z[wire] * (axis != "X")
        return x, z, axes.count("Y") % 4


def _parsed(observable: str, n_qubits: int) -> tuple[str, list[int]]:
    if re.fullmatch(r"[XYZ]\d+( [XYZ]\d+)*", observable):
        factors = observable.split()
        wires = [int(factor[1:]) for factor in factors]
        if len(set(wires)) == len(wires) and max(wires) < n_qubits:
            return "".join(factor[0] for factor in factors), wires
    raise QadError(
        f"Expected an observable such as 'Z0' or 'X0 Y1', on distinct wires below {n_qubits}, "
        f"got {observable!r}."
    )
