"""A circuit's Gram matrix, with the way back from a loss on it to the circuit's weights."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block, free_host_bytes
from qad_core.quantum.expressions import depends_on
from qad_core.quantum.gradient_engine import GradientEngine, Pullback
from qad_core.quantum.kernel import checked_rows
from qad_core.quantum.mps.gradients import chain_gradients
from qad_core.quantum.planner import MAX_SECONDS
from qad_core.quantum.simplify import simplify, without_trailing_constants
from qad_core.variational.kernels.engines import FidelityGradient, ProjectedGradient
from qad_core.variational.settings import MAX_QUBITS

_REUSED_BYTES = 30 << 20


class GramGradient:
    """Plans for `calls` Grams of `n_rows` rows, on statevectors or on a chain, or refuses them.

    With a `gamma` the kernel is the projected one, which needs statevectors.
    """

    def __init__(
        self, circuit: Circuit, n_rows: int, calls: int = 100, gamma: float | None = None
    ) -> None:
        self.circuit = circuit
        costs = {engine: engine.cost(n_rows) for engine in gradient_engines(circuit, gamma)}
        seconds = {
            engine: calls * cost.seconds + cost.compile_seconds
            for engine, cost in costs.items()
            if cost.bytes < 1e8 or cost.bytes < free_host_bytes()
        }
        if min(seconds.values(), default=np.inf) > MAX_SECONDS:
            raise QadError(_refusal(circuit, n_rows, gamma, bool(costs)))
        self.engine = min(seconds, key=seconds.__getitem__)
        self.seconds = seconds[self.engine]
        # Once it has freed a block this large, glibc keeps each step's arrays for the next. Mapping
        # them anew would take as long as a small step itself.
        np.empty(_REUSED_BYTES, np.uint8)

    def __call__(self, rows: ArrayLike, weights: ArrayLike) -> tuple[Block, Pullback]:
        """Return the Gram K, and a function from ∂L/∂K to ∂L/∂weights that can be called once."""
        n, weights = self.circuit.n_features, np.asarray(weights, np.float64)
        rows = checked_rows(rows, "the rows", n)
        if weights.shape != (self.circuit.n_weights,):
            raise QadError(
                f"Expected {self.circuit.n_weights} weights, got the shape {weights.shape}."
            )
        gram, by_rows = self.engine(np.hstack([rows, np.tile(weights, (len(rows), 1))]))

        def pullback(by_gram: Floats) -> Floats:
            symmetric = (by_gram + by_gram.T) / 2
            np.fill_diagonal(symmetric, 0)  # k(x, x) is 1 whatever the weights.
            return by_rows(symmetric)[:, n:].sum(axis=0)

        return gram, pullback


def gradient_engines(circuit: Circuit, gamma: float | None = None) -> list[GradientEngine]:
    """Return every way to differentiate the circuit's Gram, on rows that end in the weights."""
    narrow = circuit.n_qubits <= MAX_QUBITS
    if gamma is not None:
        return [ProjectedGradient(circuit.weights_as_features(), gamma)] if narrow else []
    # The last gates cancel in an overlap if they hold only weights, which all rows share.
    by_row = depends_on(circuit.nodes, ("x",))
    gates = without_trailing_constants(
        circuit.gates, lambda gate: gate.angle is not None and by_row[gate.angle]
    )
    plain = replace(circuit, gates=tuple(gates)).weights_as_features()
    return [*([FidelityGradient(plain)] if narrow else []), *chain_gradients(simplify(plain))]


def _refusal(circuit: Circuit, n_rows: int, gamma: float | None, possible: bool) -> str:
    if possible:
        return (
            f"Training this {circuit.n_qubits}-qubit circuit on {n_rows:,} rows at a time needs "
            f"more memory than is free, or more than {MAX_SECONDS // 3600} hours. Lower "
            "quantum.train.rows, quantum.train.steps or quantum.qubits."
        )
    advice = "fewer reps or `linear` entanglement" if gamma is None else "quantum.kernel=fidelity"
    return (
        f"Beyond {MAX_QUBITS} qubits, only the fidelity kernel of a shallow chain can be trained, "
        f"and this circuit has {circuit.n_qubits}. Use fewer qubits, or {advice}."
    )
