"""What a column does at each time of the day or the week, if its training rows show that."""

import numpy as np

from qad_core.base.arrays import Floats

DAY = 86400.0
WEEK = 7 * DAY
GRID = 2016  # points in a week, five minutes apart

_SLOTS = {DAY: (12, 24, 48, 96, 288), WEEK: (7, 56, 168, 336, 672)}
_ROWS_A_SLOT = 6
_LEFT = 0.7  # A cycle counts if it leaves less than this share of the variance.


def fit_cycle(values: Floats, seconds: Floats) -> Floats:
    """Return the column's usual offset at each of the week's `GRID` points: zeros, if it has none.

    A cycle must predict the odd days, or weeks, from the even ones, and the other way round.
    """
    values, seconds = values[filled := ~np.isnan(values)], seconds[filled]
    best = np.zeros(GRID)
    if not len(values) or np.ptp(seconds) < 2 * DAY or not np.ptp(values):
        return best
    values, since = np.clip(values, *np.quantile(values, [0.005, 0.995])), seconds - seconds.min()
    values = values - np.polynomial.Polynomial.fit(since, values, 1)(since)
    least = values @ values
    for period, choices in _SLOTS.items():
        odd, bar = since // period % 2 == 1, _LEFT * least
        for slots in choices:
            if since.max() < 2 * period or len(values) < _ROWS_A_SLOT * slots or not odd.any():
                break
            error = 0.0
            for side in odd, ~odd:
                other = _profile(values[~side], seconds[~side], period, slots)
                error += np.square(values[side] - cycle_at(other, seconds[side])).sum()
            if error < min(bar, least):
                best, least = _profile(values, seconds, period, slots), error
    return best


def cycle_at(cycle: Floats, seconds: Floats) -> Floats:
    place = seconds % WEEK * (GRID / WEEK)
    before = place.astype(np.intp)
    first, second = cycle[before % GRID], cycle[(before + 1) % GRID]
    return first + (place - before) * (second - first)


def _profile(values: Floats, seconds: Floats, period: float, slots: int) -> Floats:
    phase = seconds % period
    _, slot, counts = np.unique(phase * slots // period, return_inverse=True, return_counts=True)
    places, means = (np.bincount(slot, each) / counts for each in (phase, values))
    return np.interp(np.arange(GRID) * (WEEK / GRID), places, means, period=period)
