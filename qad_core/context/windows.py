"""A row together with the rows before it: its value, their mean, and how much they move."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.context.cycles import GRID, cycle_at, fit_cycle
from qad_core.numerics.compiling import njit

_WANDERS = 0.6  # of a column's variance, if its slow part holds that much
_GATE = 3  # standard deviations of a window's mean
_FOLLOWING = 0.03  # of a gap in level is closed in each window
_STILL = 0.25  # of the usual step: below this, less movement counts little more
_PAUSE = 10  # windows without a row, after which a series starts afresh


class Tails(NamedTuple):
    """Where each entity's series stands."""

    values: Floats
    """(entities, columns, length), latest last; NaN before the first row."""
    shifts: Floats
    """(entities, columns), how far the level has drifted since training began."""
    times: Floats
    """(entities,), of the latest row."""


class Windowed(NamedTuple):
    """(n, columns) arrays."""

    value: Floats
    """Less what was expected."""
    mean: Floats
    """Of the window's values, less what was expected."""
    movement: Floats
    """The logarithm of the mean step between the window's rows, so that a stuck value is far."""
    off_cycle: Floats
    expected: Floats


@dataclass(frozen=True, eq=False)
class Windows:
    """A value is held against its column's daily or weekly cycle, plus a level.

    The level follows slow drift, but not while a window's mean is unusual, so a fault is not
    followed. A column that wanders in training has no usual level: its level is that of the
    window before the row, unless that has jumped by more than the column ever wandered.
    """

    length: int
    pause: float
    rate: float
    levels: Floats
    gates: Floats
    steps: Floats
    """The mean step from one row to the next."""
    wanders: np.ndarray
    cycles: Floats
    """(columns, GRID), or (columns, 0) if no column has a cycle."""
    fixed: bool
    """For a reference that adapts by itself: levels never move, and cycles are left in."""

    def __post_init__(self) -> None:
        each = (len(self.levels),)
        grid = GRID * bool(self.cycles.size)
        check_floats(self, levels=each, gates=each, steps=each, cycles=(*each, grid))
        if self.length < 2 or self.wanders.shape != each or self.wanders.dtype != bool:
            raise ValueError("its windows do not match its columns")

    @classmethod
    def fit(
        cls,
        numbers: Floats,
        entities: Integers,
        times: Floats,
        seconds: Floats | None,
        length: int,
        fixed: bool,
    ) -> Self:
        width, numbers = numbers.shape[1], np.clip(numbers, -1e100, 1e100)
        cycles = np.zeros((width, 0))
        if seconds is not None:
            found = np.array([fit_cycle(column, seconds) for column in numbers.T])
            cycles = found if found.any() else cycles
        order = np.argsort(entities, kind="stable")
        same = np.diff(entities[order]) == 0
        span = max(12, len(numbers) // (32 * len(np.unique(entities))))
        rest = (numbers if fixed else numbers - _offsets(cycles, seconds))[order]
        facts = np.array([_facts(column, same, length, span) for column in rest.T]).reshape(-1, 4)
        levels, gates, steps, wanders = np.ascontiguousarray(facts.T)
        pause = _PAUSE * length * (usual_step(times, entities) or 1.0)
        rate = 0.0 if fixed else _FOLLOWING / length
        return cls(
            length,
            pause,
            rate,
            levels,
            gates,
            steps,
            (wanders > 0) & ~np.bool_(fixed),
            cycles,
            fixed,
        )

    def usual_movement(self, column: int) -> float:
        return float(np.log1p(1 / _STILL)) if self.steps[column] else 0.0

    def following(self) -> Self:
        """Return windows whose levels follow any change, within a few windows."""
        return replace(self, rate=0.5 / self.length, gates=np.full_like(self.gates, 1e300))

    def apply(
        self,
        numbers: Floats,
        entities: Integers,
        times: Floats,
        seconds: Floats | None,
        tails: Tails,
    ) -> Windowed:
        """Take rows in order of time, and move `tails` on past them."""
        offsets, out = _offsets(self.cycles, seconds), np.empty((4, *numbers.shape))
        rest = np.ascontiguousarray(np.clip(numbers, -1e100, 1e100) - self.levels)
        off_cycle = rest - offsets
        rest = rest if self.fixed else np.ascontiguousarray(off_cycle)
        settings = self.pause, self.rate, self.gates, self.steps, self.wanders
        _slide(rest, entities, np.ascontiguousarray(times), *tails, *settings, out)
        out[3] += offsets + self.levels
        return Windowed(out[0], out[1], out[2], off_cycle, out[3])


def time_steps(times: Floats, entities: Integers) -> Floats:
    """Return the times between each entity's consecutive rows."""
    order = np.argsort(entities, kind="stable")
    return np.diff(times[order])[np.diff(entities[order]) == 0]


def usual_step(times: Floats, entities: Integers) -> float:
    steps = time_steps(times, entities)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def _offsets(cycles: Floats, seconds: Floats | None) -> Floats | float:
    if seconds is None or not cycles.size:
        return 0.0
    return np.column_stack([cycle_at(cycle, seconds) for cycle in cycles])


def _facts(values: Floats, same: np.ndarray, length: int, span: int) -> tuple[float, ...]:
    """Return a column's level, gate and mean step, and whether it wanders."""
    filled = values[~np.isnan(values)]
    if not len(filled) or not np.ptp(filled):
        return filled[0] if len(filled) else 0.0, 0.0, 0.0, False
    if np.ptp(ends := np.quantile(filled, [0.002, 0.998], method="nearest")):
        values, filled = np.clip(values, *ends), np.clip(filled, *ends)
    level, steps = filled.mean(), np.abs(np.diff(values))[same]
    sums, steps = np.cumsum(np.r_[0, filled - level]), steps[~np.isnan(steps)]

    def spread(rows: int) -> float:
        return float((sums[rows:] - sums[:-rows]).std() / rows) if rows < len(filled) else 0.0

    wanders = spread(span) ** 2 > _WANDERS * filled.var()
    gate = _GATE * (filled.std() if wanders else spread(length))
    return level, gate, steps.mean() if len(steps) else 0.0, wanders


@njit(nogil=True, error_model="numpy")
def _slide(
    values: Floats,
    entities: Integers,
    times: Floats,
    tails: Floats,
    shifts: Floats,
    latest: Floats,
    pause: float,
    rate: float,
    gates: Floats,
    steps: Floats,
    wanders: np.ndarray,
    out: Floats,
) -> None:
    """A row that is missing from a window counts as a usual one."""
    length = tails.shape[2]
    for row in range(len(values)):
        entity = entities[row]
        fresh = times[row] - latest[entity] > pause
        latest[entity] = max(times[row], latest[entity])
        for column in range(values.shape[1]):
            value, tail = values[row, column], tails[entity, column]
            level, before, count = shifts[entity, column], 0.0, 0
            for i in range(length):
                if fresh:
                    tail[i] = np.nan
                if not np.isnan(tail[i]):
                    before, count = before + tail[i], count + 1
                tail[i] = tail[i + 1] if i + 1 < length and not fresh else np.nan
            tail[-1] = value
            if wanders[column]:
                recent = before / count if count else value
                near = max(abs(recent - level), abs(value - recent)) <= gates[column]
                if near or not (count or np.isnan(value)):
                    level = shifts[entity, column] = recent
            mean, moved = 0.0, 0.0
            for i in range(length):
                if not np.isnan(tail[i]):
                    mean += (tail[i] - level) / length
                if i:
                    step = abs(tail[i] - tail[i - 1])
                    moved += (steps[column] if np.isnan(step) else step) / (length - 1)
            cell = out[:, row, column]
            cell[0], cell[1], cell[3] = value - level, mean, level
            cell[2] = np.log1p(moved / (_STILL * steps[column] if steps[column] else 1.0))
            if not wanders[column] and abs(mean) < gates[column]:
                shifts[entity, column] += rate * mean
