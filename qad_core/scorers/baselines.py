"""Classical detectors. Each is fitted on normal training rows, and scores rows like them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.stored import stored
from qad_core.encoders.autoencoder import fit_autoencoder
from qad_core.numerics.distances import (
    default_gamma,
    in_blocks,
    mean_of_nearest,
    rbf_gram,
    squared_euclidean,
)
from qad_core.scorers.forest import grow_forest
from qad_core.scorers.kernel import OneClassSvm, fit_svm
from qad_core.scorers.settings import ScoringSpec

LOF_NEIGHBOURS = 20

BaselineFunction = Callable[[Floats, Floats, ScoringSpec, int], Floats]
"""Takes training rows, query rows, the settings and a seed, and returns the query rows' scores."""


@runtime_checkable
class RowScorer(Protocol):
    def anomaly_scores(self, rows: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class Baseline:
    """A `BaselineFunction` in two halves, so that it is fitted once and a model can hold it."""

    fit: Callable[[Floats, ScoringSpec, int], RowScorer]
    by_distance: bool = False
    """If so, it can use an indicator that no training row has set, such as an unseen level's."""

    def __call__(self, train: Floats, query: Floats, settings: ScoringSpec, seed: int) -> Floats:
        return self.fit(train, settings, seed).anomaly_scores(query)


@stored("rbf-svm")
@dataclass(frozen=True, eq=False)
class RbfSvm:
    train: Floats
    gamma: float
    svm: OneClassSvm

    @property
    def unit(self) -> float:
        return self.svm.unit

    def anomaly_scores(self, rows: Floats) -> Floats:
        def score(block: Floats) -> Floats:
            return self.svm.anomaly_scores(rbf_gram(block, self.train, self.gamma))

        return in_blocks(score, rows, len(self.train))


@stored("local-outlier-factor")
@dataclass(frozen=True, eq=False)
class LocalOutlierFactor:
    """Of new rows (Breunig et al., SIGMOD 2000)."""

    train: Floats
    neighbours: int
    radius: Floats  # from each training row to the last of its neighbours
    density: Floats

    def anomaly_scores(self, rows: Floats) -> Floats:
        def factor(block: Floats) -> Floats:
            nearest, distances = _nearest(squared_euclidean(block, self.train), self.neighbours)
            return self.density[nearest].mean(axis=1) / _density(distances, self.radius[nearest])

        return in_blocks(factor, rows, len(self.train))


@stored("neighbours")
@dataclass(frozen=True, eq=False)
class MeanDistance:
    train: Floats
    neighbours: int

    def anomaly_scores(self, rows: Floats) -> Floats:
        def score(block: Floats) -> Floats:
            return mean_of_nearest(squared_euclidean(block, self.train), self.neighbours)

        return in_blocks(score, rows, len(self.train))


def fit_rbf_svm(train: Floats, settings: ScoringSpec, seed: int) -> RowScorer:
    gamma = default_gamma(train)
    return RbfSvm(train, gamma, fit_svm(rbf_gram(train, train, gamma), settings, seed))


def fit_forest(train: Floats, settings: ScoringSpec, seed: int) -> RowScorer:
    return grow_forest(train, seed)


def fit_lof(train: Floats, settings: ScoringSpec, seed: int) -> RowScorer:
    k, squared = min(LOF_NEIGHBOURS, len(train) - 1), squared_euclidean(train, train)
    np.fill_diagonal(squared, np.inf)  # A training row is not its own neighbour.
    nearest, distances = _nearest(squared, k)
    radius = distances.max(axis=1)
    return LocalOutlierFactor(train, k, radius, _density(distances, radius[nearest]))


def fit_knn(train: Floats, settings: ScoringSpec, seed: int) -> RowScorer:
    return MeanDistance(train, settings.neighbours)


def fit_reconstruction(train: Floats, settings: ScoringSpec, seed: int) -> RowScorer:
    """The reconstruction error through a bottleneck of half the columns, at most eight."""
    return fit_autoencoder(train, min(max(train.shape[1] // 2, 1), 8), seed)


def _nearest(squared: Floats, k: int) -> tuple[np.ndarray, Floats]:
    nearest = np.argpartition(squared, k - 1, axis=1)[:, :k]
    return nearest, np.sqrt(np.take_along_axis(squared, nearest, axis=1))


def _density(distances: Floats, radii: Floats) -> Floats:
    reach = np.maximum(distances, radii)
    return 1 / (reach.mean(axis=1) + 1e-10)  # scikit-learn's guard against coinciding rows


BASELINES: dict[str, BaselineFunction] = {
    "rbf_ocsvm": Baseline(fit_rbf_svm, by_distance=True),
    "isolation_forest": Baseline(fit_forest),
    "lof": Baseline(fit_lof, by_distance=True),
    "knn": Baseline(fit_knn, by_distance=True),
    "autoencoder": Baseline(fit_reconstruction),
}
