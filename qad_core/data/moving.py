"""Numbers that only move on, such as Unix times and counters. They measure nothing about a row."""

import numpy as np

from qad_core.base.arrays import Floats

UNIX_SECONDS = 6.3e8, 4.1e9  # the years 1990 to 2099
UNITS = 1.0, 1e-3, 1e-6, 1e-9
_FEWEST = 30  # distinct values
_IN_ORDER = 0.99  # correlation between a value's rank and its row
_THIN = 2.5  # An end of a normal distribution is 4 times as thin as an even spread.
_CROWDED = 0.12  # Skewed amounts crowd together at their lower end.
_SORTING_SAMPLE, _FEWEST_STEPS = 5000, 10
_ONE_WAY = 0.99  # of the steps; the hours of a day rise in 96%


def unix_unit(values: Floats) -> float:
    """Return the seconds in one unit if a column's filled cells are Unix times, and else 0.

    A measurement of that size thins out towards its largest values, and times stop at the present.
    """
    if len(values) < _FEWEST:
        return 0.0
    first, last = UNIX_SECONDS
    if not any(first < value * unit < last for value in values[:3].tolist() for unit in UNITS):
        return 0.0
    low, high = np.quantile(values, [0.02, 0.98])
    unit = next((unit for unit in UNITS if first < low * unit and high * unit < last), 0.0)
    if not unit or high > 1.25 * low or len(np.unique(values)) < _FEWEST:
        return 0.0
    return unit if _in_order(values) or _thinness(values)[1] < _THIN else 0.0


def only_moves_on(values: Floats) -> bool:
    """Tell a counter, or a time since some start, by a column's filled cells in the file's order.

    A measurement by which the file was sorted has a thin or a crowded end, or a far value.
    """
    if len(values) < _FEWEST or not _in_order(values) or len(np.unique(values)) < _FEWEST:
        return False
    low, high = np.quantile(values, [0.05, 0.95])
    even = all(_CROWDED < end < _THIN for end in _thinness(values))
    return bool(even and np.ptp(values) < 2 * (high - low))


def is_sorted_by_any(rows: Floats, columns: list[bool]) -> bool:
    """Whether rows are sorted by one of the marked columns, perhaps anew within a few groups."""
    some = rows[:: max(len(rows) // _SORTING_SAMPLE, 1), columns]
    ups, downs = (some[1:] > some[:-1]).sum(axis=0), (some[1:] < some[:-1]).sum(axis=0)
    steps = ups + downs
    return bool(((steps >= _FEWEST_STEPS) & (np.maximum(ups, downs) >= _ONE_WAY * steps)).any())


def _in_order(values: Floats) -> bool:
    """Rising or falling, but for rows that were logged a little late."""
    some = values[:: max(len(values) // 200, 1)]
    ranks = np.sort(some).searchsorted(some)
    return bool(ranks.any() and abs(np.corrcoef(ranks, np.arange(len(some)))[0, 1]) > _IN_ORDER)


def _thinness(values: Floats) -> tuple[float, float]:
    """How much wider the lowest and the highest values lie apart than all do on average."""
    shares = np.array([0.005, 0.05, 0.95, 0.995])
    ends = np.quantile(values, shares)
    slopes = np.diff(ends) / np.diff(shares) / (ends[-1] - ends[0] or 1)
    return slopes[0], slopes[-1]
