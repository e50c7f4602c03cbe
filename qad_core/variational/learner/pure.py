"""The learner on statevectors."""

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats
from qad_core.numerics.compiling import njit
from qad_core.variational import passes
from qad_core.variational.learner.ansatz import Ansatz
from qad_core.variational.learner.model import LearnerModel, WeightedRows
from qad_core.variational.optimisers import adam_update
from qad_core.variational.program import GradientProgram
from qad_core.variational.simulator import Simulator

_AMPLITUDE_SECONDS = 5e-10  # per row and gate of a training step


class PureModel(LearnerModel):
    def __init__(self, ansatz: Ansatz) -> None:
        super().__init__(ansatz)
        names = [
            " ".join(f"{letter}{wire}" for wire, letter in enumerate(pauli) if letter != "I")
            for pauli in ansatz.observables
        ]
        self._simulator = Simulator(ansatz.circuit(), names)

    def encode(self, rows: ArrayLike) -> Floats:
        return self._simulator.encode(rows)

    def expectations(self, parameters: Floats, encoded: Floats) -> Floats:
        return self._simulator.expectations(parameters[: self.ansatz.n_weights], encoded)

    def loss_and_gradient(self, parameters: Floats, batch: WeightedRows) -> tuple[float, Floats]:
        return self._simulator.loss_and_gradient(parameters, *batch)

    def step_seconds(self, n_rows: int) -> float:
        return _AMPLITUDE_SECONDS * n_rows * self.ansatz.layer_ends[-1] * 2**self.ansatz.n_qubits

    def _descend(
        self, parameters: Floats, free: Floats, batch: WeightedRows, steps: int, rate: float
    ) -> None:
        program, space = self._simulator.program, self._simulator.workspace()
        _descend(program, space, parameters, free, batch, steps, rate)


@njit(nogil=True)
def _descend(
    program: GradientProgram,
    space: passes.PassBuffers,
    parameters: Floats,
    free: Floats,
    batch: WeightedRows,
    steps: int,
    rate: float,
) -> None:
    gradient, moments = np.empty(len(parameters)), np.zeros((2, len(parameters)))
    logits = np.empty(1)
    for step in range(1, steps + 1):
        passes.loss_and_gradient(
            program, space, parameters, batch.rows, batch.labels, batch.shares, logits, gradient
        )
        adam_update(parameters, free * gradient, moments, step, rate)
