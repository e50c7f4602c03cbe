"""What one cell means, as a number, a date or a category.

A cell's value depends on that cell and on its file's `Spelling`, never on its neighbours. The
functions for whole columns are faster ways to the same values.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.dates import UnclearDate, in_utc, read_date
from qad_core.data.layout import NUMBER
from qad_core.data.table import cell_name

Kind = Literal["number", "date", "category"]

EMPTY = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "-nan", "nat", "<na>", "null", "none", "\\n", "-", "?"]
)
_TRUTH = {"true": 1.0, "false": 0.0}
_TRIED_FIRST = 64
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


def category_key(text: str) -> str:
    """The form in which two spellings of a category are equal."""
    return text.casefold().removesuffix(".") or text


READERS: dict[str, Callable[[Any, Spelling], float]] = {"number": number, "date": seconds}


def read_cell(cell: Any, kind: str, name: str, row: int, spelling: Spelling = PLAIN) -> float:
    """Read a number or a date, or say which cell is neither."""
    try:
        return READERS[kind](cell, spelling)
    except (ValueError, OverflowError) as error:
        raise bad_cell(cell_name(row, name), cell, kind, spelling, error) from None


def read_column(
    cells: pa.Array, kind: str, name: str, spelling: Spelling = PLAIN, first_row: int = 0
) -> Floats:
    """Read numbers or dates as `read_cell` does. `first_row` is the first cell's data row."""
    values = read_at_once(cells, kind, spelling)
    if values is None and is_text(cells):  # Mostly, only spaces or a word for "empty" stop Arrow.
        trimmed = pc.ascii_trim_whitespace(cells)
        empty = pc.is_in(pc.ascii_lower(trimmed), pa.array(EMPTY))
        values = read_at_once(pc.if_else(empty, None, trimmed), kind, spelling)
    if values is not None:
        return values
    codes, distinct = distinct_cells(cells)
    rows = np.unique(codes, return_index=True)[1] + first_row
    found = [read_cell(c, kind, name, r, spelling) for c, r in zip(distinct, rows, strict=True)]
    return np.array(found, dtype=np.float64)[codes]


def read_at_once(cells: pa.Array, kind: str, spelling: Spelling) -> Floats | None:
    """Let Arrow read a column whose cells are all plain, or else return None."""
    text = is_text(cells)
    # Arrow words an error for every cell that it fails on, so a few are tried first.
    if (
        text
        and len(cells) > _TRIED_FIRST
        and read_at_once(cells[:_TRIED_FIRST], kind, spelling) is None
    ):
        return None
    try:
        if kind == "date":
            if not (text or pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
                return None
            moments = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            whole = moments.astype("datetime64[s]").astype(np.int64)
            return np.where(np.isnat(moments), np.nan, whole)
        if text and spelling.decimal == ",":
            if holds(cells, b"."):
                return None
            cells = pc.replace_substring(cells, ",", ".")
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    unread = ~np.isfinite(values) if text else np.isinf(values)
    return None if np.count_nonzero(unread) > cells.null_count * text else values


def read_categories(cells: pa.Array) -> pd.Categorical:
    """Sort the categories, so that the order of the rows does not matter; merge their spellings."""
    codes, distinct = distinct_cells(cells)
    texts = list(map(category_text, distinct))
    spellings = {category_key(text): text for text in reversed(texts) if text}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    sorted_codes = np.array([places.get(category_key(text), -1) for text in texts], np.int32)
    return pd.Categorical.from_codes(sorted_codes[codes], [spellings[key] for key in places])


def distinct_cells(cells: pa.Array) -> tuple[NDArray[np.int32], list[Any]]:
    """Return each cell's place among the distinct cells, which come in order of appearance."""
    coded = cells.dictionary_encode(null_encoding="encode")
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def as_cells(column: "pd.Series | NDArray | pa.Array | pa.ChunkedArray") -> pa.Array:
    """Return any column as one plain Arrow array; one of mixed types becomes text."""
    try:
        arrow = isinstance(column, pa.Array | pa.ChunkedArray)
        cells: pa.Array = column if arrow else pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        cells = pa.array([None if is_empty(cell) else str(cell) for cell in column], pa.string())
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if pa.types.is_float16(cells.type):
        return cells.cast(pa.float32())
    if pa.types.is_primitive(cells.type) or pa.types.is_large_string(cells.type):
        return cells
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowException:  # Lists, records and bytes that are no text.
        texts = [None if cell is None else str(cell) for cell in cells.to_pylist()]
        return pa.array(texts, pa.large_string())


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_large_string(cells.type) or pa.types.is_string(cells.type))


def holds(texts: pa.Array, characters: bytes) -> bool:
    """False if no text holds any of these ASCII characters: a quick look before a slow one."""
    stored = texts.buffers()[2]
    data = stored.to_pybytes() if stored else b""
    return any(character in data for character in characters)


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
