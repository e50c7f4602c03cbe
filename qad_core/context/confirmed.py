"""Rows that alerted, and that a person then found normal."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.context.histories import hashed
from qad_core.data.typed import TypedRows

Rank = Callable[[TypedRows], tuple[Floats, Integers]]
"""Gives rows' scores, and (n, 3) positions of their leading columns, or −1."""

_NEAR = 0.15  # of a confirmed number's distance from the median, plus the column's spread
_PAIRS = 1 << 20
_EMPTY = -1e200


@dataclass(frozen=True, eq=False)
class Confirmed:
    """A row that stands out as one of these did, with about the same cells in its leading columns,
    is lowered by as much as that one was above an ordinary score.

    Both are also scored with usual cells in those columns, so that they cannot hide another fault.
    Confirmed rows are kept apart from the training rows, where they would raise the threshold.
    """

    leading: Integers
    cells: Floats
    """(n, columns), as `comparable` gives them."""
    reach: Floats
    """(n, columns), how far another row's cell may be."""
    excess: Floats
    """(n, 2) above `ordinary`: as they are, and with usual cells in their leading columns."""
    ordinary: float
    usual: tuple[float | str, ...]
    """Per column, the median or the commonest level."""
    inputs: tuple[str, ...]
    """Per column, the input column that it is a part of. Those of one are made usual together."""

    def __post_init__(self) -> None:
        n = len(self.leading)
        check_floats(self, cells=(n, len(self.usual)), reach=self.cells.shape, excess=(n, 2))

    @classmethod
    def fit(
        cls,
        rows: TypedRows,
        rank: Rank,
        training: TypedRows,
        ordinary: float,
        inputs: tuple[str, ...],
    ) -> Self:
        scores, leading = rank(rows)
        high = scores > ordinary
        rows, scores, leading = rows[high], scores[high], leading[high].astype(np.int64)
        cells, kinds = comparable(rows), np.array(list(rows.kinds.values()))
        low, median, top = np.quantile(comparable(training), [0.25, 0.5, 0.75], 0, method="nearest")
        # In a column that is often empty, there is only the number's own size to go by.
        reach = _NEAR * np.where(low == _EMPTY, np.abs(cells), np.abs(cells - median) + (top - low))
        reach[:, kinds == "category"], reach[:, kinds == "date"] = 0, 1e300
        reach[cells == _EMPTY] = 0
        usual = tuple(map(_usual, training.values.T, map(training.categories.get, training.kinds)))
        excess = np.c_[scores, rank(_with_usual_cells(rows, leading, usual, inputs))[0]] - ordinary
        return cls(leading, cells, reach, excess.clip(0), ordinary, usual, inputs)

    def lowered(self, rows: TypedRows, scores: Floats, leading: Integers, rank: Rank) -> Floats:
        scores, high = scores.copy(), np.flatnonzero(scores > self.ordinary)
        step = max(_PAIRS // max(len(self.cells), 1), 1)
        for top in range(0, len(high) * bool(len(self.cells)), step):
            part = high[top : top + step]
            like = self._most_alike(comparable(rows[part]), leading[part])
            part, like = part[like >= 0], like[like >= 0]
            rest = rank(_with_usual_cells(rows[part], self.leading[like], self.usual, self.inputs))[
                0
            ]
            left = (np.c_[scores[part], rest] - self.excess[like]).max(axis=1)
            scores[part] = np.clip(left, self.ordinary, scores[part])
        return scores

    def _most_alike(self, cells: Floats, leading: Integers) -> Integers:
        """Return each row's confirmed row, or −1."""
        alike = (self.leading == leading[:, :1, None]).any(axis=2)
        for columns in leading.T:
            gaps = cells[np.arange(len(cells)), columns, None] - self.cells.T[columns]
            alike &= (np.abs(gaps) <= self.reach.T[columns]) | (columns[:, None] < 0)
        equal = sum(own[:, None] == other for own, other in zip(cells.T, self.cells.T, strict=True))
        return np.where(alike.any(axis=1), (alike * (1 + equal)).argmax(axis=1), -1)


def comparable(rows: TypedRows) -> Floats:
    """Return finite cells that mean the same in any batch: a category's is a hash of its text."""
    cells = np.nan_to_num(np.clip(rows.values, -1e100, 1e100), nan=_EMPTY)
    for column, name in zip(cells.T, rows.kinds, strict=True):
        if name in rows.categories:
            column[:] = hashed(rows.categories[name])[column.astype(np.intp)] >> 11
    return cells


def _usual(values: Floats, texts: tuple[str, ...] | None) -> float | str:
    if texts:
        return texts[np.bincount(values.astype(np.intp)).argmax()]
    filled = values[~np.isnan(values)]
    return float(np.quantile(filled, 0.5, method="lower")) if len(filled) else 0.0


def _with_usual_cells(
    rows: TypedRows, columns: Integers, usual: tuple[float | str, ...], inputs: tuple[str, ...]
) -> TypedRows:
    values, categories = rows.values.copy(), dict(rows.categories)
    leading = np.array([*inputs, ""])[columns]
    for i, (name, cell) in enumerate(zip(rows.kinds, usual, strict=True)):
        if isinstance(cell, str):
            categories[name], cell = (*categories[name], cell), len(categories[name])
        values[(leading == inputs[i]).any(axis=1), i] = cell
    return replace(rows, values=values, categories=categories)
