"""Distances from inner products, and the RBF kernel that is built on them."""

from collections.abc import Callable

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError

_BLOCK_ENTRIES = 1 << 20


def in_blocks(score: Callable[[Floats], Floats], rows: Floats, n_train: int) -> Floats:
    """Score a few rows at a time, so that (rows, n_train) temporaries stay small."""
    # Fewer rows than this would leave BLAS waiting on memory.
    step = max(_BLOCK_ENTRIES // n_train, 256)
    return np.concatenate([score(rows[i : i + step]) for i in range(0, len(rows), step)])


def squared_distances(products: Floats, row_norms: Floats | float, column_norms: Floats) -> Floats:
    """Return ‖a‖² − 2⟨a, b⟩ + ‖b‖², floored at 0, from inner products and squared norms."""
    squared = np.multiply(products, -2.0, dtype=np.float64)
    squared += column_norms
    squared += np.reshape(row_norms, (-1, 1))
    return np.maximum(squared, 0.0, out=squared)


def squared_euclidean(rows: Floats, train: Floats) -> Floats:
    """Return the (len(rows), len(train)) squared distances."""
    return squared_distances(rows @ train.T, (rows**2).sum(axis=1), (train**2).sum(axis=1))


def mean_of_nearest(squared: Floats, neighbours: int) -> Floats:
    """Return each row's mean distance to its nearest columns, given squared distances."""
    if neighbours > squared.shape[1]:
        raise QadError(
            f"scoring.neighbours={neighbours} is more than the {squared.shape[1]} training rows. "
            "Lower it, or raise data.n_train."
        )
    return np.sqrt(np.partition(squared, neighbours - 1, axis=1)[:, :neighbours]).mean(axis=1)


def default_gamma(train: Floats) -> float:
    """Return 1 / total variance: scikit-learn's `gamma="scale"` on centred columns."""
    variance = float(train.var(axis=0).sum())
    if variance == 0:
        raise QadError("All training rows are the same, so no kernel width can be set from them.")
    return 1 / variance


def rbf_gram(rows: Floats, train: Floats, gamma: float) -> Floats:
    """Return exp(−γ‖a − b‖²) for each row against each training row."""
    gram = squared_euclidean(rows, train)
    gram *= -gamma
    return np.exp(gram, out=gram)
