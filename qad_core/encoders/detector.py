"""The encoder `detector`: scales that ignore wild values, then a stretch of quiet directions."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats, check_floats
from qad_core.base.stored import stored
from qad_core.encoders.encoder import Encoder, Unchanged
from qad_core.encoders.scaling import Standardiser, changed
from qad_core.numerics.compiling import njit
from qad_core.numerics.distances import first_distinct, squared_euclidean
from qad_core.numerics.threads import in_pieces

_NEIGHBOURS = 5
_SHRINKAGE = 0.3  # of the mean variance: it bounds how far a quiet direction is stretched
_RANK_TOLERANCE = 1e-6
_SPACE_ROWS = 2000
_MANY_COLUMNS = 128
_KNEE = 12  # in standard deviations, as a column's middle half suggests them
_OWN_SCALE = 2  # Another level is then about as far as 0.7 standard deviations in a number.
_FENCE = 20  # times the span of a column's middle 90%, on either side of it


def fit_detector_encoder(
    train_values: ArrayLike, width: int, seed: int, own_scale: np.ndarray | None = None
) -> Encoder:
    """Give each column a latent value of its own if there are at most `width`, and else reduce.

    The rows are in random order, and every column varies among them. Columns marked `own_scale`
    are not standardised, which would put a rare level far from all other rows.
    """
    values = np.asarray(train_values, dtype=np.float64)
    if not values.shape[1]:
        return Encoder(Standardiser.unchanged(0), Unchanged(), Standardiser.unchanged(0))
    own = np.zeros(values.shape[1], bool) if own_scale is None else own_scale
    calm = without_wild_cells(values)
    inputs = Standardiser.fit(calm)
    inputs = replace(inputs, scale=np.where(own, _OWN_SCALE, inputs.scale))
    standard = inputs.transform(calm[first_distinct(calm, _SPACE_ROWS)[0]])
    space = Space.fit(standard, width, Squeeze.fit(standard, own))
    return Encoder(inputs, space, Standardiser.unchanged(space.width))


def without_wild_cells(values: Floats) -> Floats:
    """Put the median in place of wild cells, each of which would flatten its column's scale."""
    ordered, last = sorted_columns(values), len(values) - 1
    low, median, high = ordered[[ceil(0.05 * last), ceil(0.5 * last), int(0.95 * last)]]
    with np.errstate(over="ignore"):
        has_span = changed(high, low) & (high > low)  # Two rows have no middle 90%.
        reach = np.where(has_span, _FENCE * (high - low), np.inf)
        return np.where((values < low - reach) | (values > high + reach), median, values)


def sorted_columns(values: Floats) -> Floats:
    """Sort each column, which is several times quicker than `np.quantile`'s partitions."""
    return np.sort(np.ascontiguousarray(values.T)).T


@dataclass(frozen=True, eq=False)
class Squeeze:
    """Draws in each column's tails: linear up to its knee, and logarithmic beyond.

    Amounts span orders of magnitude, and would otherwise differ only among the largest.
    """

    centres: Floats
    knees: Floats
    weights: Floats
    means: Floats

    def __post_init__(self) -> None:
        shape = (len(self.centres),)
        check_floats(self, centres=shape, knees=shape, weights=shape, means=shape)

    @classmethod
    def fit(cls, standard: Floats, own_scale: np.ndarray) -> Self:
        ordered = sorted_columns(standard)
        below, way = np.divmod((len(standard) - 1) * np.array([0.25, 0.5, 0.75]), 1)
        lower, upper = ordered[below.astype(np.intp)], ordered[np.ceil(below + way).astype(np.intp)]
        low, centres, high = lower + way[:, None] * (upper - lower)
        mostly_one_value = (high - low < 1e-9) | own_scale
        knees = _KNEE * np.where(mostly_one_value, 1, (high - low) / 1.35)
        # Standardising inflates a column that is nearly always one value, such as an edge pixel.
        weights = np.where(mostly_one_value, 4 / np.maximum(ordered[-1] - ordered[0], 4), 1)
        uncentred = cls(centres, knees, weights, np.zeros(len(knees)))
        return replace(uncentred, means=uncentred(standard).mean(axis=0))

    def __call__(self, standard: Floats) -> Floats:
        return (
            np.arcsinh((standard - self.centres) / self.knees) * (self.knees * self.weights)
            - self.means
        )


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
    squeeze: Squeeze | None = None

    def __post_init__(self) -> None:
        check_floats(self, stretch=(self.width, self.width))
        if self.axes is not None:
            check_floats(self, axes=(len(self.axes), self.width - 1))

    @classmethod
    def fit(cls, standard: Floats, max_width: int, squeeze: Squeeze) -> Self:
        """Learn from two or more distinct rows."""
        standard = squeeze(standard)
        axes = _leading_axes(standard, max_width - 1) if standard.shape[1] > max_width else None
        rows = _reduced(standard, axes)
        squared = squared_euclidean(rows, rows)
        np.fill_diagonal(squared, np.inf)
        k = min(_NEIGHBOURS, len(rows) - 1)
        offsets = rows - rows[np.argpartition(squared, k - 1, axis=1)[:, :k]].mean(axis=1)
        variances, vectors = np.linalg.eigh(offsets.T @ offsets)
        # With few rows to a column, some directions are quiet by chance.
        floor = _SHRINKAGE + 2 * len(variances) / len(rows)
        stretch = vectors / np.sqrt(variances / variances.mean() + floor) @ vectors.T
        return cls(axes, stretch, squeeze)

    @property
    def width(self) -> int:
        return len(self.stretch)

    @property
    def n_columns(self) -> int:
        return self.width if self.axes is None else len(self.axes)

    def __call__(self, standard: Floats) -> Floats:
        if standard.shape[1] != self.n_columns:
            raise ValueError("its stretch does not match its columns")
        squeezed = self.squeeze(standard) if self.squeeze else standard
        return _product(_reduced(squeezed, self.axes), self.stretch)


def _leading_axes(rows: Floats, most: int) -> Floats:
    """Take them from the smaller of the two Gram matrices, in a fifth of an SVD's time.

    Among many columns, an axis that stands out only by chance fits the training rows and no new
    row, so that new rows would all look alike. A random direction takes its place.
    """
    wide = len(rows) < rows.shape[1]
    variances, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    rounding = _RANK_TOLERANCE**2 * variances[-1]
    chance = _largest_by_chance(variances, rows.shape) if rows.shape[1] > _MANY_COLUMNS else 0.0
    kept = np.flatnonzero(variances > max(rounding, chance))[::-1][:most]
    axes = rows.T @ (vectors[:, kept] / np.sqrt(variances[kept])) if wide else vectors[:, kept]
    if chance > rounding and len(kept) < most:
        directions = np.random.default_rng(0).normal(size=(len(axes), most - len(kept)))
        axes = np.linalg.qr(np.hstack([axes, directions]))[0]
    return np.ascontiguousarray(axes)


def _largest_by_chance(variances: Floats, shape: tuple[int, ...]) -> float:
    """The upper edge of noise with this median eigenvalue, by the law of Marchenko and Pastur."""
    ratio = min(shape) / max(shape)
    return float(np.median(variances)) * (1 + ratio**0.5) ** 2 / (1 - ratio / 3)


def _reduced(standard: Floats, axes: Floats | None) -> Floats:
    """Return the principal components, and last the length of what they leave out."""
    if axes is None:
        return standard
    components = _product(standard, axes)
    left_out = np.square(standard).sum(axis=1) - np.square(components).sum(axis=1)
    return np.column_stack([components, np.sqrt(np.maximum(left_out, 0))])


def _product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, summed in an order that, unlike BLAS's, is the same in any batch."""
    rows, out = np.ascontiguousarray(rows), np.zeros((len(rows), matrix.shape[1]))

    def work(start: int, stop: int) -> None:
        _add_product(rows[start:stop], matrix, out[start:stop])

    in_pieces(work, len(rows), 1e-8 + 5e-11 * matrix.size, shortest=2e-3)
    return out


@njit(nogil=True)
def _add_product(rows: Floats, matrix: Floats, out: Floats) -> None:
    """Four lines of the matrix at a time, which stay in the cache for a few rows."""
    fours = len(matrix) // 4 * 4
    for top in range(0, len(rows), 16):
        for i in range(0, fours, 4):
            for row in range(top, min(top + 16, len(rows))):
                a, b, c, d = rows[row, i], rows[row, i + 1], rows[row, i + 2], rows[row, i + 3]
                for j in range(out.shape[1]):
                    total = out[row, j] + a * matrix[i, j] + b * matrix[i + 1, j]
                    out[row, j] = total + c * matrix[i + 2, j] + d * matrix[i + 3, j]
    for row in range(len(rows)):
        for i in range(fours, len(matrix)):
            for j in range(out.shape[1]):
                out[row, j] += rows[row, i] * matrix[i, j]
