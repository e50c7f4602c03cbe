"""From encoded rows to anomaly scores: a weighted sum of terms, and each column's part in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qad_core.detector.kernels import FitKernel
from qad_core.detector.landmarks import Landmarks
from qad_core.detector.rarity import Rarity
from qad_core.detector.settings import DetectorSettings
from qad_core.detector.shapes import check_floats
from qad_core.detector.space import Space
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.scaling import Standardiser
from qad_core.scorers.distances import Floats

# Of the variance, the remoteness and the rarity. Anomalies among the training rows explain each
# other, so rows that are only mostly normal rely on remoteness.
_WEIGHTS = {True: (1.0, 0.0, 0.5), False: (0.4, 1.0, 0.5)}
_REFERENCE_ROWS = 1000
_FARTHEST = 1e100  # in standard deviations, so that squares stay finite


class Scored(NamedTuple):
    scores: Floats
    kernel: Floats
    """The part of the scores that comes from kernel values alone."""
    blame: Floats
    """(n, encoded columns), each one's part in how far the score is above a typical one."""


@dataclass(frozen=True, eq=False)
class Terms:
    """The three terms, on the standardised columns that vary in training."""

    space: Space
    landmarks: Landmarks
    rows: Floats
    """(landmarks, columns), standardised."""
    rarity: Rarity

    def __post_init__(self) -> None:
        n, width = len(self.rows), self.space.n_columns
        check_floats(self, rows=(n, width))
        check_floats(self.landmarks, latents=(n, self.space.width))
        check_floats(self.rarity, quantiles=(width, self.rarity.quantiles.shape[1]))

    @classmethod
    def fit(cls, standard: Floats, settings: DetectorSettings, fit_kernel: FitKernel) -> Self:
        """Learn from shuffled rows."""
        first, kinds = distinct_rows(standard)
        # The rows before the first that there is no room for are a fair sample, repeats included.
        chosen = np.sort(first)[: settings.n_landmarks + 1]
        end = chosen[-1] if len(chosen) > settings.n_landmarks else len(standard)
        chosen = chosen[chosen < end]
        rows, counts = standard[chosen], np.bincount(kinds[:end])[kinds[chosen]]
        space = Space.fit(rows, settings.max_qubits)
        latents = space.transform(rows)
        landmarks = Landmarks(fit_kernel(latents, settings), latents, counts.astype(np.float64))
        return cls(space, landmarks, rows, Rarity.fit(standard))

    def of(self, standard: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the (3, n) terms; and per cell, its rarity and its offset from its neighbours."""
        fit = self.landmarks.explain(self.space.transform(standard))
        rarity = self.rarity.of(standard)
        offsets = standard - np.einsum("nk,nkd->nd", fit.weights, self.rows[fit.nearest])
        return np.array([fit.variance, fit.remoteness, rarity.sum(axis=1)]), rarity, offsets


@dataclass(frozen=True, eq=False)
class Scorer:
    """A typical training row scores 0, and one unit is about their spread."""

    standardiser: Standardiser
    penalties: Floats
    """Per encoded column: what a change costs if it was constant in training, and otherwise 0."""
    terms: Terms | None
    """None if every column was constant."""
    centres: Floats
    slopes: Floats
    usual_rarity: Floats

    def __post_init__(self) -> None:
        width, n_varying = len(self.penalties), self.terms.space.n_columns if self.terms else 0
        check_floats(self.standardiser, mean=(width,), scale=(width,))
        check_floats(self, penalties=(width,), centres=(3,), slopes=(3,), usual_rarity=(n_varying,))
        if len(self._varying) != n_varying:
            raise ValueError("its constant columns do not match its qubits")

    @classmethod
    def fit(
        cls, rows: Floats, columns: ColumnEncoder, settings: DetectorSettings, fit_kernel: FitKernel
    ) -> Self:
        """Learn from encoded rows in random order."""
        standardiser = Standardiser.fit(rows)
        varying = np.flatnonzero(_changed(rows, standardiser.mean).any(axis=0))
        penalties = np.ones(rows.shape[1])
        if not len(varying):
            return cls(standardiser, penalties, None, np.zeros(3), np.zeros(3), np.zeros(0))
        standard = _standard(standardiser, rows, varying)
        terms = Terms.fit(standard, settings, fit_kernel)
        values, rarity, _ = terms.of(standard[:_REFERENCE_ROWS])
        centres = np.median(values, axis=1)
        spreads = np.abs(values - centres[:, None]).mean(axis=1)
        # A term that all training rows share, as on a regular grid, keeps a finite scale.
        slopes = _WEIGHTS[settings.known_normal] / np.maximum(spreads, 0.01 * centres + 1e-12)
        scores = slopes @ (values - centres[:, None])
        penalties += np.quantile(scores, 1 - _change_rates(rows, columns)) - scores.min()
        penalties[varying] = 0
        return cls(standardiser, penalties, terms, centres, slopes, np.median(rarity, axis=0))

    @cached_property
    def _varying(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.penalties == 0)

    @cached_property
    def _constant(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.penalties)

    def score(self, rows: Floats) -> Scored:
        """Score encoded rows, each by itself."""
        blame, constant = np.zeros(rows.shape), self._constant
        values, usual = rows.take(constant, axis=1), self.standardiser.mean[constant]
        changes = np.log1p(np.abs(values / 2 - usual / 2)) + self.penalties[constant]
        blame[:, constant] = changes = changes * _changed(values, usual)
        scores, kernel = changes.sum(axis=1), np.zeros(len(rows))
        if self.terms:
            standard = _standard(self.standardiser, rows, self._varying)
            values, rarity, offsets = self.terms.of(standard)
            values = (values - self.centres[:, None]) * self.slopes[:, None]
            kernel = values[0] + values[1]
            scores += kernel + values[2]
            shares = np.square(offsets, out=offsets)
            shares *= (np.maximum(kernel, 0) / (shares.sum(axis=1) + 1e-100))[:, None]
            shares += self.slopes[2] * np.maximum(rarity - self.usual_rarity, 0)
            blame[:, self._varying] = shares
        return Scored(scores, kernel, blame)


def distinct_rows(rows: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return where each kind of row first occurs, and each row's kind."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return np.unique(whole_rows, return_index=True, return_inverse=True)[1:]


def _standard(standardiser: Standardiser, rows: Floats, varying: NDArray[np.intp]) -> Floats:
    with np.errstate(over="ignore"):
        standard = standardiser.transform(rows).take(varying, axis=1)
    return standard.clip(-_FARTHEST, _FARTHEST, out=standard)


def _changed(values: Floats, usual: Floats) -> NDArray[np.bool_]:
    """Tell a change from the rounding of a number that was written out and read again."""
    margin = 1e-12 * np.abs(usual)
    return (values > usual + margin) | (values < usual - margin)


def _change_rates(rows: Floats, columns: ColumnEncoder) -> Floats:
    """Estimate how often a normal row is the first to differ in each encoded column.

    By Good and Turing, that is the share of training rows that alone differ in a column of the
    same sort: in the levels of that category, or in any of the other columns.
    """
    alone = np.minimum((rows != rows.min(axis=0)).sum(0), (rows != rows.max(axis=0)).sum(0)) == 1
    rates = np.empty(rows.shape[1])
    others = np.ones(rows.shape[1], bool)
    for position, column in enumerate(columns.columns):
        if column.kind == "category":
            own = columns.sources == position
            others &= ~own
            rates[own] = alone[own].sum() / len(rows)
    rates[others] = alone[others].sum() / len(rows)
    return np.minimum(rates, 1)
