"""Gradients of a Gram matrix from whole states: one backward sweep a row, whatever the pairs."""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.numerics.distances import rbf_gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block, Rows
from qad_core.quantum.gradient_engine import GradientCost, GradientEngine, Pullback
from qad_core.variational.states import RowStates


class FidelityGradient(GradientEngine):
    method = "statevector"

    def __init__(self, circuit: Circuit) -> None:
        self._states = RowStates(circuit)

    def cost(self, n_rows: int) -> GradientCost:
        own = self._states.cost(n_rows)
        return own._replace(seconds=own.seconds + 6 * n_rows**2 * self._states.size / 40e9)

    def __call__(self, rows: Rows) -> tuple[Block, Pullback]:
        states, by_rows = self._states(rows)
        (re, im), both = states, states.reshape(-1, len(rows))
        # ⟨ψᵢ|ψⱼ⟩ in real products, of which NumPy computes only half of the first.
        real, mixed = both.T @ both, re.T @ im
        imaginary = mixed - mixed.T

        def pullback(by_gram: Floats) -> Floats:
            # ∂L/∂ψ̄ⱼ = 2 Σᵢ Gᵢⱼ ⟨ψᵢ|ψⱼ⟩ ψᵢ, in three real products (Gauss's trick).
            a, b = 2 * by_gram * real, 2 * by_gram * imaginary
            by_state, shared = np.empty(states.shape), (re + im) @ a
            np.matmul(im, -(a + b), out=by_state[0])
            np.matmul(re, b - a, out=by_state[1])
            by_state += shared
            return by_rows(by_state)

        return real * real + imaginary * imaginary, pullback


class ProjectedGradient(GradientEngine):
    method = "statevector"

    def __init__(self, circuit: Circuit, gamma: float) -> None:
        paulis = [f"{axis}{wire}" for wire in range(circuit.n_qubits) for axis in "XYZ"]
        self._states, self._gamma = RowStates(circuit, paulis), gamma
        self._paulis = range(len(paulis))

    def cost(self, n_rows: int) -> GradientCost:
        own = self._states.cost(n_rows)
        reading = 2e-8 * n_rows * self._states.size * len(self._paulis)
        return GradientCost(own.seconds + reading, 1.5 * own.bytes)

    def __call__(self, rows: Rows) -> tuple[Block, Pullback]:
        (states, by_rows), image = self._states(rows), self._states.image
        bloch = [np.einsum("pir,pir->r", states, image(k, states)) for k in self._paulis]
        gram, by_bloch = rbf_with_pullback(np.column_stack(bloch), self._gamma)

        def pullback(by_gram: Floats) -> Floats:
            slopes, by_state = by_bloch(by_gram).T, np.zeros(states.shape)
            for k in self._paulis:
                by_state += image(k, states) * slopes[k]
            return by_rows(by_state)

        return gram, pullback


def rbf_with_pullback(rows: Rows, gamma: float) -> tuple[Block, Pullback]:
    """Return exp(−γ‖x − y‖²), as a `GradientEngine` would."""
    gram = rbf_gram(rows, rows, gamma)

    def pullback(by_gram: Floats) -> Floats:
        pulls = by_gram * gram
        return 4 * gamma * (pulls @ rows - pulls.sum(axis=1)[:, None] * rows)

    return gram, pullback
