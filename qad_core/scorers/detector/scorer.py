"""From a row's kernel values and columns to its score, and each column's part in that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.base.stored import stored
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.detector import sorted_columns
from qad_core.encoders.scaling import changed, varying_columns
from qad_core.numerics.distances import squared_distances
from qad_core.scorers.detector.checklist import Checklist
from qad_core.scorers.detector.history import HistoryTerm
from qad_core.scorers.detector.known import KnownAnomalies
from qad_core.scorers.detector.landmarks import Landmarks, Process
from qad_core.scorers.detector.rarity import Rarity
from qad_core.scorers.inputs import Features, FittedScorer, KernelValues, Near, Scored, Training

Part = Literal["detector", "kernel-only", "column-term"]

# Of the column term, beside 1 for the kernel term; by whether the rows are known to be normal.
_COLUMN_WEIGHT = {True: 0.15, False: 0.5}
_TAIL_WEIGHT = 6.0
_REFERENCE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Terms:
    """The kernel term and the column term, on the standardised columns that vary in training.

    Each is centred on its median over training rows, and scaled by its spread there.
    """

    landmarks: Landmarks
    rarity: Rarity
    centres: Floats
    slopes: Floats
    usual_rarity: Floats
    tail: float = 0.0
    """The weight of `Rarity.beyond_bulk`."""

    def __post_init__(self) -> None:
        width = self.landmarks.rows.shape[1]
        check_floats(self, centres=(2,), slopes=(2,), usual_rarity=(width,))
        check_floats(self.rarity, quantiles=(width, self.rarity.quantiles.shape[1]))

    @classmethod
    def fit(
        cls,
        training: Training,
        gram: Floats,
        near: Near | None,
        known_normal: bool,
        numbers: np.ndarray,
    ) -> tuple[Self, Floats, Floats]:
        """Learn from shuffled rows, and return a sample of them too, after its two centred terms.

        `numbers` marks the columns that the column term looks at.
        """
        standard, sample = training.standard, training.sightings[:_REFERENCE_ROWS]
        counts = np.bincount(training.sightings).astype(np.float64)
        landmarks = Landmarks(standard[training.landmarks], counts, known_normal)
        gram = _with_unit_diagonal(gram, gram.diagonal(), gram.diagonal())
        if (searched := training.searched) and near:
            seen = searched.sightings[: len(standard)]
            counts = np.bincount(seen, minlength=len(searched.standard)).clip(1) * 1.0
            rate = landmarks.rate_among(gram)
            landmarks = Landmarks(searched.standard, counts, known_normal, rate=rate)
            # The encoder's axes were fitted to the first rows, so the last are more like new ones.
            scaled = standard[-_REFERENCE_ROWS:]
            kernel = near(np.arange(len(standard))[-_REFERENCE_ROWS:])
        else:
            scaled, kernel = standard[: len(sample)], KernelValues(gram[sample], lambda: gram)
        process = landmarks.process(kernel.among_landmarks()) if known_normal else None
        unexplained, _ = landmarks.explain(kernel.block, process, kernel.places)
        rarity = Rarity.fit(standard, numbers)
        cells = rarity.of(scaled)
        values = np.array([unexplained, cells.sum(axis=1)])
        centres = np.median(values, axis=1)
        values -= centres[:, None]
        # A term that all training rows share, as on a regular grid, keeps a finite scale.
        spreads = np.maximum(np.abs(values).mean(axis=1), 0.01 * np.abs(centres) + 1e-12)
        slopes = (1, _COLUMN_WEIGHT[known_normal]) / spreads
        middle = sorted_columns(cells)[[(len(cells) - 1) // 2, len(cells) // 2]]
        terms = cls(landmarks, rarity, centres, slopes, middle.mean(axis=0))
        return terms, values, scaled

    def score(
        self, standard: Floats, gram: Floats, process: Process | None, places: Integers | None
    ) -> tuple[Floats, Floats]:
        """The kernel term is blamed on the columns in which a row differs from its neighbours."""
        if standard.shape[1] != len(self.usual_rarity):
            raise ValueError("its scorer does not match its encoder")
        unexplained, blends = self.landmarks.explain(gram, process, places)
        cells = self.rarity.of(standard)
        kernel = (unexplained - self.centres[0]) * self.slopes[0]
        scores = kernel + (cells.sum(axis=1) - self.centres[1]) * self.slopes[1]
        blame = np.square(standard - blends)
        blame *= (np.maximum(kernel, 0) / (blame.sum(axis=1) + 1e-100))[:, None]
        blame += self.slopes[1] * np.maximum(cells - self.usual_rarity, 0)
        if self.tail:
            beyond = self.tail * self.rarity.beyond_bulk(standard)
            scores += beyond.sum(axis=1)
            blame += beyond
        return scores, blame


@stored("detector")
@dataclass(frozen=True, eq=False)
class DetectorScorer(FittedScorer):
    """The terms, the checks of cells, and a penalty for a change in a constant column.

    A first empty cell and a date that is far off are such changes.
    """

    usual: Floats
    """Per encoded column; only that of a constant one counts."""
    penalties: Floats
    """Per encoded column, and 0 for those that vary."""
    varying: Integers
    terms: Terms | None
    """None if every column was constant."""
    checklist: Checklist | None = None
    history: HistoryTerm | None = None
    known: KnownAnomalies | None = None

    def __post_init__(self) -> None:
        width = len(self.penalties)
        check_floats(self, penalties=(width,), usual=(width,))

    @classmethod
    def fit(
        cls,
        training: Training,
        columns: ColumnEncoder,
        gram: Floats,
        known_normal: bool = True,
        part: Part = "detector",
        near: Near | None = None,
    ) -> Self:
        """`part` can leave out all but the kernel term, or only that, to show what each adds."""
        rows = training.encoded
        varying, terms, scores = varying_columns(rows), None, np.zeros(1)
        weights = part != "column-term", part != "kernel-only"
        if len(varying):
            numbers = ~columns.of_category[varying]
            terms, values, sample = Terms.fit(training, gram, near, known_normal, numbers)
            terms = replace(terms, slopes=terms.slopes * weights, tail=_TAIL_WEIGHT * weights[1])
            beyond = terms.rarity.beyond_bulk(sample)
            scores = terms.slopes @ values + terms.tail * beyond.sum(axis=1)
        if part == "kernel-only":
            return cls(rows[0].copy(), np.zeros(rows.shape[1]), varying, terms)
        rate = _change_rate(rows, ~columns.of_category)
        penalty = 1 + np.quantile(scores, 1 - rate) - scores.min()
        penalties = np.where(columns.of_category, 0, penalty)
        penalties[varying] = 0
        checklist = Checklist.fit(training, columns, scores)
        history = HistoryTerm.fit(rows, columns, scores)
        return cls(rows[0].copy(), penalties, varying, terms, checklist, history)

    def knowing(
        self,
        training: Training,
        anomalies: Features,
        gram: Floats,
        searched: Sequence[KernelValues] = (),
    ) -> Self:
        """Learn from labelled anomalies too. The Gram has their rows after the landmarks'.

        A search gives the values of those landmarks, and then the anomalies', in its place.
        """
        at, n = training.landmarks, len(training.landmarks)
        normal = Features(
            training.cells[at], training.encoded[at], training.standard[at], training.latents
        )
        scores: list[Floats] = []
        for rows, own in (normal, slice(n)), (anomalies, slice(n, None)):
            diagonals = gram.diagonal()[own], gram.diagonal()[:n]
            values = KernelValues(gram[own, :n], lambda: gram[:n, :n], *diagonals)
            values = searched[len(scores)] if searched else values
            scores.append(self.score(rows, values if gram.size else None).scores)
        known = KnownAnomalies.fit(normal.standard, anomalies.standard, np.hstack(scores))
        return replace(self, known=known)

    def score(self, rows: Features, kernel: KernelValues | None) -> Scored:
        """Score each row by itself."""
        encoded, blame = rows.encoded, np.zeros(rows.encoded.shape)
        cells = np.flatnonzero(changed(encoded, self.usual) & (self.penalties > 0))
        row, column = np.divmod(cells, encoded.shape[1])  # A 2-D `nonzero` is far slower.
        distances = np.abs(encoded[row, column] / 2 - self.usual[column] / 2)
        blame[row, column] = self.penalties[column] + np.log1p(distances)
        scores = blame.sum(axis=1)
        if self.terms is not None and kernel is not None:
            gram = _with_unit_diagonal(kernel.block, kernel.diagonal, kernel.landmarks_diagonal)
            process = self._process(self.terms.landmarks, kernel)
            found = self.terms.score(rows.standard, gram, process, kernel.places)
            of_terms, blame[:, self.varying] = found
            scores = of_terms + scores
        if self.checklist:
            scores = self.checklist.raised(rows.cells, scores, blame)
        if self.history:
            scores = self.history.raised(encoded, scores, blame)
        if self.known:
            scores, leaning = self.known.raised(rows.standard, scores)
            blame[:, self.varying] += leaning
        return Scored(scores, blame)

    def _process(self, landmarks: Landmarks, kernel: KernelValues) -> Process | None:
        """It is worked out on first use, since it is too large to store."""
        if kernel.places is not None:
            return landmarks.process(kernel.among_landmarks())
        if landmarks.known_normal and "_known_process" not in vars(self):
            gram, own = kernel.among_landmarks(), kernel.landmarks_diagonal
            vars(self)["_known_process"] = landmarks.process(_with_unit_diagonal(gram, own, own))
        return vars(self).get("_known_process")


def _with_unit_diagonal(gram: Floats, rows: Floats | float, columns: Floats | float) -> Floats:
    """Return 1 − ‖a − b‖²/2 in feature space, which is k itself unless noise lowers k(x, x)."""
    if max(np.abs(rows - 1.0).max(initial=0), np.abs(columns - 1.0).max()) < 1e-9:
        return gram
    return 1 - squared_distances(gram, rows, np.asarray(columns)) / 2


def _change_rate(rows: Floats, numbers: np.ndarray) -> float:
    """Estimate how often a normal row is the first to differ in some column.

    By Good and Turing, that is the share of training rows that alone differ in one.
    """
    alone = np.minimum((rows != rows.min(axis=0)).sum(0), (rows != rows.max(axis=0)).sum(0)) == 1
    return min(alone[numbers].sum() / len(rows), 1)
