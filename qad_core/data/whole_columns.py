"""Columns as Arrow arrays, read at once to the values that `cells` gives one by one."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.data.cells import PLAIN, Spelling, category_text, cell_text, read_cell
from qad_core.data.typed import category_key


def read_column(
    cells: pa.Array, kind: str, name: str, spelling: Spelling = PLAIN, first_row: int = 0
) -> Floats:
    """Read numbers or dates as `read_cell` does. `first_row` is the first cell's data row."""
    values = read_at_once(cells, kind, spelling)
    if values is None and is_text(cells):  # Mostly, only spaces or a word for "empty" stop Arrow.
        trimmed = pc.ascii_trim_whitespace(cells)
        empty = pc.is_in(pc.ascii_lower(trimmed), pa.array(spelling.empty_texts))
        values = read_at_once(pc.if_else(empty, None, trimmed), kind, spelling)
    if values is not None:
        marks = spelling.empty_values[kind]
        return np.where(np.isin(values, marks), np.nan, values) if marks else values
    codes, distinct = distinct_cells(cells)
    rows = np.unique(codes, return_index=True)[1] + first_row
    found = [read_cell(c, kind, name, r, spelling) for c, r in zip(distinct, rows, strict=True)]
    return np.array(found, dtype=np.float64)[codes]


def read_at_once(cells: pa.Array, kind: str, spelling: Spelling) -> Floats | None:
    """Let Arrow read a column whose cells are all plain, or else return None."""
    text = is_text(cells)
    # Arrow words an error for every cell that it fails on, so a few are tried first.
    if text and len(cells) > 64 and read_at_once(cells[:64], kind, spelling) is None:
        return None
    try:
        if kind == "date":
            if not (text or pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
                return None
            moments = cells.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
            whole = moments.astype("datetime64[s]").astype(np.int64)
            return np.where(np.isnat(moments), np.nan, whole)
        if text and spelling.decimal[0] == ",":
            if holds(cells, b"."):
                return None
            cells = pc.replace_substring(cells, ",", ".")
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    if text and np.count_nonzero(np.isnan(values)) > cells.null_count:
        return None
    return values if spelling.infinite or not np.isinf(values).any() else None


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


def as_cells(column: Any) -> pa.Array:
    """Return any column as Arrow's numbers, times or text. Other cells become their `cell_text`."""
    cells = column
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
            codes = column.array.codes
            return as_cells(column.dtype.categories).take(pa.array(codes, mask=codes < 0))
        try:
            cells = None if is_mixed(column) else pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):
            cells = None
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if cells is not None:
        if pa.types.is_dictionary(cells.type):
            return as_cells(cells.dictionary).take(cells.indices)
        if pa.types.is_duration(cells.type):
            return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
        if pa.types.is_primitive(cells.type):
            return cells.cast(pa.float32()) if pa.types.is_float16(cells.type) else cells
        with suppress(pa.ArrowException):  # Not so lists, intervals, and bytes that are no text.
            if not isinstance(cells.type, pa.BaseExtensionType):
                return cells.cast(pa.large_string())
    values = column.to_pylist() if hasattr(column, "to_pylist") else column
    texts = (cell_text(cell).encode(errors="backslashreplace") or None for cell in values)
    return pa.array(texts, pa.large_string())


def joined(pieces: Sequence[pa.Array]) -> pa.Array:
    """Return a column from its pieces: as text, if they differ in type."""
    if len({piece.type for piece in pieces}) > 1:
        pieces = [piece.cast(pa.large_string()) for piece in pieces]
    return pa.concat_arrays(pieces) if pieces[1:] else pieces[0]


def is_mixed(column: Any) -> bool:
    """True for Python objects of several types, which Arrow would force into the first one's."""
    if getattr(column, "dtype", object) != np.dtype(object):
        return False
    found = pd.api.types.infer_dtype(column)  # "date" may be dates beside dates with a time.
    return found in ("mixed", "mixed-integer", "date")


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.large_string(), pa.string())


def holds(texts: pa.Array, characters: bytes) -> bool:
    """False if no text holds any of these ASCII characters: a quick look before a slow one."""
    stored = texts.buffers()[2]
    data = stored.to_pybytes() if stored else b""
    return any(character in data for character in characters)
