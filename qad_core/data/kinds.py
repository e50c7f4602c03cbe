"""What a whole column holds: numbers, dates or categories, or else names for its rows."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qad_core.base.errors import QadError
from qad_core.data.cells import NUMBER, PLAIN, UNIT, Spelling, as_decimals, number, seconds, tidy
from qad_core.data.columns import list_names
from qad_core.data.dates import UnclearDate
from qad_core.data.moving import only_moves_on, unix_unit
from qad_core.data.typed import Kind, TypedRows
from qad_core.data.whole_columns import (
    as_cells,
    distinct_cells,
    is_text,
    read_at_once,
    read_categories,
    read_column,
)

FEW = 16  # Up to this many distinct values, a column may well be a set of codes.
_SAMPLED = 2000  # distinct cells
_MANY = 100  # Whole numbers that repeat are taken for a measurement's, up to this many.
_WITH_UNIT = re.compile(
    r"-?[\d.,]+(?: ?°\w?| [^\W\d][\w/²³]{0,4})|-?\d+[.,]\d+[^\W\d]{1,3}|\D{1,4} -?[\d,]+[.,]\d\d"
    r"|-?\d+(?i:[mμun]s|sec|min|[kmg]i?b|kg|[kcm]m|kwh?|hz|rpm)"  # Other letters may be a code's.
)
_MAY_COUNT = re.compile(r"(?i)\d|true|false|inf|∞")  # Nothing else is a number or a date.
_GROUPS = r"[-+]?\d{1,3}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3}){1,2}|(?:\.\d{3})+,\d+)"
_CODE = r"(?i)^([a-z]+[-_]?\d|\d+[-_]?[a-z])[\w-]*$"
_ID_NAME = re.compile(
    r"(?i:^(id|uuid|guid|index|unnamed.*)$|[\W_](id|uuid)$|^id[\W_]\D)|[a-z]I[dD]$"
    # In one letter case, only the noun tells CUSTOMERID from PAID or LIQUID.
    r"|(?i:(customer|client|user|account|card|merchant|order|invoice|transaction|product|item"
    r"|session|event|record|row|device|machine|sensor|patient|employee)id$)"
)


def typed_column(
    cells: pa.Array, name: str, kind: Kind, spelling: Spelling = PLAIN, first_row: int = 0
) -> Any:
    """Return floats, `datetime64` values or a categorical, with empty cells as pandas has them."""
    if kind == "category":
        return read_categories(cells)
    values = read_column(cells, kind, name, spelling, first_row)
    return values if kind == "number" else values.astype("datetime64[s]")


def find_kind(cells: pa.Array, name: str, spelling: Spelling = PLAIN) -> Kind:
    """Judge a column by most of its cells, so that a stray one is refused when it is read."""
    if pa.types.is_temporal(cells.type):
        return "date"
    if pc.all(cells.is_null(nan_is_null=True)).as_py():
        return "category"  # Any value that it gets later is then an unseen one.
    values = read_at_once(cells, "number", spelling)
    if values is not None:
        if _compact_dates(values):
            return "date"
        return "category" if long_codes(cells) else "number"
    if not is_text(cells):
        return "number"

    codes, distinct = distinct_cells(cells)
    sampled = zip(distinct[:_SAMPLED], np.bincount(codes), strict=False)
    filled = {t: n for t, n in sampled if t and tidy(t).lower() not in spelling.empty_texts}
    if 2 * sum(n for text, n in filled.items() if _MAY_COUNT.search(text)) <= sum(filled.values()):
        return "category"
    tests: dict[Kind | None, Callable[[str], Any]] = {
        "number": lambda text: _reads(number, text, spelling) or _looks_numeric(text),
        "date": lambda text: _reads(seconds, text, PLAIN),
        None: lambda text: _WITH_UNIT.fullmatch(tidy(text)),
    }
    for kind, test in tests.items():
        fitting = {text: n for text, n in filled.items() if test(text)}
        share = sum(fitting.values()) / sum(filled.values())
        many = len(fitting) > FEW and share > 0.5
        if kind == "number" and (many or share > 0.95):
            units = {unit for text in fitting for unit in re.findall(UNIT, text.lower())}
            if len(units) > 1:
                raise QadError(
                    f"Column {name!r} mixes the units {list_names(sorted(units))}. Convert them "
                    "to one, or name the column in --ignore or --category."
                )
            return "category" if _codes_with_letters(cells, list(fitting)) else kind
        if kind and (many or share > 0.95):
            return kind
        if many:
            raise QadError(
                f"Column {name!r} holds numbers with a unit, such as {next(iter(fitting))[:40]!r}. "
                "Remove the unit, or name the column in --ignore or --category."
            )
    return "category"


def long_codes(cells: pa.Array) -> bool:
    """True for whole numbers, such as accounts, that repeat and have more digits than a float."""
    if pa.types.is_floating(cells.type):
        return False
    first = (str(cell).lstrip("-") for cell in cells.drop_null()[:100].to_pylist())
    # Times in nanoseconds are as long, but end in zeros or never repeat.
    if not any(len(t) > 15 and t.isdigit() and int(t) > 2**53 and int(t) % 1000 for t in first):
        return False
    return 2 * len(cells.cast(pa.large_string()).cast(pa.float64()).unique()) <= len(cells)


def _codes_with_letters(cells: pa.Array, numbers: list[str]) -> bool:
    """Invoices such as 545220 and C545221, as opposed to counts with a typing error."""
    if not all(text.strip().isdigit() for text in numbers):
        return False
    n_codes = pc.match_substring_regex(cells.unique(), _CODE).true_count
    widths = {len(text.strip()) for text in numbers}
    return bool(n_codes > 2 or (n_codes and len(widths) == 1 and min(widths) > 3))


def kind_of(column: pd.Series) -> Kind:
    """The kind of a column that `typed_column` made."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    return "date" if column.dtype.kind == "M" else "number"


def as_typed_rows(columns: Mapping[str, pd.Series]) -> TypedRows:
    """Put columns that `typed_column` made side by side."""
    kinds = {name: kind_of(column) for name, column in columns.items()}
    values, categories = [], {}
    for name, column in columns.items():
        if kinds[name] == "category":
            empty = [""] if column.hasnans else []
            categories[name] = (*empty, *column.cat.categories)
            values.append(column.cat.codes.to_numpy() + np.float64(len(empty)))
        else:
            values.append(as_decimals(read_column(as_cells(column), kinds[name], name)))
    return TypedRows(np.array(values, np.float64).T, kinds, categories, tuple(columns))


def identifier(column: pd.Series, name: str, series: bool = False) -> str | None:
    """Say why a typed column only names its rows, or return None if it describes them.

    In a `series`, a number that keeps rising may well be a measurement.
    """
    if (kind := kind_of(column)) == "date":
        return None
    filled = (column.cat.codes if kind == "category" else column).to_numpy()
    filled = filled[filled >= 0 if kind == "category" else ~np.isnan(filled)]
    if kind == "number" and unix_unit(filled):
        return None
    moving = "a counter or a time, which only moves on"
    counts_up = kind == "number" and not series and only_moves_on(filled)
    if kind == "number" and (filled != filled.round()).any():
        return moving if counts_up else None
    n, distinct = len(filled), len(pd.unique(filled))
    many = kind == "number" and distinct > max(FEW, min(n / 2 - 1, _MANY)) and filled.min() >= 0
    if named_as_identifier(name) and (many or distinct == n > 2):
        return "an identifier"
    if kind == "category":
        return "an identifier or free text" if distinct > max(n / 2, FEW) else None
    # Measured whole numbers this close together would repeat about n²/2span times.
    if distinct == n > FEW and n * n > 16 * (filled.max() - filled.min() + 1):
        return "a counter"
    return moving if counts_up else None


def named_as_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _reads(read: Callable[[str, Spelling], float], text: str, spelling: Spelling) -> bool:
    try:
        read(text, spelling)
    except ValueError as error:
        return isinstance(error, UnclearDate)
    return True


def _looks_numeric(text: str) -> bool:
    """With either decimal mark. Addresses, versions and dates have marks, but not their groups."""
    several = max(text.count("."), text.count(",")) > 1
    return bool(re.fullmatch(_GROUPS if several else NUMBER, text.strip()))


def _compact_dates(values: np.ndarray) -> bool:
    """True for whole numbers such as 20240131."""
    if not 19000101 <= np.nanmin(values) <= np.nanmax(values) <= 20991231:
        return False
    return all(_reads(seconds, str(value), PLAIN) for value in np.unique(values))
