"""Training rows that are like a row in all but the cell that is in question."""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.encoders.columns import ColumnEncoder

_SEARCHED, _PEERS, _FEWEST_IN_GROUP = 2000, 15, 3
_RELATED, _LEAST_SHARE = 4, 0.15  # columns, and the share of variance that each must explain
_EXTREME = 0.005  # of the training values lie beyond a cell that is itself in doubt
_AT_ONCE = 64


class SimilarRows:
    def __init__(self, cells: Floats, columns: ColumnEncoder) -> None:
        self._cells = cells
        self._is_category = np.array([column.kind == "category" for column in columns.columns])
        self._is_number = ~self._is_category & [not column.is_time for column in columns.columns]
        self.sorted, self._group = cache(self._sorted), lru_cache(4096)(self._group_of)
        self._related, self._searched = cache(self._related_to), cache(self._searched_ranks)

    def values(
        self, column: int, rows: Floats, leading: np.ndarray
    ) -> Iterator[tuple[Floats, int | None]]:
        """Yield each row's peers' sorted values in a column, and the category that they share.

        If a category is among the row's leading columns, or says most about this number, the peers
        are the rows with its level. Otherwise they are the nearest in the columns that go with
        this one, if there are any.
        """
        closest = [i for i, _ in self._related(column)[:1] if self._is_number[column]]
        for top in range(0, len(rows), _AT_ONCE):
            some, named = rows[top : top + _AT_ONCE], leading[top : top + _AT_ONCE]
            nearest = self._nearest(column, some, named)
            for row, others, peers in zip(some, named.tolist(), nearest, strict=True):
                others += closest
                groupings = (i for i in others if i not in (-1, column) and self._is_category[i])
                groups = ((self._group(column, i, row[i]), i) for i in groupings)
                yield next((g for g in groups if len(g[0]) >= _FEWEST_IN_GROUP), (peers, None))

    def _nearest(self, column: int, rows: Floats, leading: np.ndarray) -> list[Floats]:
        known = self._cells[:_SEARCHED, column]
        distances = np.zeros((len(rows), len(known)), np.float32)
        informed = np.zeros(len(rows), bool)
        for other, weight in self._related(column):
            own = self._ranks(other, rows[:, other])
            gaps = np.abs(own[:, None] - self._searched(other))
            if self._is_category[other]:
                usable = (gaps == 0).sum(axis=1) >= _PEERS / 2
                gaps = np.minimum(gaps, 1 / 3)  # as far as two random numbers' ranks
            else:
                usable = (np.abs(own - 0.5) < 0.5 - _EXTREME) | (leading != other).all(axis=1)
            distances += gaps * (weight * usable).astype(np.float32)[:, None]
            informed |= usable
        if not informed.any():
            return [known[:0]] * len(rows)
        distances[:, np.isnan(known)] = np.inf
        k = min(_PEERS, max(len(known) // 4, 1))
        peers = np.sort(known[np.argpartition(distances, k - 1, axis=1)[:, :k]], axis=1)
        return [own[~np.isnan(own) & sure] for own, sure in zip(peers, informed, strict=True)]

    def _related_to(self, column: int) -> list[tuple[int, float]]:
        """Return the columns that explain most of this one, with their weights in a distance."""
        target = self._searched(column).astype(np.float64)
        if self._is_category[column]:
            target = 1.0 * (target == 0)  # Whether it has its commonest level.
        target -= target.mean()
        shares = {}
        for other in np.flatnonzero(self._is_category | self._is_number).tolist():
            if other != column and target.any():
                shares[other] = self._explained(target, other)
        best = sorted(shares, key=lambda other: -shares[other])[:_RELATED]
        return [(i, shares[i] / (1.02 - shares[i])) for i in best if shares[i] > _LEAST_SHARE]

    def _explained(self, target: Floats, other: int) -> float:
        values = self._searched(other)
        if self._is_number[other]:
            centred = values - values.mean()
            return float((centred @ target) ** 2 / (centred @ centred + 1e-9) / (target @ target))
        levels = values.astype(np.intp)
        others = np.bincount(levels, target)[levels] - target
        left = target - others / np.maximum(np.bincount(levels)[levels] - 1, 1)
        return float(1 - left @ left / (target @ target))

    def _ranks(self, column: int, cells: Floats) -> np.ndarray:
        """Return a level's place, or the share of training values below a number."""
        if self._is_category[column]:
            return cells.astype(np.float32)
        known = self.sorted(column)
        below = (known.searchsorted(cells) + known.searchsorted(cells, "right")) / 2
        return np.where(np.isnan(cells), 0.5, below / max(len(known), 1)).astype(np.float32)

    def _searched_ranks(self, column: int) -> np.ndarray:
        return self._ranks(column, self._cells[:_SEARCHED, column])

    def _sorted(self, column: int) -> Floats:
        return _filled_in_order(self._cells[:, column])

    def _group_of(self, column: int, given: int, level: float) -> Floats:
        return _filled_in_order(self._cells[self._cells[:, given] == level, column])


def _filled_in_order(cells: Floats) -> Floats:
    return np.sort(cells[~np.isnan(cells)])
