"""Dates and times as people write them."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

CYCLES = ("time of day, sin", "time of day, cos", "weekday, sin", "weekday, cos")
_DAY = 86400
_YEAR = 365 * _DAY
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
} | {"sept": 9}
_PART = r"(\d{1,4}|[a-z]{3,9})"
_WRITTEN = re.compile(rf"{_PART}([-/. ]) ?{_PART}(?:\2|,) ?(\d{{1,4}})(?:[ t,]+(\d.*))?")
# Hours east of UTC. Names that several zones share, such as CST and IST, are left out.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    rf"(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)? ?"
    rf"(?:({'|'.join(_ZONES)})|(?:utc|gmt)?([-+]\d\d?)(?::?(\d\d))?)?"
)
_WEEKDAYS = "|".join([*calendar.day_name, *calendar.day_abbr]).lower()
_REWRITTEN = (
    (re.compile(rf"^(?:{_WEEKDAYS}),? "), ""),
    (re.compile(r"^([a-z]{3} \d\d?) (\d\d:.+) (\d{4})$"), r"\1 \3 \2"),  # Jan 31 14:05:00 2024
    (re.compile(r"^(\d\d?)([a-z]{3})(\d{4})"), r"\1 \2 \3"),  # 31JAN2024
    (re.compile(r"^(\d\d?\W[a-z]{3}\W\d{4}):"), r"\1 "),  # 31/Jan/2024:14:05:00, as in web logs
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d.*|(19|20)\d{6}(T.*)?")


class UnclearDate(ValueError):
    """A date whose day cannot be told from its month."""


def read_date(text: str, day_first: Callable[[], bool | None]) -> datetime:
    """Read a date, a time of day or both, in UTC if it has an offset. Else raise `ValueError`."""
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return in_utc(datetime.fromisoformat(text))
    text = text.lower()
    for form, usual in _REWRITTEN if text.islower() else ():  # Each form has letters.
        text = form.sub(usual, text)
    if found := _WRITTEN.fullmatch(text):
        first, mark, second, third, clock = found.groups()
        year, month, day = _order(first, mark, second, third, day_first)
        text = f"{year:04}-{month:02}-{day:02}T{_iso_clock(clock or '0:00')}"
    else:
        text = f"1970-01-01T{_iso_clock(text)}"
    return in_utc(datetime.fromisoformat(text))


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def cycles(seconds: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Return the `CYCLES` of times since 1970: by the date itself, every later row is unusual."""
    angles = 2 * np.pi * (seconds % _DAY) / _DAY, 2 * np.pi * (seconds // _DAY % 7) / 7
    return [wave(angle) for angle in angles for wave in (np.sin, np.cos)]


def plausible_times(seconds: NDArray[np.float64]) -> tuple[float, float]:
    """Return the earliest and the latest time that is not decades away from most of these."""
    low, high = np.quantile(seconds, [0.05, 0.95], method="nearest")
    reach = 15 * _YEAR + (high - low) / 2
    return float(low - reach), float(high + reach)


def covered_cycles(seconds: NDArray[np.float64]) -> int:
    """Return how many of the `CYCLES` these times go through. Of others, a part is yet to come."""
    if 0 <= seconds.min() <= seconds.max() < _DAY:  # Times of day with no date.
        return 2
    span = np.ptp(seconds)
    return 4 if span > 6.5 * _DAY else 2 if span > 0.95 * _DAY else 0


def _order(
    first: str, mark: str, second: str, third: str, day_first: Callable[[], bool | None]
) -> tuple[int, int, int]:
    a, b, c = (_MONTHS.get(part) or int(part) for part in (first, second, third))
    named = first in _MONTHS or second in _MONTHS
    if mark == " " and not named:
        raise ValueError("three numbers")
    if len(first) == 4 and first.isdigit():
        return a, b, c
    if len(third) != 4:
        if len(third) != 2 or (mark == "." and not named and len(first + second) < 4):
            raise ValueError("a version number")
        c += 2000 if c < 69 else 1900  # POSIX's rule for two digits.
    if named or mark == ".":
        order: bool | None = first not in _MONTHS
    elif (order := day_first()) is None:
        if a != b and max(a, b) <= 12 and min(a, b) > 0:
            raise UnclearDate
        order = a > 12
    return (c, b, a) if order else (c, a, b)


def _iso_clock(text: str) -> str:
    found = _CLOCK.fullmatch(text)
    if not found:
        raise ValueError("no time of day")
    hour, rest, half, zone, east, minutes = found.groups()
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    east = f"{_ZONES[zone]:+}" if zone else east
    return f"{hours:02}{rest}" + (f"{east.zfill(3)}:{minutes or '00'}" if east else "")
