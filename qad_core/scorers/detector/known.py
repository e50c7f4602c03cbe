"""What the detector learns from labelled anomalies: how much a row resembles them.

Resemblance is a kernel ridge regression on both classes, plus the log ratio of a row's distances to
the nearest normal rows and to the nearest anomalies. Columns count by how far the classes differ in
them, and the detector's own score is one more column. A row then gets the larger of its resemblance
and its plain score, so that a kind of anomaly that nobody labelled is still found.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats, check_floats
from qad_core.numerics.distances import squared_euclidean

# Chosen on ADBench, with other seeds than `benchmarks/detector_labels.py` has.
_NORMAL_ROWS = 1000
_ANOMALY_NOISE, _NORMAL_NOISE = 0.3, 0.09  # the second is times the normal rows per anomaly
_LEAST_RELEVANCE, _LARGEST_SHIFT = 0.3, 3.0


@dataclass(frozen=True, eq=False)
class KnownAnomalies:
    rows: Floats
    """Normal rows and then the anomalies, where their mean squared distance is 1."""
    n_normal: int
    weights: Floats
    """Of each row in the regression."""
    relevance: Floats
    """Of each column, and last of the plain score."""
    centre: float
    spread: float
    """Of normal rows' plain scores."""
    slope: float = 1.0
    offset: float = 0.0
    """These put a resemblance on the scale of the plain score."""
    typical: float = 0.0
    """A normal row's score before this is taken off."""
    knee: float = 3.0
    """Beyond so many standard deviations, a column counts by its logarithm."""
    ratio_weight: float = 0.2

    def __post_init__(self) -> None:
        n, width = len(self.weights), len(self.relevance)
        check_floats(self, rows=(n, width), weights=(n,), relevance=(width,))
        if not 0 < self.n_normal < n or min(self.spread, self.knee) <= 0:
            raise ValueError("it needs normal rows and anomalies, and positive scales")

    @classmethod
    def fit(cls, normal: Floats, anomalies: Floats, scores: Floats) -> Self:
        """Take standardised rows in random order, and the plain scores of both, each left out."""
        from scipy.linalg import inv

        own = scores[: len(normal)]
        n, centre = min(len(normal), _NORMAL_ROWS), float(np.median(own))
        spread = float(np.abs(own - centre).mean()) + 1e-9
        plain = np.append(own[:n], scores[len(normal) :])
        rows = _squeezed(np.vstack([normal[:n], anomalies]), (plain - centre) / spread, cls.knee)
        shift = np.abs(rows[n:].mean(axis=0) - rows[:n].mean(axis=0)).clip(max=_LARGEST_SHIFT)
        relevance = np.sqrt(_LEAST_RELEVANCE + shift**2)
        relevance /= np.sqrt(2 * (rows[:n] * relevance).var(axis=0).sum()) or 1
        rows *= relevance

        labels, distances = np.arange(len(rows)) >= n, _distances(rows, rows)
        noise = np.where(labels, _ANOMALY_NOISE, _NORMAL_NOISE * n / len(anomalies))
        inverse = inv(np.exp(-distances) + np.diag(noise), assume_a="pos")
        weights = inverse @ (labels - 0.5)
        np.fill_diagonal(distances, distances.max())  # A row is not its own neighbour.
        left_out = -0.5 - (weights / inverse.diagonal())[:n]
        left_out += cls.ratio_weight * _log_ratio(distances[:n], n)

        # The labels lead: a plain score that 0.5% of normal rows reach counts as much as a
        # resemblance that 1% do, and one that 5% reach as much as the median resemblance.
        low, high = np.quantile(own, [0.95, 0.995])
        usual, rare = np.quantile(left_out, [0.5, 0.99])
        slope = float(max(high - low, 0.1 * spread) / max(rare - usual, 1e-3))
        return cls(rows, n, weights, relevance, centre, spread, slope, low - slope * usual, low)

    def raised(self, standard: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Return the scores, and the part of each column in what the labels added to them."""
        if standard.shape[1] + 1 != len(self.relevance):
            raise ValueError("its labelled anomalies do not match its encoder")
        rows = _squeezed(standard, (scores - self.centre) / self.spread, self.knee) * self.relevance
        distances = _distances(rows, self.rows)
        resemblance = self.ratio_weight * _log_ratio(distances, self.n_normal)
        resemblance += np.exp(-distances, out=distances) @ self.weights
        added = np.maximum(self.offset + self.slope * resemblance - scores, 0)
        # The columns in which the row leans the way that the anomalies do.
        normal, anomalies = (part.mean(axis=0) for part in np.split(self.rows, [self.n_normal]))
        leaning = np.maximum((rows - normal) * (anomalies - normal), 0)[:, :-1]
        leaning *= (added / (leaning.sum(axis=1) + 1e-100))[:, None]
        return scores + added - self.typical, leaning


def _squeezed(standard: Floats, scores: Floats, knee: float) -> Floats:
    return np.column_stack([knee * np.arcsinh(standard / knee), np.arcsinh(scores)])


def _distances(rows: Floats, others: Floats) -> Floats:
    """The small constant keeps the root from magnifying a copy's rounding error."""
    squared = squared_euclidean(rows, others)
    squared += 1e-6
    return np.sqrt(squared, out=squared)


def _log_ratio(distances: Floats, n_normal: int) -> Floats:
    def nearest(own: Floats, count: int) -> Floats:
        return np.partition(own, min(count, own.shape[1]) - 1, axis=1)[:, :count].mean(axis=1)

    return np.log(nearest(distances[:, :n_normal], 3) / nearest(distances[:, n_normal:], 2))
