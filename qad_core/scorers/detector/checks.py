"""Checks of single cells: is a level rare, and does a cell fit the one in another column?

A check gives each row a surprise: −ln of the chance that a normal row is at least as odd. It is
fitted by counting, which also gives each training row's surprise with that row left out. A level
or a pair that only one training row had counts as new, so that row's score calibrates new ones.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.base.stored import stored

_CONCENTRATIONS = np.geomspace(1e-3, 1e2, 11)
# Where levels are few and hardly ever new, a new one says more than its chance alone.
_SETTLED, _NEW_AMONG_FEW = 0.05, 4.0  # share of new levels × levels; surprise
_TAIL_DEGREES = 4  # of the Student's t that a number is taken to follow within a level


@dataclass(frozen=True, eq=False)
class Check(ABC):
    column: int
    given: int | None
    """The column that says what to expect in `column`."""

    @abstractmethod
    def surprise(self, cells: Floats) -> Floats:
        """Take (rows, columns) cells."""


class FittedCheck(NamedTuple):
    check: Check
    surprises: Floats
    """Of the training rows, each left out."""


@stored("level-check")
@dataclass(frozen=True, eq=False)
class LevelCheck(Check):
    """A level far rarer than a typical row's, in a column where few rows have such levels."""

    surprises: Floats
    """By level, and last for an unseen one."""

    def __post_init__(self) -> None:
        check_floats(self, surprises=(len(self.surprises),))

    @classmethod
    def fit(cls, column: int, levels: Integers, n_levels: int) -> FittedCheck:
        counts = np.bincount(levels, minlength=n_levels + 1)
        others = counts[levels] - 1
        own = -np.log((np.arange(len(levels) + 1) + 0.5) / len(levels))
        as_rare = (np.bincount(others, minlength=len(own)).cumsum() + 0.5) / (len(levels) + 0.5)
        by_count = np.minimum(own - own[others].mean(), -1.5 * np.log(as_rare)).clip(0)
        if as_rare[0] * np.count_nonzero(counts > 1) < _SETTLED:
            by_count[0] += _NEW_AMONG_FEW
        return FittedCheck(cls(column, None, by_count[(counts - 1).clip(0)]), by_count[others])

    def surprise(self, cells: Floats) -> Floats:
        return self.surprises[cells[:, self.column].astype(np.intp)]


@stored("pair-check")
@dataclass(frozen=True, eq=False)
class PairCheck(Check):
    """A level that hardly ever comes with the row's level of `given`, as a zone's borough."""

    pairs: Integers
    """Those that were seen, sorted, as level of `given` × `stride` + level."""
    stride: int
    of_pairs: Floats
    of_new_pairs: Floats
    """By level of `given`."""

    def __post_init__(self) -> None:
        check_floats(self, of_pairs=(len(self.pairs),), of_new_pairs=(len(self.of_new_pairs),))

    @staticmethod
    def gain(levels: Integers, groups: Integers, stride: int) -> tuple[float, float]:
        """Return the share of the levels' entropy that the groups explain, and the concentration.

        That is how hard each group's shares are drawn towards the column's own, as in a Dirichlet
        process.
        """
        pairs, counts = np.unique(groups * stride + levels, return_counts=True)
        peers = np.bincount(groups)[pairs // stride] - 1
        overall = (np.bincount(levels)[pairs % stride] - 0.5) / len(levels)
        pull, shares = _CONCENTRATIONS[:, None], counts / len(levels)
        gains = (np.log(((counts - 1) / overall + pull) / (peers + pull)) * shares).sum(axis=1)
        entropy = -(np.log(overall) * shares).sum()
        return gains.max() / max(entropy, 1e-9), _CONCENTRATIONS[gains.argmax()]

    @classmethod
    def fit(
        cls, column: int, given: int, levels: Integers, groups: Integers, sizes: tuple[int, int]
    ) -> FittedCheck:
        stride, n_groups = sizes[0] + 1, sizes[1] + 1
        pairs, which, counts = np.unique(groups * stride + levels, False, True, True)
        group_sizes = np.bincount(groups, minlength=n_groups)
        _, best = cls.gain(levels, groups, stride)
        # The rows of a pair's group whose own pairs are no more common, by a sorted running sum.
        keys = np.sort(groups * (len(levels) + 1) + counts[which])
        starts = pairs // stride * (len(levels) + 1)
        as_rare = keys.searchsorted(starts + counts, "right") - keys.searchsorted(starts)
        # Some groups take new levels all the time. One or two may be anomalies themselves.
        new = (np.bincount(pairs[counts == 1] // stride, minlength=n_groups) - 2).clip(0)
        as_rare = np.where(counts > 1, as_rare - 1, new[pairs // stride])
        of_pairs = np.log((group_sizes[pairs // stride] - 1 + best) / (as_rare + best))
        of_new_pairs = np.log((group_sizes + best) / (new + best))
        check = cls(column, given, pairs, stride, of_pairs, of_new_pairs)
        return FittedCheck(check, of_pairs[which])

    def surprise(self, cells: Floats) -> Floats:
        levels, groups = (
            cells[:, self.column].astype(np.int64),
            cells[:, self.given].astype(np.int64),
        )
        wanted = groups * self.stride + levels
        place = np.minimum(self.pairs.searchsorted(wanted), len(self.pairs) - 1)
        return np.where(
            self.pairs[place] == wanted, self.of_pairs[place], self.of_new_pairs[groups]
        )


@stored("number-check")
@dataclass(frozen=True, eq=False)
class NumberCheck(Check):
    """A number far from those of the row's group, as a product's price or a distance's fare."""

    knee: float
    """Above this size, numbers are compared by their ratio."""
    means: Floats
    spreads: Floats
    """By group."""
    tail: "Tail"
    edges: Floats | None
    """They cut a number `given` into groups. A category's groups are its levels."""

    def __post_init__(self) -> None:
        check_floats(self, means=(len(self.means),), spreads=(len(self.means),))

    @staticmethod
    def gain(numbers: "Numbers", by: Floats, n_levels: int | None) -> float:
        """Return the share of the variance that the other rows of a row's group explain."""
        values = numbers.values
        groups = _groups(by, _edges(by) if n_levels is None else None)[numbers.filled]
        peers = np.bincount(groups)[groups] - 1
        others = (np.bincount(groups, values)[groups] - values) / np.maximum(peers, 1)
        left = values - np.where(peers > 0, others, values.mean())
        return 1 - np.square(left).mean() / values.var()

    @classmethod
    def fit(
        cls, column: int, given: int, numbers: "Numbers", by: Floats, n_levels: int | None
    ) -> FittedCheck:
        """Each group counts as having one more row, whose deviation is that of all groups."""
        edges = _edges(by) if n_levels is None else None
        n_groups = n_levels or 0 if edges is None else len(edges) + 1
        values, groups = numbers.values, _groups(by, edges)[numbers.filled]
        sizes = np.bincount(groups, minlength=n_groups + 1)
        means = np.bincount(groups, values, n_groups + 1) / np.maximum(sizes, 1)
        offsets = values - means[groups]
        squares = np.bincount(groups, offsets**2, n_groups + 1).astype(np.float64)
        pooled = squares.sum() / max(len(values) - np.count_nonzero(sizes), 1) + 1e-4 * values.var()
        spreads = _spread(squares, sizes, pooled)
        peers = sizes[groups] - 1
        apart = offsets * (peers + 1) / np.maximum(peers, 1)
        own = _spread(np.maximum(squares[groups] - offsets * apart, 0), peers, pooled)
        distances = np.abs(apart / own)
        tail, left_out = Tail.fit(distances), np.zeros(len(numbers.filled))
        left_out[numbers.filled] = _number_surprise(distances, tail)
        check = cls(column, given, numbers.knee, means, spreads, tail, edges)
        return FittedCheck(check, left_out)

    def surprise(self, cells: Floats) -> Floats:
        groups = _groups(cells[:, self.given], self.edges)
        offsets = _on_log_scale(cells[:, self.column], self.knee) - self.means[groups]
        return _number_surprise(np.nan_to_num(np.abs(offsets / self.spreads[groups])), self.tail)


class Numbers(NamedTuple):
    """A training column's filled cells, on the scale of a `NumberCheck`."""

    filled: np.ndarray
    knee: float
    values: Floats

    @classmethod
    def of(cls, cells: Floats) -> "Numbers":
        filled = ~np.isnan(cells)
        sizes = np.abs(cells[filled & (cells != 0)])
        knee = float(np.quantile(sizes, 0.1)) if len(sizes) else 1.0
        return cls(filled, knee, _on_log_scale(cells[filled], knee))


@dataclass(frozen=True, eq=False)
class Tail:
    """Some high quantiles of a value among the training rows, with −ln of the share above each."""

    values: Floats
    surprises: Floats

    def __post_init__(self) -> None:
        check_floats(self, values=(len(self.values),), surprises=(len(self.values),))

    @classmethod
    def fit(cls, values: Floats) -> Self:
        shares = np.geomspace(1, 1 / len(values), 16)
        return cls(np.quantile(values, 1 - shares, method="higher"), -np.log(shares))

    def surprise_of(self, values: Floats) -> Floats:
        """Beyond the training rows, the share is taken to fall with the square of the value."""
        place = self.values.searchsorted(values).clip(1, len(self.values) - 1)
        low, high = self.values[place - 1], self.values[place]
        way = ((values - low) / np.maximum(high - low, 1e-12)).clip(0, 1)
        between = self.surprises[place - 1] + way * (
            self.surprises[place] - self.surprises[place - 1]
        )
        return between + 2 * np.log(np.maximum(values / max(self.values[-1], 1e-12), 1))


def _on_log_scale(cells: Floats, knee: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.arcsinh((cells / knee).clip(-1e300, 1e300))


def _spread(squares: Floats, sizes: Integers, pooled: float) -> Floats:
    """Of a new row about its group's mean. A group without rows expects nothing."""
    n = np.maximum(sizes, 1)
    return np.where(sizes > 0, np.sqrt((squares + pooled) / n * (1 + 1 / n)), 1e100)


def _edges(cells: Floats) -> Floats:
    filled = cells[~np.isnan(cells)]
    shares = np.linspace(0, 1, int(np.sqrt(len(filled))) + 1)[1:-1]
    return np.unique(np.quantile(filled, shares, method="lower")) if len(filled) else filled


def _groups(cells: Floats, edges: Floats | None) -> Integers:
    """Empty cells are the last group."""
    if edges is None:
        return cells.astype(np.int64)
    return np.where(np.isnan(cells), len(edges) + 1, edges.searchsorted(cells))


def _number_surprise(distances: Floats, tail: Tail) -> Floats:
    """A distance has to be both large, and rare among the training rows."""
    by_size = _TAIL_DEGREES / 2 * np.log1p(np.square(distances) / 2.5)
    return np.minimum(by_size, tail.surprise_of(distances))
