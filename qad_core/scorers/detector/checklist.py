"""Which checks a table needs, and how they raise a row's score."""

from dataclasses import dataclass
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from qad_core.base.arrays import Floats, check_floats
from qad_core.encoders.columns import ColumnEncoder
from qad_core.scorers.detector.checks import (
    Check,
    FittedCheck,
    LevelCheck,
    NumberCheck,
    Numbers,
    PairCheck,
    Tail,
)
from qad_core.scorers.inputs import Training

_SEARCH_CELLS = 1 << 21  # rows × pairs of columns that are tried
_SEARCH_ROWS = 500  # at least
_FEWEST_ROWS = 200  # to learn how two columns go together
_MOST_PAIRS = 16
_LEAST_GAIN = {"category": 0.4, "number": 0.8}  # by the kind of the given column
_WEIGHT = 2  # The checks get one alert for every two of the terms, which see gross faults.
_SHARES = np.array([0.02, 0.01, 0.003, 0.001])
_WORTH_NAMING = 4.0  # the surprise of one row in 55
_FAR = 1e4  # a surprise beyond any other

# A kernel and its twins get the same checks, so those are fitted once for the same rows.
_checks_of: WeakKeyDictionary[Training, list[FittedCheck]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Checklist:
    """If 0.5% of training rows fail a check as badly as a row, it scores at the 99th percentile.

    So a rare level is ordinary where rare levels are common, and many checks do not add up.
    """

    checks: tuple[Check, ...]
    starts: tuple[int, ...]
    """Each input column's first encoded column, which takes its blame."""
    worst: Tail
    """Of a training row's greatest surprise."""
    surprises: Floats
    scores: Floats
    """What a row with each of those surprises scores at least."""

    def __post_init__(self) -> None:
        check_floats(self, surprises=(len(self.surprises),), scores=(len(self.surprises),))

    @classmethod
    def fit(cls, training: Training, columns: ColumnEncoder, scores: Floats) -> Self | None:
        """Take shuffled training rows, and the other terms' scores of some."""
        if (fitted := _checks_of.get(training)) is None:
            fitted = _checks_of[training] = _fitted_checks(training.cells, columns)
        if not fitted:
            return None
        worst = Tail.fit(np.max([each.surprises for each in fitted], axis=0))
        shares = _SHARES[_SHARES * max(len(scores), 50) >= 1]
        high, surprises = np.quantile(scores, 1 - shares), -np.log(shares / _WEIGHT)
        slope = max((high[-1] - np.median(scores)) / surprises[-1], 1)
        high += 1e-3 * surprises  # Rising, even if all training rows have one score.
        lifts = np.array([scores.min() - 5, *high, high[-1] + slope * _FAR])
        checks, starts = tuple(each.check for each in fitted), tuple(columns.starts.tolist())
        # A smaller surprise raises nothing: it would only stir the order of ordinary rows.
        knots = np.array([surprises[0] - 0.5, *surprises, surprises[-1] + _FAR])
        return cls(checks, starts, worst, knots, lifts)

    def raised(self, cells: Floats, scores: Floats, blame: Floats) -> Floats:
        """Return the higher of each score and its checks', and add to `blame` where they lead."""
        surprises = np.array([check.surprise(cells) for check in self.checks])
        worst = surprises.max(axis=0)
        greatest = self.worst.values[-1]
        among_training = self.worst.surprise_of(np.minimum(worst, greatest))
        together = np.minimum(worst, among_training + np.maximum(worst - greatest, 0))
        lifts = np.interp(together, self.surprises, self.scores)
        leads = np.flatnonzero((together > _WORTH_NAMING) & (lifts > np.abs(scores) / 2))
        if len(leads):
            blame[leads] *= (scores[leads] / lifts[leads]).clip(0, 1)[:, None] ** 2
            parts = surprises[:, leads] / np.maximum(worst[leads], 1e-9)
            for check, part in zip(self.checks, (parts > 0.8) * parts * lifts[leads], strict=True):
                blame[leads, self.starts[check.column]] += part
                if check.given is not None:
                    blame[leads, self.starts[check.given]] += 0.5 * part
        return np.logaddexp(scores, lifts)


def _fitted_checks(cells: Floats, columns: ColumnEncoder) -> list[FittedCheck]:
    sizes = {i: len(c.levels) for i, c in enumerate(columns.columns) if c.has_indicators}
    fitted = [LevelCheck.fit(i, cells[:, i].astype(np.int64), n) for i, n in sizes.items()]
    if len(cells) >= _FEWEST_ROWS:
        numbers = [i for i, column in enumerate(columns.columns) if column.parts[0] == ""]
        fitted += _closest_pairs(cells, numbers, sizes)
    return fitted


class _Pair(NamedTuple):
    column: int
    given: int
    gain: float
    """The share of the column's entropy or variance that `given` explains."""


def _closest_pairs(cells: Floats, numbers: list[int], sizes: dict[int, int]) -> list[FittedCheck]:
    """Check each column given the category, and each number given the number, that says most."""
    groupings = [i for i, size in sizes.items() if size > 1]
    n_tried = max(len(groupings) * (len(groupings) + len(numbers)), 1)
    sample = cells[: max(_SEARCH_CELLS // n_tried, _SEARCH_ROWS)]
    found: list[_Pair] = []
    for column in (*groupings, *numbers) if groupings else ():
        tried = _tried(sample, column, [i for i in groupings if i != column], sizes)
        best = max(tried, key=lambda each: each.gain, default=None)
        if best and best.gain > _LEAST_GAIN["category"]:
            found.append(best)
    for column, given in _correlated(cells[:_SEARCH_ROWS], numbers):
        tried = _tried(sample[: 4 * _SEARCH_ROWS], column, [given], sizes)
        found += [each for each in tried if each.gain > _LEAST_GAIN["number"]]
    chosen = sorted(found, key=lambda each: -each.gain)[:_MOST_PAIRS]
    return [_fitted(cells, pair.column, pair.given, sizes) for pair in chosen]


def _tried(cells: Floats, column: int, others: list[int], sizes: dict[int, int]) -> list[_Pair]:
    if column in sizes:
        levels, stride = cells[:, column].astype(np.int64), sizes[column] + 1
        gains = [PairCheck.gain(levels, cells[:, i].astype(np.int64), stride)[0] for i in others]
    else:
        numbers = Numbers.of(cells[:, column])
        if not numbers.filled.any() or np.ptp(numbers.values) < 1e-9:
            return []
        gains = [NumberCheck.gain(numbers, cells[:, i], sizes.get(i)) for i in others]
    return [_Pair(column, given, gain) for given, gain in zip(others, gains, strict=True)]


def _fitted(cells: Floats, column: int, given: int, sizes: dict[int, int]) -> FittedCheck:
    own, by = cells[:, column], cells[:, given]
    if column in sizes:
        levels = own.astype(np.int64), by.astype(np.int64)
        return PairCheck.fit(column, given, *levels, (sizes[column], sizes[given]))
    return NumberCheck.fit(column, given, Numbers.of(own), by, sizes.get(given))


def _correlated(cells: Floats, numbers: list[int]) -> list[tuple[int, int]]:
    """Pair columns with the one whose ranks follow theirs best, the closest pairs first."""
    if len(numbers) < 2:
        return []
    lines = np.ascontiguousarray(cells[:, numbers].T)
    order, ranks = np.argsort(lines), np.empty(lines.shape)
    ordered = np.take_along_axis(lines, order, axis=1)
    # Equal values share the first one's rank, and so do the empty cells, which come last.
    rises = np.zeros(lines.shape, bool)
    rises[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) & ~np.isnan(ordered[:, :-1])
    np.put_along_axis(ranks, order, np.maximum.accumulate(rises * np.arange(len(cells)), 1), 1)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
    shared = ranks @ ranks.T
    np.fill_diagonal(shared, 0)
    most = np.square(shared, out=shared).max(axis=1).round(9)
    closest = np.argsort(-most, kind="stable")[:_MOST_PAIRS]
    return [(numbers[i], numbers[shared[i].round(9).argmax()]) for i in closest if most[i] > 0.5]
