"""Columns as Arrow arrays, read at once to the values that `cells` gives one by one."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.data.cells import EMPTY, PLAIN, Spelling, category_text, is_empty, read_cell
from qad_core.data.typed import category_key

_TRIED_FIRST = 64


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
