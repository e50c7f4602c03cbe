"""Train a circuit's kernel, or an RBF kernel, with one loss, one optimiser and the same batches."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.numerics.blas import blas_threads
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block
from qad_core.quantum.gradient_engine import Pullback
from qad_core.variational.kernels.engines import rbf_with_pullback
from qad_core.variational.kernels.gradients import GramGradient
from qad_core.variational.kernels.losses import alignment
from qad_core.variational.optimisers import Adam
from qad_core.variational.settings import KernelTraining

Differentiable = Callable[[Floats, Floats], tuple[Block, Pullback]]
"""Takes rows and parameters, as a `GramGradient` does."""

# The pull back to the first parameters. A few anomalies cannot show that a feature never matters.
_DECAY = 0.01


def first_weights(count: int) -> Floats:
    """They are near 1, since a weight that multiplies a feature would hide it at 0."""
    return np.random.default_rng(0).uniform(0.5, 1.5, count)


@lru_cache(maxsize=64)
def untrained(circuit: Circuit) -> Circuit:
    """Return the circuit at the start of training. It has the gates of the trained one."""
    return circuit.with_weights(first_weights(circuit.n_weights))


@lru_cache(maxsize=16)
def plan_training(
    circuit: Circuit, settings: KernelTraining, gamma: float | None = None
) -> GramGradient:
    """Give the circuit further weights, the logarithm of each feature's scale, or refuse it."""
    scaled = circuit.with_features(
        lambda block: [
            x * np.exp(block.weight(circuit.n_weights + i))  # type: ignore[call-overload]
            for i, x in enumerate(block.x)
        ]
    )
    return GramGradient(scaled, settings.rows, settings.steps, gamma)


def train_circuit(
    circuit: Circuit,
    normal: Floats,
    anomalies: Floats,
    settings: KernelTraining,
    seed: int,
    gamma: float | None = None,
) -> Circuit:
    """Return a circuit without weights, which scales its features itself. The rows are angles."""
    gradient = plan_training(circuit, settings, gamma)
    start = np.append(first_weights(circuit.n_weights), np.zeros(circuit.n_features))
    with blas_threads(0, gradient.seconds / settings.steps):
        trained = descend(gradient, start, normal, anomalies, settings, seed)
    return gradient.circuit.with_weights(trained)


def train_rbf(
    gamma: float, normal: Floats, anomalies: Floats, settings: KernelTraining, seed: int
) -> Floats:
    """Return a scale s for each feature, for the kernel exp(−γ‖s·(x − y)‖²)."""

    def kernel(rows: Floats, logarithms: Floats) -> tuple[Block, Pullback]:
        scaled = rows * np.exp(logarithms)
        gram, by_rows = rbf_with_pullback(scaled, gamma)
        return gram, lambda by_gram: (by_rows(by_gram) * scaled).sum(axis=0)

    with blas_threads(settings.rows):
        return np.exp(descend(kernel, np.zeros(normal.shape[1]), normal, anomalies, settings, seed))


def descend(
    kernel: Differentiable,
    start: Floats,
    normal: Floats,
    anomalies: Floats,
    settings: KernelTraining,
    seed: int,
) -> Floats:
    """Raise the alignment with the labels of a new batch at each step."""
    if settings.loss == "alignment" and not len(anomalies):
        raise QadError(
            "Training by alignment needs labelled anomalies: data.n_labelled in a run, --anomalies "
            "for a model, or `y` for QuantumKernel. The loss `contrast` needs none."
        )
    contrast = settings.loss == "contrast" or not len(anomalies)
    rng, parameters = np.random.default_rng(seed), start.copy()
    adam, half = Adam(parameters, settings.learning_rate), settings.rows // 2

    def some(rows: Floats, most: int) -> Floats:
        return rows[rng.choice(len(rows), min(most, len(rows)), replace=False)]

    for _ in range(settings.steps):
        # Shuffling each column keeps its values and breaks its relations to the others.
        unusual = some(rng.permuted(normal, axis=0) if contrast else anomalies, half)
        usual = some(normal, settings.rows - len(unusual))
        gram, pullback = kernel(np.vstack([usual, unusual]), parameters)
        labels = np.repeat([0.0, 1.0], [len(usual), len(unusual)])
        adam.step(_DECAY * (parameters - start) - pullback(alignment(gram, labels)[1]))
    return parameters
