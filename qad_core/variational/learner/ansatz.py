"""The learner's circuit, its entangling terms and its readout."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import pi
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import lookup
from qad_core.quantum.circuit import Circuit, CircuitBuilder
from qad_core.quantum.maps import ENTANGLEMENTS

Mask = NDArray[np.bool_]


class Entangler(NamedTuple):
    """One entangler, which a mask keeps or drops."""

    layer: int
    pair: tuple[int, ...]
    gate: str


@dataclass(frozen=True)
class Ansatz:
    """Each layer is trained RX and RZ on every wire, then RXX, RYY and RZZ on every pair.

    Layers 0, 2, … start with RY(πx) and RZ(πx) of their wire's feature. The readout is every ⟨Z⟩
    and ⟨X⟩, and with `products` every pair's ⟨ZZ⟩. The weights are the rotations, then the terms.
    """

    n_qubits: int = 2
    layers: int = 4
    entanglement: str = "linear"
    products: bool = False

    @cached_property
    def pairs(self) -> list[tuple[int, ...]]:
        """The terms are symmetric, so a ring of two wires has one pair."""
        pairs = lookup(ENTANGLEMENTS, self.entanglement, "entanglement")(self.n_qubits)
        return list(dict.fromkeys(tuple(sorted(pair)) for pair in pairs))

    @cached_property
    def terms(self) -> list[Entangler]:
        return [
            Entangler(*it) for it in product(range(self.layers), self.pairs, ("rxx", "ryy", "rzz"))
        ]

    @property
    def n_rotations(self) -> int:
        return 2 * self.n_qubits * self.layers

    @property
    def n_weights(self) -> int:
        return self.n_rotations + len(self.terms)

    @cached_property
    def observables(self) -> tuple[str, ...]:
        """Pauli strings whose first letter is wire 0."""
        wires = range(self.n_qubits)
        read = [(letter, (wire,)) for letter in "ZX" for wire in wires]
        read += [("Z", pair) for pair in self.pairs if self.products]  # type: ignore[misc]
        return tuple("".join(letter if q in on else "I" for q in wires) for letter, on in read)

    def mask(self, keep: bool = True) -> Mask:
        """Return a mask that keeps every term, or none."""
        return np.full(len(self.terms), keep)

    def circuit(self, mask: Mask | None = None, encoding: bool = True) -> Circuit:
        """Return the record with the terms that `mask` keeps. Weights keep their numbers."""
        whole = self._layered[0]
        kept = np.r_[np.full(self.n_rotations, True), self.mask() if mask is None else mask]
        weights = map(whole.weight_of, whole.gates)
        gates = zip(whole.gates, weights, strict=True)
        return replace(
            whole, gates=tuple(g for g, at in gates if (encoding if at is None else kept[at]))
        )

    @property
    def layer_ends(self) -> list[int]:
        """How many gates of the whole circuit come before the end of each layer."""
        return self._layered[1]

    @cached_property
    def _layered(self) -> tuple[Circuit, list[int]]:
        built, ends, wires = CircuitBuilder(self.n_qubits), [], range(self.n_qubits)
        for layer in range(self.layers):
            for wire, gate in product(() if layer % 2 else wires, ("ry", "rz")):
                built.add(gate, wire, angle=pi * built.x[wire])
            for at, (wire, gate) in enumerate(product(wires, ("rx", "rz"))):
                built.add_trainable(gate, wire, weight=2 * self.n_qubits * layer + at)
            for at, term in enumerate(self.terms, self.n_rotations):
                if term.layer == layer:
                    built.add_trainable(term.gate, *term.pair, weight=at)
            ends.append(len(built.gates))
        return built.build(self.n_qubits, 1), ends
