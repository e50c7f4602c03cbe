"""Classical detectors. Each fits on normal training rows and scores the query rows."""

from collections.abc import Callable

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.numerics.distances import (
    default_gamma,
    in_blocks,
    mean_of_nearest,
    rbf_gram,
    squared_euclidean,
)
from qad_core.scorers.kernel import fit_svm
from qad_core.scorers.settings import ScoringSpec

LOF_NEIGHBOURS = 20


def rbf_ocsvm(train: Floats, query: Floats, settings: ScoringSpec, seed: int) -> Floats:
    gamma = default_gamma(train)
    svm = fit_svm(rbf_gram(train, train, gamma), settings, seed)
    return in_blocks(
        lambda rows: svm.anomaly_scores(rbf_gram(rows, train, gamma)), query, len(train)
    )


def isolation_forest(train: Floats, query: Floats, settings: ScoringSpec, seed: int) -> Floats:
    from qad_core.scorers.forest import isolation_scores

    return isolation_scores(train, query, seed)


def lof(train: Floats, query: Floats, settings: ScoringSpec, seed: int) -> Floats:
    """The local outlier factor of new rows (Breunig et al., SIGMOD 2000)."""
    k = min(LOF_NEIGHBOURS, len(train) - 1)

    def neighbours(squared: Floats) -> tuple[np.ndarray, Floats]:
        nearest = np.argpartition(squared, k - 1, axis=1)[:, :k]
        return nearest, np.sqrt(np.take_along_axis(squared, nearest, axis=1))

    def density(nearest: np.ndarray, distances: Floats) -> Floats:
        reach = np.maximum(distances, radius[nearest])
        return 1 / (reach.mean(axis=1) + 1e-10)  # scikit-learn's guard against coinciding rows

    def factor(rows: Floats) -> Floats:
        nearest, distances = neighbours(squared_euclidean(rows, train))
        return train_density[nearest].mean(axis=1) / density(nearest, distances)

    among_train = squared_euclidean(train, train)
    np.fill_diagonal(among_train, np.inf)  # A training row is not its own neighbour.
    train_nearest, train_distances = neighbours(among_train)
    radius = train_distances.max(axis=1)
    train_density = density(train_nearest, train_distances)
    return in_blocks(factor, query, len(train))


def knn(train: Floats, query: Floats, settings: ScoringSpec, seed: int) -> Floats:
    k = settings.neighbours
    return in_blocks(
        lambda rows: mean_of_nearest(squared_euclidean(rows, train), k), query, len(train)
    )


def autoencoder(train: Floats, query: Floats, settings: ScoringSpec, seed: int) -> Floats:
    """The reconstruction error through a bottleneck of half the columns, at most eight."""
    from qad_core.encoders.autoencoder import fit_autoencoder

    width = min(max(train.shape[1] // 2, 1), 8)
    return fit_autoencoder(train, width, seed).reconstruction_error(query)


BASELINES: dict[str, Callable[[Floats, Floats, ScoringSpec, int], Floats]] = {
    "rbf_ocsvm": rbf_ocsvm,
    "isolation_forest": isolation_forest,
    "lof": lof,
    "knn": knn,
    "autoencoder": autoencoder,
}
