"""The classical term, which looks at one column at a time. The twins get it too."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats, check_floats
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces

_QUANTILES = 1000
_FEW_VALUES = 16


@dataclass(frozen=True, eq=False)
class Rarity:
    """−ln of the share of training values near a value, plus its distance outside their range.

    A fidelity cannot fall below zero, so it is that distance which ranks far outliers. A wild
    training value does not hide them: deep in the gap that it leaves, the distance counts too.
    """

    quantiles: Floats
    """(columns, m), each line sorted, from the least training value to the greatest."""
    window: float = 0.35
    """On either side of a value, in standard deviations."""
    weights: Floats | None = None
    """0 for the columns that are not looked at."""

    def __post_init__(self) -> None:
        check_floats(self, quantiles=(len(self.quantiles), max(self.quantiles.shape[-1], 1)))

    @classmethod
    def fit(cls, standard: Floats, looked_at: np.ndarray) -> Self:
        ranks = np.linspace(0, len(standard) - 1, min(len(standard), _QUANTILES)).round()
        quantiles = np.ascontiguousarray(np.sort(standard.T)[:, ranks.astype(np.intp)])
        return cls(quantiles, weights=None if looked_at.all() else looked_at * 1.0)

    def of(self, standard: Floats) -> Floats:
        """Return one value per cell."""
        rarity = np.empty(standard.shape)

        def work(start: int, stop: int) -> None:
            cells = standard[:, start:stop].T.copy()
            rarity[:, start:stop] = _rarity(cells, self.quantiles[start:stop], self.window).T

        in_pieces(work, len(self.quantiles), 1e-7 + 2e-8 * len(standard), shortest=2e-3)
        return rarity if self.weights is None else rarity * self.weights

    def beyond_bulk(self, standard: Floats) -> Floats:
        """Return ln of a cell's distance outside its column's middle 98%, if above that width.

        Shares run out along a heavy tail. This goes on to rank it, even near a training value.
        """
        low, high, per_width = self._bulk
        outside = np.maximum(low - standard, standard - high) * per_width
        return np.log(outside, out=np.zeros(outside.shape), where=outside > 1)

    @cached_property
    def _bulk(self) -> tuple[Floats, Floats, Floats]:
        """Its ends, and 1 / its width. That is 0 for a few values, such as grades: no tail."""
        edge = self.quantiles.shape[1] // 100
        middle = self.quantiles[:, edge : self.quantiles.shape[1] - edge]
        low, high = middle[:, 0], middle[:, -1]
        has_tail = np.count_nonzero(np.diff(middle) > 1e-9, axis=1) >= _FEW_VALUES
        looked_at = has_tail if self.weights is None else has_tail * self.weights
        return low, high, looked_at / np.maximum(high - low, 1e-9)


@njit(nogil=True)
def _rarity(standard: Floats, quantiles: Floats, window: float) -> Floats:
    """Both the cells and the result are (columns, rows)."""
    size = quantiles.shape[1]
    surprise = -np.log((np.arange(size + 1) + 0.5) / size)
    out = np.empty(standard.shape)
    starts, stops = np.empty(standard.shape[1], np.uint64), np.empty(standard.shape[1], np.uint64)
    for column in range(len(quantiles)):
        line, values = quantiles[column], standard[column]
        _below(line, values, -window, starts)
        _below(line, values, window, stops)
        for row in range(len(values)):
            value, start, stop = values[row], np.int64(starts[row]), np.int64(stops[row])
            rarity = surprise[max(stop - start, 0)] + max(line[0] - value, value - line[-1], 0.0)
            if 0 < start == stop < size:
                below, above = line[start - 1], line[stop]
                # Gaps widen along a heavy tail, so one is deep only beyond its inner edge's size.
                depth = min(value - below, above - value) - min(abs(below), abs(above))
                rarity += max(depth, 0.0)
            out[column, row] = rarity
    return out


@njit(nogil=True)
def _below(line: Floats, values: Floats, shift: float, out: np.ndarray) -> None:
    """`searchsorted` for all values in step, so that no comparison waits for the one before."""
    out[:] = 0
    length = len(line)
    while length:
        half = max(length // 2, 1)
        probed, step = line[half - 1 :], np.uint64(half)
        for i in range(len(values)):
            out[i] += step * np.uint64(probed[out[i]] < values[i] + shift)
        length -= half
