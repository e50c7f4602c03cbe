"""The classical step from standardised columns to one latent value per qubit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.detector.shapes import check_floats
from qad_core.numerics.compiling import njit
from qad_core.numerics.distances import squared_euclidean

_NEIGHBOURS = 5
_SHRINKAGE = 0.3  # of the mean variance: it bounds how far a quiet direction is stretched
_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Space:
    """Stretches the directions in which neighbouring training rows differ least.

    Whitening by the rows' own covariance would also flatten the shape that normal rows lie on.
    The stretch is symmetric, so latent i is still mostly column i.
    """

    axes: Floats | None
    """(columns, width − 1) principal axes, if there are more columns than qubits."""
    stretch: Floats
    """(width, width)"""

    def __post_init__(self) -> None:
        check_floats(self, stretch=(self.width, self.width))
        if self.axes is not None:
            check_floats(self, axes=(len(self.axes), self.width - 1))

    @classmethod
    def fit(cls, standard: Floats, max_width: int) -> Self:
        """Learn from two or more distinct rows."""
        axes = None
        if standard.shape[1] > max_width:
            _, strengths, directions = np.linalg.svd(standard, full_matrices=False)
            rank = np.count_nonzero(strengths > _RANK_TOLERANCE * strengths[0])
            axes = np.ascontiguousarray(directions[: min(rank, max_width - 1)].T)
        rows = _reduced(standard, axes)
        squared = squared_euclidean(rows, rows)
        np.fill_diagonal(squared, np.inf)
        k = min(_NEIGHBOURS, len(rows) - 1)
        offsets = rows - rows[np.argpartition(squared, k - 1, axis=1)[:, :k]].mean(axis=1)
        variances, vectors = np.linalg.eigh(offsets.T @ offsets)
        # With few rows to a column, some directions are quiet by chance.
        floor = _SHRINKAGE + 2 * len(variances) / len(rows)
        stretch = vectors / np.sqrt(variances / variances.mean() + floor) @ vectors.T
        return cls(axes, stretch)

    @property
    def width(self) -> int:
        return len(self.stretch)

    @property
    def n_columns(self) -> int:
        return self.width if self.axes is None else len(self.axes)

    def transform(self, standard: Floats) -> Floats:
        return _product(_reduced(standard, self.axes), self.stretch)


def _reduced(standard: Floats, axes: Floats | None) -> Floats:
    """Return the principal components, and last the length of what they leave out."""
    if axes is None:
        return standard
    components = _product(standard, axes)
    left_out = np.square(standard).sum(axis=1) - np.square(components).sum(axis=1)
    return np.column_stack([components, np.sqrt(np.maximum(left_out, 0))])


@njit(nogil=True)
def _product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, summed in an order that, unlike BLAS's, is the same in any batch."""
    out = np.zeros((len(rows), matrix.shape[1]))
    for row in range(len(rows)):
        total = out[row]
        for inner in range(len(matrix)):
            value, line = rows[row, inner], matrix[inner]
            for column in range(len(line)):
                total[column] += value * line[column]
    return out
