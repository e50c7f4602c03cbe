"""A reference that scored rows join, so that a lasting change alerts once.

A row is as unusual as its distance to the nearest earlier row, beside the largest such distance of
late. The kernel gives one distance, √(1 − k), and each encoded column gives another.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.numerics.compiling import njit

Between = Callable[[Floats, Floats], Floats]
"""Gives the kernel values between two sets of latent rows."""

_TRAINING_ROWS = 2000
_BLOCK = 512
_SAME = 1e-12  # 1 − k of two rows that differ by rounding only
_FLOOR = 0.12  # of a column's range in training; a step far below that is never news
_KERNEL_FLOOR = 0.2
ECHO_WINDOWS = 4


class Remembered(NamedTuple):
    """Rows, oldest first."""

    cells: Floats
    latents: Floats
    distances: Floats
    """To the nearest row before: in each encoded column, and last by the kernel."""
    peaks: Floats
    """(n, 2): the score before an echo was lowered, and the input column that led it."""


class Roles(NamedTuple):
    """Per encoded column, as `Memory` describes them."""

    weights: Floats
    sources: Integers
    groups: Integers
    windowed: np.ndarray


class Recalled(NamedTuple):
    scores: Floats
    blame: Floats
    """(n, encoded columns)"""


@dataclass(frozen=True, eq=False)
class Memory:
    """Training rows stay in the reference. Of the scored rows, the latest `size` do."""

    cells: Floats
    latents: Floats
    times: Floats
    """A training row that is scored again is not held against itself."""
    records: Floats
    """The largest distances among the training rows."""
    floors: Floats
    weights: Floats
    sources: Integers
    """The input column of each encoded one."""
    groups: Integers
    """Rising. A row's score is that of its highest group, which sums its encoded columns."""
    gap: int
    """Rows this close share their windows, so they do not explain each other."""
    gaps: Integers
    """Per encoded column: a row's own value shares nothing with the row before."""
    calm: float
    """What an echo is lowered to: the training rows' 90th percentile."""
    size: int = 4000
    cap: float = 10.0
    """A distance raises the record at most this many times, or one glitch would hide all else."""
    power: float = 0.4
    """Below 1, it lets several modest distances outweigh a single larger one."""
    kernel_weight: float = 0.25
    echo: int = 0
    """A row is an echo if one this close before it scored as high for the same column."""

    def __post_init__(self) -> None:
        (n, width), more = self.cells.shape, (self.cells.shape[1] + 1,)
        check_floats(self, cells=(n, width), latents=(n, self.latents.shape[1]), weights=(width,))
        check_floats(self, records=more, floors=more, times=(n,))
        for name in "sources", "groups", "gaps":
            if (getattr(self, name).shape, getattr(self, name).dtype) != ((width,), np.int64):
                raise ValueError(f"its {name} do not match its columns")
        if min(n, self.gap, self.gaps.min(), self.size) < 1:
            raise ValueError("its memory is empty")

    @classmethod
    def fit(
        cls,
        cells: Floats,
        latents: Floats,
        times: Floats,
        between: Between | None,
        roles: Roles,
        window: int,
    ) -> tuple[Self, Recalled]:
        """Learn from rows in order of time, and score each against the others."""
        kept = np.unique(np.linspace(0, len(cells) - 1, _TRAINING_ROWS).astype(np.int64))
        gap = max(window, 1)
        gaps = np.where(roles.windowed, gap, 1)
        distances = np.zeros((len(cells), cells.shape[1] + 1))
        _nearest_apart(np.ascontiguousarray(cells.T), kept, gaps, distances)
        for top in range(0, len(cells) * bool(between), _BLOCK):
            assert between
            block = between(latents[top : top + _BLOCK], latents[kept])
            block[np.abs(np.arange(top, top + len(block))[:, None] - kept) < gap] = 0
            distances[top : top + _BLOCK, -1] = _distance(block.max(axis=1))
        low, high = np.quantile(cells, [0.002, 0.998], axis=0, method="nearest")
        ranges = np.where(high > low, high - low, np.ptp(cells, axis=0))
        floors = np.r_[
            _FLOOR * np.where(ranges > 0, ranges, 1e-3 * np.abs(high) + 1e-9), _KERNEL_FLOOR
        ]
        records = np.minimum(distances.max(axis=0), np.r_[floors[:-1] / _FLOOR, 1])
        facts = records, floors, roles.weights, roles.sources, roles.groups, gap, gaps, 0.0
        memory = cls(cells[kept], latents[kept], times[kept], *facts, echo=ECHO_WINDOWS * window)
        scores, blame, _ = memory._scores(distances / (records + floors))
        memory = replace(memory, calm=float(np.quantile(scores, 0.9)))
        return memory, Recalled(scores, blame)

    def nothing(self) -> Remembered:
        return Remembered(
            self.cells[:0], self.latents[:0], np.zeros((0, len(self.floors))), np.zeros((0, 2))
        )

    def check(self, recent: Remembered) -> None:
        for rows, none in zip(recent, self.nothing(), strict=True):
            if (rows.shape, rows.dtype) != ((len(recent.cells), none.shape[1]), np.float64):
                raise ValueError("its recent rows do not match its columns")

    def score(
        self,
        cells: Floats,
        latents: Floats,
        times: Floats,
        between: Between | None,
        recent: Remembered,
    ) -> tuple[Recalled, Remembered]:
        """Score rows in order, each against those before it, in whatever batches they come."""
        found = Recalled(np.empty(len(cells)), np.empty(cells.shape))
        for top in range(0, len(cells), _BLOCK):
            block = slice(top, top + _BLOCK)
            parts, recent = self._block(cells[block], latents[block], times[block], between, recent)
            for whole, part in zip(found, parts, strict=True):
                whole[block] = part
        return found, recent

    def _block(
        self,
        cells: Floats,
        latents: Floats,
        times: Floats,
        between: Between | None,
        recent: Remembered,
    ) -> tuple[Recalled, Remembered]:
        first, n = len(recent.cells), len(cells)
        new = cells, latents, np.zeros((n, len(self.floors))), np.zeros((n, 2))
        rows = Remembered(*(np.concatenate(pair) for pair in zip(recent, new, strict=True)))
        distances = np.zeros((n, len(self.floors)))
        columns = np.ascontiguousarray(self.cells.T), np.ascontiguousarray(rows.cells.T)
        own = np.c_[self.times.searchsorted(times), self.times.searchsorted(times, "right")]
        own[:, 1] = np.minimum(own[:, 1], own[:, 0] + 2)  # Many rows may share a time.
        own[times > self.times[-1]] += self.gap
        _nearest_before(*columns, own, first, self.gaps, self.size, distances)
        if between:
            block = between(latents, np.concatenate([self.latents, rows.latents]))
            nearest = _largest_before(block, len(self.latents), own, first, self.gap, self.size)
            distances[:, -1] = _distance(nearest)
        kept = np.ascontiguousarray(rows.distances.T)
        limits = self.records, self.floors, np.r_[self.gaps, self.gap], self.size, self.cap
        scores, blame, leaders = self._scores(_beside_records(distances, kept, first, *limits))
        rows.distances[first:], rows.peaks[first:] = kept.T[first:], np.c_[scores, leaders]
        scores = np.where(
            _echoes(rows.peaks, first, self.echo), np.minimum(scores, self.calm), scores
        )
        latest = Remembered(*(part[-self.size :] for part in rows))
        return Recalled(scores, blame), latest

    def _scores(self, ratios: Floats) -> tuple[Floats, Floats, Integers]:
        blame = ratios[:, :-1] ** self.power * self.weights
        starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        sums = np.add.reduceat(blame, starts, axis=1)
        scores = sums.max(axis=1) + self.kernel_weight * ratios[:, -1] ** self.power
        return scores, ratios[:, :-1] * self.weights, self.sources[starts][sums.argmax(axis=1)]


def _distance(kernel: Floats) -> Floats:
    return np.sqrt(np.where(1 - kernel > _SAME, 1 - kernel, 0.0))


@njit(nogil=True)
def _least_gap(values: Floats, value: float) -> float:
    """Floats that are not negative sort as their bits do, and a minimum of those is vectorised."""
    least = np.float64(1e300).view(np.int64)
    for i in range(len(values)):
        least = min(least, np.float64(abs(values[i] - value)).view(np.int64))
    return np.int64(least).view(np.float64)


@njit(nogil=True)
def _largest(values: Floats) -> float:
    most, bits = 0, values.view(np.int64)
    for i in range(len(bits)):
        most = max(most, bits[i])
    return np.int64(most).view(np.float64)


@njit(nogil=True)
def _nearest_apart(columns: Floats, kept: Integers, gaps: Integers, out: Floats) -> None:
    for column in range(len(columns)):
        others, gap = columns[column][kept], gaps[column]
        for row in range(columns.shape[1]):
            value = columns[column, row]
            before, after = np.searchsorted(kept, row - gap + 1), np.searchsorted(kept, row + gap)
            out[row, column] = min(
                _least_gap(others[:before], value), _least_gap(others[after:], value)
            )


@njit(nogil=True)
def _nearest_before(
    training: Floats,
    columns: Floats,
    own: Integers,
    first: int,
    gaps: Integers,
    size: int,
    out: Floats,
) -> None:
    for column in range(len(columns)):
        for row in range(first, columns.shape[1]):
            value = columns[column, row]
            before = columns[column, max(row - size, 0) : max(row - gaps[column] + 1, 0)]
            start, stop = (
                own[row - first, 0] - gaps[column] + 1,
                own[row - first, 1] + gaps[column] - 1,
            )
            earlier, later = training[column, : max(start, 0)], training[column, stop:]
            out[row - first, column] = min(
                _least_gap(earlier, value), _least_gap(later, value), _least_gap(before, value)
            )


@njit(nogil=True)
def _largest_before(
    block: Floats, fixed: int, own: Integers, first: int, gap: int, size: int
) -> Floats:
    out = np.empty(len(block))
    for i in range(len(block)):
        start, stop = fixed + max(first + i - size, 0), fixed + max(first + i - gap + 1, 0)
        training = block[i, :fixed]
        earlier, later = training[: max(own[i, 0] - gap + 1, 0)], training[own[i, 1] + gap - 1 :]
        out[i] = max(_largest(earlier), _largest(later), _largest(block[i, start:stop]))
    return out


@njit(nogil=True)
def _beside_records(
    distances: Floats,
    kept: Floats,
    first: int,
    records: Floats,
    floors: Floats,
    gaps: Integers,
    size: int,
    cap: float,
) -> Floats:
    """Return each distance over the record before it, and write it, capped, into `kept`."""
    ratios = np.empty(distances.shape)
    for column in range(len(kept)):
        for i in range(len(distances)):
            row = first + i
            apart = max(row - gaps[column] + 1, 0)
            older = _largest(kept[column, max(row - size, 0) : apart])
            older = max(older, records[column] if row < size else 0.0)
            record = max(older, _largest(kept[column, apart:row]))
            ratios[i, column] = distances[i, column] / (record + floors[column])
            kept[column, row] = min(distances[i, column], cap * (older + floors[column]))
    return ratios


@njit(nogil=True)
def _echoes(peaks: Floats, first: int, reach: int) -> np.ndarray:
    out = np.zeros(len(peaks) - first, np.bool_)
    for row in range(first, len(peaks)):
        for other in range(max(row - reach, 0), row):
            if peaks[other, 1] == peaks[row, 1] and peaks[other, 0] >= peaks[row, 0]:
                out[row - first] = True
    return out
