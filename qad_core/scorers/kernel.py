"""Scorers that see only a Gram matrix, so that quantum and classical kernels share the code.

Each `fit_*` takes the (n_train, n_train) Gram of normal rows and returns a record of plain arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError, lookup
from qad_core.base.stored import stored
from qad_core.numerics.distances import mean_of_nearest, squared_distances
from qad_core.scorers.clustering import cluster_means, cluster_medoids
from qad_core.scorers.settings import ScoringSpec


@runtime_checkable
class Scorer(Protocol):
    def anomaly_scores(self, gram: Floats, diagonal: Floats | float = 1.0) -> Floats:
        """Score an (n_query, n_train) kernel block; `diagonal` is k(x, x) of each query row."""


def checked_block(gram: ArrayLike, diagonal: Floats | float, n_train: int) -> Floats:
    block = np.asarray(gram)
    if block.ndim != 2 or block.shape[1] != n_train:
        raise QadError(
            f"Expected a kernel block of shape (n_query, {n_train}), with a column for each "
            f"training row, and got {block.shape}. `gram(query, train)` gives one."
        )
    if np.shape(diagonal) not in ((), (len(block),)):
        raise QadError(
            f"Expected k(x, x) for each of the {len(block)} query rows, and got the shape "
            f"{np.shape(diagonal)}."
        )
    return block


@stored("one-class-svm")
@dataclass(frozen=True, eq=False)
class OneClassSvm:
    """Distance outside the boundary: scikit-learn's `decision_function` with its sign flipped."""

    weights: Floats
    offset: float

    @property
    def unit(self) -> float:
        """Scores grow in proportion to this, with the number of training rows."""
        return float(self.weights.sum())

    def anomaly_scores(self, gram: Floats, diagonal: Floats | float = 1.0) -> Floats:
        gram = checked_block(gram, diagonal, len(self.weights))
        return self.offset - gram @ self.weights


@stored("nearest-centre")
@dataclass(frozen=True, eq=False)
class NearestCentre:
    """Feature-space distance to the nearest centre; a centre is a column of weights on rows."""

    weights: Floats
    squared_norms: Floats

    def anomaly_scores(self, gram: Floats, diagonal: Floats | float = 1.0) -> Floats:
        gram = checked_block(gram, diagonal, len(self.weights))
        squared = squared_distances(gram @ self.weights, diagonal, self.squared_norms)
        return np.sqrt(squared.min(axis=1))


@stored("kernel-pca")
@dataclass(frozen=True, eq=False)
class KernelPca:
    """Squared reconstruction error in feature space (Hoffmann 2007, Pattern Recognition 40)."""

    axes: Floats  # (n_train, components): centred eigenvectors over the root of their eigenvalues
    row_means: Floats

    def anomaly_scores(self, gram: Floats, diagonal: Floats | float = 1.0) -> Floats:
        gram = checked_block(gram, diagonal, len(self.row_means))
        projections = gram @ self.axes - self.row_means @ self.axes
        from_mean = diagonal - 2 * gram.mean(axis=1) + self.row_means.mean()
        return from_mean - np.einsum("ij,ij->i", projections, projections)


@stored("gp-variance")
@dataclass(frozen=True, eq=False)
class GpVariance:
    """Posterior variance of a Gaussian process (Kemmler, Rodner and Denzler, ACCV 2010)."""

    cholesky: Floats  # lower factor of K + noise·I

    def anomaly_scores(self, gram: Floats, diagonal: Floats | float = 1.0) -> Floats:
        from scipy.linalg import solve_triangular

        gram = checked_block(gram, diagonal, len(self.cholesky))
        whitened = solve_triangular(self.cholesky, gram.T, lower=True, check_finite=False)
        return diagonal - np.einsum("ij,ij->j", whitened, whitened)


@stored("kernel-neighbours")
@dataclass(frozen=True, eq=False)
class NearestNeighbours:
    """Mean feature-space distance to the nearest training rows."""

    squared_norms: Floats
    neighbours: int

    def anomaly_scores(self, gram: Floats, diagonal: Floats | float = 1.0) -> Floats:
        gram = checked_block(gram, diagonal, len(self.squared_norms))
        squared = squared_distances(gram, diagonal, self.squared_norms)
        return mean_of_nearest(squared, self.neighbours)


def fit_svm(gram: Floats, settings: ScoringSpec, seed: int) -> OneClassSvm:
    from qad_core.scorers.svm import solve_one_class

    return OneClassSvm(*solve_one_class(gram, settings.nu))


def fit_means(gram: Floats, settings: ScoringSpec, seed: int) -> NearestCentre:
    return NearestCentre(*cluster_means(gram, settings.clusters, seed))


def fit_medoids(gram: Floats, settings: ScoringSpec, seed: int) -> NearestCentre:
    return NearestCentre(*cluster_medoids(gram, settings.clusters, seed))


def fit_pca(gram: Floats, settings: ScoringSpec, seed: int) -> KernelPca:
    row_means = gram.mean(axis=1)
    centred = gram - row_means - row_means[:, None] + row_means.mean()
    variance = np.trace(centred)
    values, vectors = _leading_eigenpairs(centred, settings.components, gram.diagonal().mean())
    # Directions that hold only rounding error would be divided by nearly zero.
    real = values > 100 * np.finfo(float).eps * np.trace(gram)
    n_distinct = len(np.unique(row_means.round(12)))
    spans_all = values.sum() > (1 - 1e-9) * variance and real.sum() < n_distinct - 1
    if spans_all and np.allclose(gram.diagonal(), 1):
        # The states of one or two qubits span so few directions that these would rebuild any row,
        # and leave rounding error as its score. The larger half of them is kept.
        real &= values >= np.median(values[real])
    axes = vectors[:, real] / np.sqrt(values[real])
    return KernelPca(axes - axes.mean(axis=0), row_means)


def _leading_eigenpairs(matrix: Floats, count: int, scale: float) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues of a symmetric matrix, which is overwritten, with vectors."""
    n_rows = len(matrix)
    if n_rows < 30 * count or n_rows < 300:
        from scipy.linalg import eigh

        return eigh(matrix, subset_by_index=(max(n_rows - count, 0), n_rows - 1), overwrite_a=True)

    from scipy.sparse.linalg import eigsh

    # Lanczos is quadratic in rows, not cubic. Its tolerance is relative to each eigenvalue, so
    # the shift lets it finish on a matrix of low rank.
    matrix[np.diag_indices(n_rows)] += scale
    start = np.random.default_rng(0).standard_normal(n_rows)
    values, vectors = eigsh(matrix, count, which="LA", v0=start, tol=1e-13, rng=0)
    return values - scale, vectors


def fit_gp(gram: Floats, settings: ScoringSpec, seed: int) -> GpVariance:
    from scipy.linalg import cholesky

    try:
        return GpVariance(cholesky(gram + settings.noise * np.eye(len(gram)), lower=True))
    except np.linalg.LinAlgError as error:
        raise QadError(
            f"The training Gram plus scoring.noise={settings.noise:g} is not positive definite. "
            "Raise scoring.noise."
        ) from error


def fit_neighbours(gram: Floats, settings: ScoringSpec, seed: int) -> NearestNeighbours:
    return NearestNeighbours(gram.diagonal().copy(), settings.neighbours)


SCORERS: dict[str, Callable[[Floats, ScoringSpec, int], Scorer]] = {
    "qsvm": fit_svm,
    "qkmeans": fit_means,
    "qkmedians": fit_medoids,
    "kpca": fit_pca,
    "gp": fit_gp,
    "knn": fit_neighbours,
}


def fit_scorer(
    name: str, gram: Floats, settings: ScoringSpec | None = None, seed: int = 0
) -> Scorer:
    """Fit the named scorer on the Gram of normal training rows."""
    fit = lookup(SCORERS, name, "scorer")
    gram = np.asarray(gram, dtype=np.float64)
    if gram.ndim != 2 or not 0 < len(gram) == gram.shape[1]:
        raise QadError(
            f"Expected the square Gram of the training rows, got the shape {gram.shape}."
        )
    return fit(gram, settings or ScoringSpec(), seed)
