"""What was expected in place of the cells that raised a row's score, in words."""

import calendar
from datetime import datetime, timedelta
from functools import cache

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.text import count
from qad_core.data.typed import take
from qad_core.detector.reference import Reference
from qad_core.detector.similar import SimilarRows
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.rows import as_rows
from qad_core.numerics.distances import distinct_rows

EXPLAINED = 0.05  # Rows up to this p-value get reasons, whether or not they are flagged.

_HOUR, _DAY = 3600, 86400
_AGREEING = 0.7  # of similar rows, for their level to be called expected
_RARE, _SUCH_ROWS = 0.01, "for such rows"
_LONGEST = 40  # characters of a level


class Reasons:
    """`among` says that the rows to explain are in the reference, so that each counts once less."""

    def __init__(self, reference: Reference, columns: ColumnEncoder, among: bool = False) -> None:
        self._reference, self._columns, self._own = reference, columns, int(among)
        self._similar = SimilarRows(reference.cells, columns)
        self._of_all = f"{reference.n_rows - self._own:,} {'other ' * among}rows"
        self._usual = cache(self._usual_range)

    def expected(
        self, rows: object, leading: np.ndarray, wanted: np.ndarray
    ) -> NDArray[np.object_]:
        """Return a phrase for each `leading` position of the rows that `wanted` marks, else ""."""
        phrases, chosen = np.full(leading.shape, "", dtype=object), np.flatnonzero(wanted)
        if len(chosen):
            cells = self._columns.read(take(as_rows(rows), chosen))
            first, kinds = distinct_rows(cells)
            phrases[chosen] = self._phrases(cells[first], leading[chosen][first])[kinds]
        return phrases

    def _phrases(self, cells: Floats, leading: np.ndarray) -> NDArray[np.object_]:
        phrases = np.full(leading.shape, "", dtype=object)
        for i in np.unique(leading[leading >= 0]).tolist():
            rows, places = np.nonzero(leading == i)
            column, values = self._columns.columns[i], cells[rows, i].tolist()
            if column.is_time:
                phrases[rows, places] = [self._time(i, value) for value in values]
                continue
            describe = self._level if column.kind == "category" else self._number
            for row, place, value, (peers, given) in zip(
                rows,
                places,
                values,
                self._similar.values(i, cells[rows], leading[rows]),
                strict=True,
            ):
                where = _SUCH_ROWS
                if given is not None:
                    name, level = self._columns.names[given], self._text(given, cells[row, given])
                    where = f"where {name} is {level}"
                phrases[row, place] = describe(i, value, peers, where)
        return phrases

    def _number(self, i: int, value: float, peers: Floats, where: str) -> str:
        if np.isnan(value):
            return self._empty(i)
        if n := len(peers):
            low, middle, high = peers[n // 10], peers[(n - 1) // 2], peers[-1 - n // 10]
            if not low <= value <= high:
                return f"expected about {rounded(middle, value)} {where}"
        if not (usual := self._usual(i)):
            return "expected an empty cell"
        low, middle, high = (rounded(each, value) for each in usual)
        return (
            f"expected {low}"
            if low == high
            else f"expected about {middle} (usually {low} to {high})"
        )

    def _level(self, i: int, place: float, peers: Floats, where: str) -> str:
        seen = max(self._reference.counts[i][int(place)] - self._own, 0)
        rare = seen < _RARE * self._reference.n_rows  # That then says more than a loose likeness.
        if seen and len(peers) and not (rare and where == _SUCH_ROWS):
            commonest = peers[len(peers) // 2]  # They are sorted, so any majority lies there.
            if commonest != place and np.count_nonzero(peers == commonest) >= _AGREEING * len(
                peers
            ):
                return f"expected {self._text(i, commonest)} {where}"
        return f"seen {count(seen, 'time')} in {self._of_all}"

    def _time(self, i: int, value: float) -> str:
        if np.isnan(value):
            return self._empty(i)
        column, known = self._columns.columns[i], self._similar.sorted(i)
        if not len(known):
            return "expected an empty cell"
        (seconds,), known = column.seconds(np.array([value])), column.seconds(known)
        first, last = column.plausible or (-np.inf, np.inf)
        if not (column.n_cycles and first <= seconds <= last):
            low, _, high = map(_day, column.seconds(np.array(self._usual(i))))
            return f"expected near {low} to {high}"
        known = known[:: len(known) // 1000 + 1]
        hour = np.mean(np.abs((known - seconds + _DAY / 2) % _DAY - _DAY / 2) <= _HOUR)
        weekday = np.mean(known // _DAY % 7 == seconds // _DAY % 7)
        if min(12 * hour, 7 * weekday if column.n_cycles > 2 else 1) > 0.5:  # of an even share
            return f"expected another time {_SUCH_ROWS}"
        if column.n_cycles > 2 and 7 * weekday < 12 * hour:
            return (
                f"{weekday:.1%} of rows are on a {calendar.day_name[int(seconds // _DAY + 3) % 7]}"
            )
        return f"{hour:.1%} of rows are within an hour of this time of day"

    def _empty(self, i: int) -> str:
        return f"empty in {max(self._reference.counts[i][0] - self._own, 0):,} of {self._of_all}"

    def _usual_range(self, i: int) -> list[float]:
        known = self._similar.sorted(i)
        return (
            np.quantile(known, [0.05, 0.5, 0.95], method="nearest").tolist() if len(known) else []
        )

    def _text(self, i: int, place: float) -> str:
        return self._reference.spellings[i][int(place)][:_LONGEST] or "empty"


def rounded(expected: float, value: float) -> str:
    """Give three digits, or as many more as tell the two apart."""
    digits = 3
    while (
        digits < 15
        and expected != value
        and abs(expected - value) < 10.0 ** (2 - digits) * abs(expected)
    ):
        digits += 1
    return f"{float(f'{expected:.{digits}g}'):z.15g}"


def _day(seconds: float) -> str:
    return (datetime(1970, 1, 1) + timedelta(seconds=float(seconds))).date().isoformat()
