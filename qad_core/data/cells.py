"""What one cell means, as a number, a date or a category.

A cell's value depends on that cell and on its file's `Spelling`, never on its neighbours.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from qad_core.base.errors import QadError
from qad_core.data.dates import UnclearDate, in_utc, read_date
from qad_core.data.layout import NUMBER
from qad_core.data.table import cell_name

EMPTY = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "-nan", "nat", "<na>", "null", "none", "\\n", "-", "?"]
)
_TRUTH = {"true": 1.0, "false": 0.0}
_EPOCH = datetime(1970, 1, 1)


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    # "1,234" alone stays out: its one mark could be either.
    thousands = rf"[1-9]\d{{0,2}}(?:[ '{group}]\d{{3}})+"
    grouped = rf"(?![1-9]\d{{0,2}}[{group}]\d{{3}}$){thousands}(?:[{mark}]\d*)?"
    return re.compile(rf"[-+]?(?:{grouped}|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?)")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


@dataclass(frozen=True)
class Spelling:
    """How a whole file writes its numbers and dates."""

    decimal: str = "."
    day_first: Callable[[], bool | None] = lambda: None
    """Asked only when a date needs it, since the answer may lie far down the file."""


PLAIN = Spelling()


def is_empty(cell: Any) -> bool:
    scalar = isinstance(cell, float | np.floating | np.datetime64)
    return cell is None or cell is pd.NA or cell is pd.NaT or (scalar and cell != cell)


def tidy(text: str) -> str:
    """Undo what typing and copying add: wide letters, odd spaces, the typographic minus."""
    return " ".join(normalize("NFKC", text).replace("−", "-").split())


def number(cell: Any, spelling: Spelling = PLAIN) -> float:
    """Return a finite number, or NaN for an empty cell. Raise `ValueError` for anything else."""
    if isinstance(cell, float | int | Real | Decimal | np.bool_):
        value = float(cell)
    elif isinstance(cell, str):
        text = tidy(cell).lower()
        if text in EMPTY or text in _TRUTH:
            return _TRUTH.get(text, math.nan)
        if text[-1] == "-" or text[0] + text[-1] == "()":  # As accountants write negatives.
            text = "-" + (text[:-1] if text[-1] == "-" else text[1:-1])
        if not _NUMBERS[spelling.decimal].fullmatch(text):
            raise ValueError(cell)
        value = float(text.translate(_PLAIN[spelling.decimal]))
    elif isinstance(cell, timedelta):
        value = cell // timedelta(microseconds=1) / 1e6
    elif is_empty(cell):
        return math.nan
    else:
        raise ValueError(cell)
    if math.isinf(value):
        raise ValueError(cell)
    return value


def seconds(cell: Any, spelling: Spelling = PLAIN) -> float:
    """Return a date's whole seconds since 1970, or NaN for an empty cell."""
    if is_empty(cell) or (isinstance(cell, str) and tidy(cell).lower() in EMPTY):
        return math.nan
    if isinstance(cell, np.datetime64):
        return float(cell.astype("datetime64[s]").astype(np.int64))
    if not isinstance(cell, datetime):
        text = cell.isoformat() if isinstance(cell, date) else category_text(cell)
        cell = read_date(text, spelling.day_first)
    elapsed = in_utc(cell) - _EPOCH
    return float(elapsed.days * 86400 + elapsed.seconds)


def category_text(cell: Any) -> str:
    """Return a cell as text, with "" for an empty one. 12.0 is "12"."""
    if is_empty(cell):
        return ""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", tidy(str(cell)))


READERS: dict[str, Callable[[Any, Spelling], float]] = {"number": number, "date": seconds}


def read_cell(cell: Any, kind: str, name: str, row: int, spelling: Spelling = PLAIN) -> float:
    """Read a number or a date, or say which cell is neither."""
    try:
        return READERS[kind](cell, spelling)
    except (ValueError, OverflowError) as error:
        raise bad_cell(cell_name(row, name), cell, kind, spelling, error) from None


def bad_cell(
    name: str, cell: object, kind: str, spelling: Spelling, cause: Exception | None = None
) -> QadError:
    found = str(cell).strip()[:40]
    other_mark, other_name = (".", "point") if spelling.decimal == "," else (",", "comma")
    if isinstance(cause, UnclearDate):
        why = "whose day cannot be told from its month. Write dates as 2024-01-31."
    elif kind == "date":
        why = "which is not a date like the column's others. Write dates as 2024-01-31."
    elif other_mark in found and NUMBER.fullmatch(found):
        why = (
            f"whose {other_name} could be a decimal mark or a thousands separator. Save the "
            "numbers with one decimal mark and no thousands separators."
        )
    else:
        why = "which is not a finite number. Correct the value or remove the row."
    return QadError(f"{name} is {found!r}, {why}")
