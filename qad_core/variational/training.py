"""Train the layered circuit and its head in mini-batches."""

from collections.abc import Callable
from math import inf
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers
from qad_core.variational.ansatz import metric_blocks
from qad_core.variational.optimisers import Adam, natural_direction
from qad_core.variational.settings import TrainingSettings
from qad_core.variational.simulator import Simulator

T = TypeVar("T")


class EncodedExamples(NamedTuple):
    encoded: Floats  # from `Simulator.encode`
    labels: Integers
    weights: Floats  # of each row in the loss

    def take(self, chosen: NDArray | slice) -> "EncodedExamples":
        return EncodedExamples(self.encoded[chosen], self.labels[chosen], self.weights[chosen])


class Epoch(NamedTuple):
    epoch: int  # from 1
    train_loss: float  # the mean over the epoch's batches
    validation_loss: float | None
    validation_accuracy: float | None


class Trained(NamedTuple, Generic[T]):
    parameters: T
    history: list[Epoch]
    epoch: int  # the one that `parameters` come from


def initial_parameters(simulator: Simulator, n_classes: int, rng: np.random.Generator) -> Floats:
    """Draw angles from U(0, 2π), and a head as PyTorch's linear layer does."""
    n_inputs = len(simulator.observables)
    angles = rng.uniform(0, 2 * np.pi, simulator.circuit.n_weights)
    return np.append(angles, rng.uniform(-1, 1, (n_classes - 1) * (n_inputs + 1)) / n_inputs**0.5)


def log_probabilities(logits: Floats) -> Floats:
    """Map the simulator's (n_rows, n_classes − 1) logits to (n_rows, n_classes)."""
    every = np.column_stack([np.zeros(len(logits)), logits])
    return every - np.logaddexp.reduce(every, axis=1, keepdims=True)


class Descent:
    """Steps that change `parameters` in place. The head takes Adam's under either optimiser."""

    def __init__(
        self, simulator: Simulator, parameters: Floats, settings: TrainingSettings
    ) -> None:
        self._simulator, self._parameters, self._settings = simulator, parameters, settings
        self._natural = settings.optimiser == "natural"
        self._n_natural = simulator.circuit.n_weights * self._natural
        self._adam = Adam(parameters[self._n_natural :], settings.learning_rate)
        self._blocks = metric_blocks(simulator.circuit)
        self._metric = np.empty((0, 0))

    def step(self, batch: EncodedExamples, opens_epoch: bool = True) -> float:
        """Return the batch's mean loss before the step."""
        simulator, settings = self._simulator, self._settings
        loss, gradient = simulator.loss_and_gradient(
            self._parameters, batch.encoded, batch.labels, batch.weights / len(batch.labels)
        )
        weights, head = np.split(self._parameters, [self._n_natural])
        published = self._natural and settings.natural_variant == "published"
        if self._natural:
            if not published or opens_epoch:
                self._metric = simulator.metric(weights, batch.encoded[: 1 if published else None])
            direction = natural_direction(self._metric, self._blocks, gradient, settings.damping)
            weights -= settings.learning_rate * direction
        if published:
            head -= settings.learning_rate * gradient[len(weights) :]
        else:
            self._adam.step(gradient[len(weights) :])
        return loss


def train(
    simulator: Simulator,
    initial: Floats,
    examples: EncodedExamples,
    validation: EncodedExamples | None,
    settings: TrainingSettings,
    rng: np.random.Generator,
    on_epoch: Callable[[], object] = lambda: None,
) -> Trained[Floats]:
    parameters = initial.copy()
    descent, n_rows = Descent(simulator, parameters, settings), len(examples.labels)

    def run_epoch(epoch: int) -> Epoch:
        shuffled, total = examples.take(rng.permutation(n_rows)), 0.0
        for start in range(0, n_rows, settings.batch_size):
            batch = shuffled.take(slice(start, start + settings.batch_size))
            total += len(batch.labels) * descent.step(batch, start == 0)
        on_epoch()
        if validation is None:
            return Epoch(epoch, total / n_rows, None, None)
        logs = log_probabilities(simulator.logits(parameters, validation.encoded))
        return Epoch(epoch, total / n_rows, *measure(logs, validation.labels, validation.weights))

    return run_epochs(run_epoch, parameters.copy, settings)


def run_epochs(
    run_epoch: Callable[[int], Epoch], snapshot: Callable[[], T], settings: TrainingSettings
) -> Trained[T]:
    """Given validation losses and a patience, stop early and keep the best epoch; else the last."""
    history: list[Epoch] = []
    kept, least = Trained(snapshot(), history, 0), inf
    for epoch in range(1, settings.epochs + 1):
        history.append(run_epoch(epoch))
        loss = history[-1].validation_loss
        if loss is None or settings.patience is None or loss < least:
            kept, least = Trained(snapshot(), history, epoch), inf if loss is None else loss
        elif epoch - kept.epoch >= settings.patience:
            break
    return kept


def measure(logs: Floats, labels: Integers, weights: Floats) -> tuple[float, float]:
    """Return the mean weighted loss and the accuracy of (n_rows, n_classes) log-probabilities."""
    losses = -logs[np.arange(len(logs)), labels]
    return float(np.mean(weights * losses)), float(np.mean(logs.argmax(axis=1) == labels))
