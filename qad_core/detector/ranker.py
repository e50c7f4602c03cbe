"""From a user's rows to scores and leading columns, block by block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.detector.kernels import FitKernel, fit_fidelity
from qad_core.detector.scorer import Scorer, distinct_rows
from qad_core.detector.settings import DetectorSettings
from qad_core.detector.shapes import check_floats
from qad_core.encoders.columns import ColumnEncoder, InputColumn
from qad_core.encoders.rows import take

LEADING = 3
FOLDS = 5
FEWEST_ROWS = 5

_LEAST_SHARE = 0.25  # of the first leading column's blame, for another to be named
_OFTEN_NEW = 0.02
_BLOCK_CELLS = 1 << 21
_FIT_CELLS, _FIT_ROWS = 1 << 24, 100_000


class Ranking(NamedTuple):
    scores: Floats
    kernel: Floats
    """What the scores would be without the classical terms."""
    leading: np.ndarray
    """(n, 3) positions in the encoder's `names`, and −1 where there is no more to name."""

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        return cls(np.empty(n_rows), np.empty(n_rows), np.empty((n_rows, LEADING), np.int32))

    def put(self, index: np.ndarray | slice, parts: "Ranking") -> None:
        for whole, part in zip(self, parts, strict=True):
            whole[index] = part


@dataclass(frozen=True, eq=False)
class Ranker:
    """Everything that is learned from the training rows, short of calibration."""

    columns: ColumnEncoder
    scorer: Scorer

    def __post_init__(self) -> None:
        check_floats(self.scorer, penalties=self.columns.sources.shape)

    @classmethod
    def fit(
        cls,
        rows: Any,
        index: np.ndarray,
        columns: ColumnEncoder,
        settings: DetectorSettings,
        fit_kernel: FitKernel = fit_fidelity,
    ) -> Self:
        """Learn from the rows at a shuffled `index`. Of `columns`, only the kinds are kept."""
        columns = _without_single_levels(columns.refit(take(rows, np.sort(index))), len(index))
        most = max(min(_FIT_CELLS // len(columns.sources), _FIT_ROWS), 2 * settings.n_landmarks)
        encoded = columns.transform(take(rows, index[:most]))
        return cls(columns, Scorer.fit(encoded, columns, settings, fit_kernel))

    def rank(self, rows: Any) -> Ranking:
        if len(rows) == 1:
            return self._rank(self.columns.transform(rows))
        ranking = Ranking.empty(len(rows))
        for block, encoded in encoded_blocks(rows, self.columns):
            first, kinds = distinct_rows(encoded)
            ranking.put(block, Ranking(*(part[kinds] for part in self._rank(encoded[first]))))
        return ranking

    def _rank(self, encoded: Floats) -> Ranking:
        scored = self.scorer.score(encoded)
        blame = np.add.reduceat(scored.blame, self._starts, axis=1)
        leading, everyone = np.empty((len(blame), LEADING), np.int32), np.arange(len(blame))
        least = _LEAST_SHARE * blame.max(axis=1)
        for place in range(LEADING):
            worst = blame.argmax(axis=1)
            leading[:, place] = np.where(blame[everyone, worst] > least, worst, -1)
            blame[everyone, worst] = 0
        return Ranking(scored.scores, scored.kernel, leading)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.columns.sources, prepend=-1))


def _without_single_levels(columns: ColumnEncoder, n_rows: int) -> ColumnEncoder:
    """Where new levels keep coming, count those seen once as unseen, and so learn how common."""

    def thinned(column: InputColumn) -> InputColumn:
        singles = round(column.seen_once * n_rows)
        if singles < max(_OFTEN_NEW * n_rows, 5):
            return column
        return replace(column, levels=column.levels[:-singles])

    return replace(columns, columns=tuple(map(thinned, columns.columns)))


def encoded_blocks(rows: Any, columns: ColumnEncoder) -> Iterator[tuple[slice, Floats]]:
    step = max(16, _BLOCK_CELLS // len(columns.sources))
    for top in range(0, len(rows), step):
        block = slice(top, top + step)
        yield block, columns.transform(take(rows, block), top)


def shuffled(n_rows: int, settings: DetectorSettings) -> np.ndarray:
    if n_rows < FEWEST_ROWS:
        raise QadError(
            f"A detector needs at least {FEWEST_ROWS} rows to learn from, and got {n_rows} "
            "sample(s)."
        )
    return np.random.default_rng(settings.random_state).permutation(n_rows)


def folds(order: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the shuffled rows to fit on, and the sorted rows that are held out of them."""
    for fold in range(FOLDS):
        held = slice(fold, None, FOLDS)
        yield np.delete(order, held), np.sort(order[held])


def rank_out_of_fold(rows: Any, columns: ColumnEncoder, settings: DetectorSettings) -> Ranking:
    """Score each row with a ranker that was fitted without it."""
    ranking = Ranking.empty(len(rows))
    for kept, held in folds(shuffled(len(rows), settings)):
        ranking.put(held, Ranker.fit(rows, kept, columns, settings).rank(take(rows, held)))
    return ranking


def leading_names(leading: np.ndarray, columns: ColumnEncoder) -> np.ndarray:
    return np.array([*columns.names, ""], dtype=object)[leading]
