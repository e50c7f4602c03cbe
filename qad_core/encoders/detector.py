"""The encoder `detector`: scales that ignore wild values, then a stretch of quiet directions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats, check_floats
from qad_core.base.stored import stored
from qad_core.encoders.encoder import Encoder, Unchanged
from qad_core.encoders.scaling import Standardiser, changed
from qad_core.numerics.compiling import njit
from qad_core.numerics.distances import first_distinct, squared_euclidean

_NEIGHBOURS = 5
_SHRINKAGE = 0.3  # of the mean variance: it bounds how far a quiet direction is stretched
_RANK_TOLERANCE = 1e-6
_SPACE_ROWS = 2000
_FENCE = 20  # times the span of a column's middle 90%, on either side of it


def fit_detector_encoder(train_values: ArrayLike, width: int, seed: int) -> Encoder:
    """Give each column a latent value of its own if there are at most `width`, and else reduce.

    The rows are in random order, and every column varies among them.
    """
    values = np.asarray(train_values, dtype=np.float64)
    if not values.shape[1]:
        return Encoder(Standardiser.unchanged(0), Unchanged(), Standardiser.unchanged(0))
    calm = without_wild_cells(values)
    inputs = Standardiser.fit(calm)
    space = Space.fit(inputs.transform(calm[first_distinct(calm, _SPACE_ROWS)[0]]), width)
    return Encoder(inputs, space, Standardiser.unchanged(space.width))


def without_wild_cells(values: Floats) -> Floats:
    """Put the median in place of wild cells, each of which would flatten its column's scale."""
    low, median = np.quantile(values, [0.05, 0.5], axis=0, method="higher")
    high = np.quantile(values, 0.95, axis=0, method="lower")
    with np.errstate(over="ignore"):
        reach = np.where(changed(high, low), _FENCE * (high - low), np.inf)
        return np.where((values < low - reach) | (values > high + reach), median, values)


@stored("stretch")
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

    def __call__(self, standard: Floats) -> Floats:
        if standard.shape[1] != self.n_columns:
            raise ValueError("its stretch does not match its columns")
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
