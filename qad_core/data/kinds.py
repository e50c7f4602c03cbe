"""What a whole column holds: numbers, dates or categories, or else names for its rows."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qad_core.base.errors import QadError
from qad_core.data.cells import EMPTY, PLAIN, Spelling, number, seconds, tidy
from qad_core.data.dates import UnclearDate
from qad_core.data.layout import NUMBER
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
_WITH_UNIT = re.compile(r"-?[$€£¥] ?-?[\d.,]+|-?[\d.,]+(?: ?[%$€£¥°]\w?| [^\W\d][\w/²³]{0,4})")
_GROUPS = r"[-+]?\d{1,3}(?:(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3}){1,2}|(?:\.\d{3})+,\d+)"
_ID_NAME = re.compile(r"(?i:^(id|uuid|guid|index|unnamed.*)$|[\W_](id|uuid)$|^id[\W_])|[a-z]I[dD]$")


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
        return "date" if _compact_dates(values[~np.isnan(values)]) else "number"
    if not is_text(cells):
        return "number"

    codes, distinct = distinct_cells(cells)
    sampled = zip(distinct[:_SAMPLED], np.bincount(codes), strict=False)
    filled = {text: n for text, n in sampled if text and tidy(text).lower() not in EMPTY}
    tests: dict[Kind | None, Callable[[str], Any]] = {
        "number": lambda text: _reads(number, text, spelling) or _looks_numeric(text),
        "date": lambda text: _reads(seconds, text, PLAIN),
        None: lambda text: _WITH_UNIT.fullmatch(tidy(text)),
    }
    for kind, test in tests.items():
        fitting = {text: n for text, n in filled.items() if test(text)}
        share = sum(fitting.values()) / max(sum(filled.values()), 1)
        many = len(fitting) > FEW and share > 0.5
        if kind and (many or share > 0.95):
            return kind
        if many:
            raise QadError(
                f"Column {name!r} holds numbers with a unit, such as {next(iter(fitting))[:40]!r}. "
                "Remove the unit, or name the column in --ignore or --category."
            )
    return "category"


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
            values.append(read_column(as_cells(column), kinds[name], name))
    return TypedRows(np.array(values, np.float64).T, kinds, categories, tuple(columns))


def identifier(column: pd.Series, name: str) -> str | None:
    """Say why a typed column only names its rows, or return None if it describes them."""
    kind, filled = kind_of(column), column.dropna()
    if kind == "date" or (kind == "number" and (filled != filled.round()).any()):
        return None
    n, distinct = len(filled), filled.nunique()
    if named_as_identifier(name) and ((kind == "number" and distinct > FEW) or distinct == n > 2):
        return "an identifier"
    if kind == "category":
        return "an identifier or free text" if distinct > max(n / 2, FEW) else None
    # Measured whole numbers this close together would repeat about n²/2span times.
    if distinct == n > FEW and n * n > 16 * (filled.max() - filled.min() + 1):
        return "a counter"
    return None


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
    if not len(values) or values.min() < 19000101 or values.max() > 20991231:
        return False
    return all(_reads(seconds, str(value), PLAIN) for value in np.unique(values))
