"""What one cell means, as a number, a date or a category.

A cell's value depends on that cell and on a `Spelling`, never on its neighbours or its dtype.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.dates import UnclearDate, in_utc, read_date
from qad_core.data.table import cell_name
from qad_core.data.typed import unguarded

NUMBER = re.compile(r"(?i)[-+]?[.,]?\d([\d.,]*[\d.])?(e[-+]?\d+)?")  # With either decimal mark.
EITHER_MARK = r"[1-9]\d{0,2}[.,]\d{3}"  # 1.234 and 1,234 may each be a thousand times the other.
UNIT = (
    r"[%$€£¥₹₩₽₺]|(?:us|[acr])\$|usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|hkd|sgd|inr|krw|sek|nok|dkk"
    r"|pln|czk|huf|ron|rub|try|ils|aed|sar|zar|ngn|brl|mxn|ars|idr|myr|php|thb|twd|btc|kr|zł|kč"
)
_UNIT = re.compile(rf"(?<![\w.,]) ?(?:{UNIT}) ?| ?(?:{UNIT})(?=\)?$)")
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "-nan", "nat", "<na>", "null", "none", "\\n", "-", "?"}
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_LAKHS = r"[1-9]\d?(?:,\d\d)+,\d{3}"  # 12,34,567, as in India.
_NUMBERS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[ '’{group}]\d{{3}})+|{_LAKHS})(?:[{mark}]\d*)?"
        rf"|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?)"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Spelling:
    """How a whole file writes its numbers and dates."""

    decimal: str = "."
    """The decimal mark, or both in the order in which they are tried."""
    settled: bool = False
    """If not, the other mark may be the decimal one too, so 1,234 is refused."""
    day_first: Callable[[], bool | None] = field(default=lambda: None)
    """Asked only when a date needs it, since the answer may lie far down the file."""
    missing: tuple[str, ...] = ()
    infinite: bool = False
    """Whether infinity is read, or refused."""

    @cached_property
    def empty_texts(self) -> set[str]:
        return _EMPTY | {tidy(mark).lower() for mark in self.missing}

    @cached_property
    def empty_values(self) -> dict[str, list[float]]:
        """For each kind, what `missing` comes to: -200 also stands for -200.0."""
        values: dict[str, list[float]] = {kind: [] for kind in READERS}
        for kind, mark in ((kind, mark) for kind in READERS for mark in self.missing):
            with suppress(ValueError):
                value = READERS[kind](mark, replace(self, decimal=".,", missing=()))
                values[kind] += [value, float(np.float32(value)) if value % 1 else value]
        return values


PLAIN = Spelling()


def is_empty(cell: Any) -> bool:
    scalar = isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64)
    return cell is None or cell is pd.NA or cell is pd.NaT or (scalar and cell != cell)


def cell_text(cell: Any) -> str:
    """Return any cell as a text file would have it, with "" for an empty one."""
    if isinstance(cell, str) or is_empty(cell):
        return cell if isinstance(cell, str) else ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, timedelta | np.timedelta64):
        return str(pd.Timedelta(cell) // timedelta(microseconds=1) / 1e6)
    if isinstance(cell, np.datetime64):
        return str(pd.Timestamp(cell))
    plain = cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell
    return str(plain).removesuffix(".0") if isinstance(plain, float) else str(plain)


def tidy(text: str) -> str:
    """Undo what typing and copying add: wide letters, odd spaces, the typographic minus."""
    return " ".join(normalize("NFKC", unguarded(text)).replace("−", "-").replace("\0", "").split())


def number(cell: Any, spelling: Spelling = PLAIN) -> float:
    """Return a number, or NaN for an empty cell. Raise `ValueError` for anything else."""
    if isinstance(cell, float | int | Real | Decimal) and not isinstance(cell, np.timedelta64):
        return float(cell)
    text = tidy(cell_text(cell)).lower()
    if text in spelling.empty_texts or text in _WORDS:
        return math.nan if text in spelling.empty_texts else _WORDS[text]
    bare = _UNIT.sub("", text, count=1)
    if bare == "-":  # A spreadsheet's accounting format writes zero as "$ -".
        return 0.0
    if found := re.fullmatch(r"\((.*)\)|(.*)-", bare):  # As accountants write negatives.
        bare = f"-{found[1] or found[2]}"
    for mark in spelling.decimal if isinstance(cell, str) else ".":
        unclear = (
            not spelling.settled and mark not in bare and re.fullmatch(f"[-+]?{EITHER_MARK}", bare)
        )
        if _NUMBERS[mark].fullmatch(bare) and not unclear:
            return float(bare.translate(_PLAIN[mark]) + "e-2" * ("%" in text))
    raise ValueError(cell)


def as_decimals(values: Floats) -> Floats:
    """Replace each fraction that float32 holds exactly by the shortest decimal that rounds to it.

    So 14.62 is 14.62, whether it comes as text, as float32 or as float32 widened to float64.
    """
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    which = np.flatnonzero((narrow == values) & (narrow != np.rint(narrow)))
    if not len(which):
        return values
    values = values.copy()
    flat = values.reshape(-1)
    scale = 10.0 ** (5 - np.floor(np.log10(np.abs(flat[which]))))
    for _ in range(4):  # Six to nine digits.
        exact = flat[which]
        decimal = np.rint(exact * scale) / scale
        fits = decimal.astype(np.float32) == exact
        flat[which] = np.where(fits, decimal, exact)
        which, scale = which[~fits], 10 * scale[~fits]
    return values


def seconds(cell: Any, spelling: Spelling = PLAIN) -> float:
    """Return a date's whole seconds since 1970, or NaN for an empty cell."""
    if is_empty(cell) or not isinstance(cell, datetime):
        text = cell.isoformat() if type(cell) is date else category_text(cell)
        if text.lower() in spelling.empty_texts:
            return math.nan
        cell = read_date(text, spelling.day_first)
    elapsed = in_utc(cell) - _EPOCH
    return float(elapsed.days * 86400 + elapsed.seconds)


def category_text(cell: Any) -> str:
    """Return a cell as tidy text. 12.0 is "12", and 1.1 in float32 is "1.1"."""
    text = tidy(cell_text(cell))
    if found := re.fullmatch(r"(-?\d+)[.,]0+|-?\d+\.\d{9,17}", text):
        return found[1] or (str(short) if float(short := np.float32(text)) == float(text) else text)
    return text


READERS: dict[str, Callable[[Any, Spelling], float]] = {"number": number, "date": seconds}


def read_cell(cell: Any, kind: str, name: str, row: int, spelling: Spelling = PLAIN) -> float:
    """Read a number or a date, or say which cell is neither."""
    try:
        value = READERS[kind](cell, spelling)
        if math.isinf(value) and not spelling.infinite:
            raise ValueError(cell)
    except (ValueError, OverflowError) as error:
        raise bad_cell(cell_name(row, name), cell, kind, spelling, error) from None
    return math.nan if value in spelling.empty_values[kind] else value


def bad_cell(
    name: str, cell: object, kind: str, spelling: Spelling, cause: Exception | None = None
) -> QadError:
    found = cell_text(cell).strip()[:40]
    other_mark, other_name = (".", "point") if spelling.decimal == "," else (",", "comma")
    if isinstance(cause, UnclearDate):
        why = (
            "whose day cannot be told from its month. Write dates as 2024-01-31, or give "
            "--day-first or --month-first."
        )
    elif (
        kind == "number" and other_mark in found and NUMBER.fullmatch(_UNIT.sub("", found.lower()))
    ):
        why = (
            f"whose {other_name} could be a decimal mark or a thousands separator. Write all "
            "numbers with one decimal mark, and name it with --decimal."
        )
    else:
        what = "a date like the column's others" if kind == "date" else "a finite number"
        why = (
            f"which is not {what}. Correct it, or give --missing if it stands for no value, or fit "
            "with --category if the column holds codes."
        )
    return QadError(f"{name} is {found!r}, {why}")
