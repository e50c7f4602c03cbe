"""From encoded rows to anomaly scores: a weighted sum of terms, and each column's part in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.detector.kernels import FitKernel
from qad_core.detector.landmarks import Landmarks
from qad_core.detector.rarity import Rarity
from qad_core.detector.settings import DetectorSettings
from qad_core.detector.shapes import check_floats
from qad_core.detector.space import Space
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.scaling import Standardiser

# Of the column term, beside 1 for the kernel term; by whether the rows are known to be normal.
_COLUMN_WEIGHT = {True: 0.15, False: 0.5}
_REFERENCE_ROWS = 1000
_FENCE = 20  # times the span of a column's middle 90%, on either side of it
_FARTHEST = 1e100  # in standard deviations, so that squares stay finite


class Scored(NamedTuple):
    scores: Floats
    kernel: Floats
    """The part of the scores that comes from kernel values alone."""
    blame: Floats
    """(n, encoded columns), each one's part in how far the score is above a typical one."""


@dataclass(frozen=True, eq=False)
class Terms:
    """The kernel term and the column term, on the standardised columns that vary in training.

    Each is centred on its median over training rows, and scaled by its spread there.
    """

    space: Space
    landmarks: Landmarks
    rarity: Rarity
    centres: Floats
    slopes: Floats
    usual_rarity: Floats

    def __post_init__(self) -> None:
        m, width = len(self.landmarks.rows), self.space.n_columns
        check_floats(self, centres=(2,), slopes=(2,), usual_rarity=(width,))
        check_floats(self.landmarks, rows=(m, width), latents=(m, self.space.width))
        check_floats(self.rarity, quantiles=(width, self.rarity.quantiles.shape[1]))

    @classmethod
    def fit(
        cls, standard: Floats, fences: Floats, settings: DetectorSettings, fit_kernel: FitKernel
    ) -> tuple[Self, Floats]:
        """Learn from shuffled rows, and return the scores of a sample of them too."""
        chosen, counts = _first_kinds(standard, settings.n_landmarks)
        rows = standard[chosen]
        calm = _calm(rows, fences)
        space = Space.fit(calm, settings.max_qubits)
        kernel = fit_kernel(space.transform(calm), settings)
        landmarks = Landmarks(kernel, rows, space.transform(rows), counts, settings.known_normal)
        rarity, sample = Rarity.fit(standard), standard[:_REFERENCE_ROWS]
        cells = rarity.of(sample)
        values = np.array([landmarks.explain(space.transform(sample))[0], cells.sum(axis=1)])
        centres = np.median(values, axis=1)
        values -= centres[:, None]
        # A term that all training rows share, as on a regular grid, keeps a finite scale.
        spreads = np.maximum(np.abs(values).mean(axis=1), 0.01 * np.abs(centres) + 1e-12)
        slopes = (1, _COLUMN_WEIGHT[settings.known_normal]) / spreads
        terms = cls(space, landmarks, rarity, centres, slopes, np.median(cells, axis=0))
        return terms, slopes @ values

    def score(self, standard: Floats) -> Scored:
        """The kernel term is blamed on the columns in which a row differs from its neighbours."""
        unexplained, blends = self.landmarks.explain(self.space.transform(standard))
        cells = self.rarity.of(standard)
        kernel = (unexplained - self.centres[0]) * self.slopes[0]
        scores = kernel + (cells.sum(axis=1) - self.centres[1]) * self.slopes[1]
        blame = np.square(standard - blends)
        blame *= (np.maximum(kernel, 0) / (blame.sum(axis=1) + 1e-100))[:, None]
        blame += self.slopes[1] * np.maximum(cells - self.usual_rarity, 0)
        return Scored(scores, kernel, blame)


@dataclass(frozen=True, eq=False)
class Scorer:
    """The terms, plus a penalty for each change in a column that was constant in training.

    An unseen category and a first empty cell are such changes. The penalty lifts the most ordinary
    row above as many training rows as the change's rarity deserves.
    """

    standardiser: Standardiser
    penalties: Floats
    """Per encoded column, and 0 for those that vary."""
    terms: Terms | None
    """None if every column was constant."""

    def __post_init__(self) -> None:
        width = len(self.penalties)
        check_floats(self, penalties=(width,))
        check_floats(self.standardiser, mean=(width,), scale=(width,))
        if len(self._varying) != (self.terms.space.n_columns if self.terms else 0):
            raise ValueError("its constant columns do not match its qubits")

    @classmethod
    def fit(
        cls, rows: Floats, columns: ColumnEncoder, settings: DetectorSettings, fit_kernel: FitKernel
    ) -> Self:
        """Learn from encoded rows in random order."""
        varying = np.flatnonzero(_changed(rows, rows[0]).any(axis=0))
        mean, scale, penalties = rows[0].copy(), np.ones(rows.shape[1]), np.ones(rows.shape[1])
        if not len(varying):
            return cls(Standardiser(mean, scale), penalties, None)
        values = rows.take(varying, axis=1)
        fences = _fences(values)
        fitted = Standardiser.fit(_calm(values, fences))
        mean[varying], scale[varying] = fitted.mean, fitted.scale
        standard = standardised(fitted, values)
        terms, scores = Terms.fit(standard, standardised(fitted, fences), settings, fit_kernel)
        penalties += np.quantile(scores, 1 - _change_rates(rows, columns)) - scores.min()
        penalties[varying] = 0
        return cls(Standardiser(mean, scale), penalties, terms)

    @cached_property
    def _varying(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.penalties == 0)

    def score(self, rows: Floats) -> Scored:
        """Score encoded rows, each by itself."""
        usual, blame = self.standardiser.mean, np.zeros(rows.shape)
        row, column = np.nonzero(_changed(rows, usual) & (self.penalties > 0))
        distances = np.abs(rows[row, column] / 2 - usual[column] / 2)
        blame[row, column] = self.penalties[column] + np.log1p(distances)
        changes = blame.sum(axis=1)
        if self.terms is None:
            return Scored(changes, np.zeros(len(rows)), blame)
        scored = self.terms.score(standardised(self.standardiser, rows).take(self._varying, axis=1))
        blame[:, self._varying] = scored.blame
        return Scored(scored.scores + changes, scored.kernel, blame)


def distinct_rows(rows: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return where each kind of row first occurs, and each row's kind."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return np.unique(whole_rows, return_index=True, return_inverse=True)[1:]


def _first_kinds(rows: Floats, most: int) -> tuple[NDArray[np.intp], Floats]:
    """Return the first `most` distinct rows, and their counts up to where another turns up."""
    first, kinds = distinct_rows(rows)
    chosen = np.sort(first)
    end = chosen[most] if len(chosen) > most else len(rows)
    return chosen[:most], np.bincount(kinds[:end])[kinds[chosen[:most]]].astype(np.float64)


def _fences(values: Floats) -> Floats:
    """Return each column's lower limit, median and upper limit, as (3, columns)."""
    low, median = np.quantile(values, [0.05, 0.5], axis=0, method="higher")
    high = np.quantile(values, 0.95, axis=0, method="lower")
    with np.errstate(over="ignore"):
        reach = np.where(_changed(high, low), _FENCE * (high - low), np.inf)
        return np.array([low - reach, median, high + reach])


def _calm(values: Floats, fences: Floats) -> Floats:
    """Put the median in place of wild cells, each of which would flatten its column's scale."""
    return np.where((values < fences[0]) | (values > fences[2]), fences[1], values)


def standardised(standardiser: Standardiser, rows: Floats) -> Floats:
    with np.errstate(over="ignore"):
        standard = standardiser.transform(rows)
    return standard.clip(-_FARTHEST, _FARTHEST, out=standard)


def _changed(values: Floats, usual: Floats) -> NDArray[np.bool_]:
    """Tell a change from the rounding of a number that was written out and read again."""
    margin = 1e-14 * np.abs(usual)
    return (values > usual + margin) | (values < usual - margin)


def _change_rates(rows: Floats, columns: ColumnEncoder) -> Floats:
    """Estimate how often a normal row is the first to differ in each encoded column.

    By Good and Turing, that is the share of training rows that alone differ: in the level of that
    category, or else in any column that is no category.
    """
    alone = np.minimum((rows != rows.min(axis=0)).sum(0), (rows != rows.max(axis=0)).sum(0)) == 1
    category = np.array([c.kind == "category" for c in columns.columns])[columns.sources]
    levels = np.array([c.seen_once for c in columns.columns])[columns.sources]
    return np.where(category, levels, min(alone[~category].sum() / len(rows), 1))
