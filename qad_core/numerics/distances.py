"""Distances from inner products, and the RBF kernel that is built on them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.numerics.compiling import njit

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


def distinct_rows(rows: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return where each kind of row first occurs, and each row's kind."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    order, kinds = np.argsort(whole_rows, kind="stable"), np.empty(len(rows), np.intp)
    # Not `np.unique`, which copies the rows three times.
    words = whole_rows.view(f"u{rows.itemsize}").reshape(rows.shape)
    new = _differs_from_previous(words, order)
    kinds[order] = new.cumsum() - 1
    return order[new], kinds


@njit(nogil=True)
def _differs_from_previous(words: np.ndarray, order: NDArray[np.intp]) -> NDArray[np.bool_]:
    new = np.ones(len(order), np.bool_)
    for i in range(1, len(order)):
        column = 0
        while column < words.shape[1] and words[order[i], column] == words[order[i - 1], column]:
            column += 1
        new[i] = column < words.shape[1]
    return new


def first_distinct(rows: Floats, most: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the first `most` distinct rows, and which of them each row is until another comes."""
    first, kinds = distinct_rows(rows)
    chosen = np.sort(first)
    end = chosen[most] if len(chosen) > most else len(rows)
    return chosen[:most], chosen.searchsorted(first[kinds[:end]])
