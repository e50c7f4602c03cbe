"""What the pure and the density model share: parameters, masks and full-batch training."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.planner import MAX_SECONDS
from qad_core.variational.learner.ansatz import Ansatz, Mask
from qad_core.variational.optimisers import Adam

# Seconds. A longer fit gains nothing from a compiled loop, which would also be deaf to Ctrl-C.
_LONGEST_COMPILED_FIT = 1.0


class WeightedRows(NamedTuple):
    """Encoded rows, their 0/1 labels, and each row's share of a loss or an accuracy."""

    rows: Floats
    labels: Integers
    shares: Floats


class FittedWeights(NamedTuple):
    """The weight of a term that `mask` drops is zero."""

    parameters: Floats
    mask: Mask

    @property
    def n_terms(self) -> int:
        return int(self.mask.sum())


class LearnerModel(ABC):
    """Maps rows with one feature in [0, 1] per qubit to the log-odds of class 1.

    Parameters are the circuit's weights, the channel's numbers if there is one, a coefficient per
    observable and a bias. A model holds none of them, so threads may share it.
    """

    def __init__(self, ansatz: Ansatz) -> None:
        self.ansatz = ansatz

    @abstractmethod
    def encode(self, rows: ArrayLike) -> Floats:
        """Compute what depends on the rows alone."""

    @abstractmethod
    def expectations(self, parameters: Floats, encoded: Floats) -> Floats:
        """Return (n_rows, n_observables)."""

    @abstractmethod
    def loss_and_gradient(self, parameters: Floats, batch: WeightedRows) -> tuple[float, Floats]:
        """Return the cross-entropy, and its gradient by all parameters."""

    @abstractmethod
    def step_seconds(self, n_rows: int) -> float:
        """Estimate the time of one training step on one core."""

    @abstractmethod
    def _descend(
        self, parameters: Floats, free: Floats, batch: WeightedRows, steps: int, rate: float
    ) -> None:
        """Take all the steps in one compiled loop, in place."""

    def acceptance(self, parameters: Floats, encoded: Floats) -> Floats:
        """Return each row's probability of passing every filter."""
        return np.ones(len(encoded))

    def _draw_channel(self, rng: np.random.Generator) -> Floats:
        return np.empty(0)

    def batch(
        self, rows: ArrayLike, labels: ArrayLike, shares: Floats | None = None
    ) -> WeightedRows:
        encoded, labels = self.encode(rows), np.array(labels, dtype=np.int64)
        shares = np.ones(len(labels)) if shares is None else shares
        if not labels.shape == shares.shape == (len(encoded),) or np.any(labels >> 1):
            raise QadError(f"Expected a label, 0 or 1, for each of {len(encoded):,} rows.")
        return WeightedRows(encoded, labels, shares / shares.sum())

    def start(self, seed: int | Sequence[int] | None, mask: Mask | None = None) -> FittedWeights:
        """Draw first parameters, which are the same under every mask but for its zeros."""
        rng, ansatz = np.random.default_rng(seed), self.ansatz
        weights, channel = rng.normal(0, 0.3, ansatz.n_weights), self._draw_channel(rng)
        head = rng.normal(0, 0.1, len(ansatz.observables))
        whole = FittedWeights(np.r_[weights, channel, head, 0.0], ansatz.mask())
        return whole if mask is None else self.masked(whole, mask)

    def masked(self, fit: FittedWeights, mask: Mask) -> FittedWeights:
        return FittedWeights(fit.parameters * self._free(fit.parameters, mask), mask)

    def train(
        self, fit: FittedWeights, batch: WeightedRows, steps: int, rate: float
    ) -> FittedWeights:
        """Continue from `fit` with full-batch Adam, whose moments start afresh."""
        parameters, free = fit.parameters.copy(), self._free(*fit)
        if steps * self.step_seconds(len(batch.rows)) < _LONGEST_COMPILED_FIT:
            self._descend(parameters, free, batch, steps, float(rate))
        else:
            adam = Adam(parameters, rate)
            for _ in range(steps):
                adam.step(free * self.loss_and_gradient(parameters, batch)[1])
        if not np.isfinite(parameters).all():
            raise QadError(f"Training diverged at a learning rate of {rate:g}. Lower it.")
        return FittedWeights(parameters, fit.mask)

    def logits(self, parameters: Floats, encoded: Floats) -> Floats:
        return self.head(parameters)(self.expectations(parameters, encoded))

    def head(self, parameters: Floats) -> Callable[[Floats], Floats]:
        """Return the map from expectations, wherever they were measured, to log-odds."""
        coefficients = parameters[-len(self.ansatz.observables) - 1 : -1]
        return lambda expectations: expectations @ coefficients + parameters[-1]

    def score(self, parameters: Floats, batch: WeightedRows) -> tuple[float, float]:
        """Return the accuracy and the cross-entropy, both weighted by the batch's shares."""
        logits = self.logits(parameters, batch.rows)
        losses = -log_expit((2 * batch.labels - 1) * logits)
        return accuracy(logits > 0, batch.labels, batch.shares), float(batch.shares @ losses)

    def circuit(self, fit: FittedWeights) -> Circuit:
        """Return the gates with their trained angles. A density model's channel is not in it."""
        return self.ansatz.circuit(fit.mask).with_weights(fit.parameters[: self.ansatz.n_weights])

    def _free(self, parameters: Floats, mask: Mask) -> Floats:
        free = np.ones(len(parameters))
        free[self.ansatz.n_rotations : self.ansatz.n_weights] = mask
        return free


def check_seconds(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise QadError(
            f"Training would take about {seconds / 3600:,.0f} hours, and the limit is "
            f"{MAX_SECONDS // 3600}. Use fewer qubits, rows or steps, or no density model."
        )


def accuracy(predicted: ArrayLike, labels: Integers, shares: Floats) -> float:
    """Rounded, so that equal counts of right rows tie exactly."""
    return round(float(np.average(predicted == labels, weights=shares)), 12)
