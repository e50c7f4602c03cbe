"""Read the cells of a frame, a 2-D array or a list of dicts, for a `ColumnEncoder`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.cells import Spelling, as_decimals, category_text, read_cell
from qad_core.data.columns import find_columns, list_names, name_order, numbered_names
from qad_core.data.kinds import as_typed_rows, find_kind, identifier, long_codes, typed_column
from qad_core.data.reading import ContextOptions, FileOptions
from qad_core.data.typed import Kind, TypedRows
from qad_core.data.whole_columns import as_cells, distinct_cells, is_mixed, read_column
from qad_core.encoders.rows import are_records, as_rows, column_at, names_of

if TYPE_CHECKING:
    from qad_core.encoders.columns import ColumnEncoder, InputColumn

_CELL_BY_CELL = 16  # Up to this many rows, Python is quicker than a call into Arrow per column.


def typed_rows(
    rows: Any, ignore: Sequence[str] = (), context: ContextOptions | None = None
) -> TypedRows:
    """Find each column's kind, leave out identifiers, and read the rest in order of name.

    The columns that a `context` names are never taken for identifiers.
    """
    if isinstance(rows, TypedRows):
        return rows
    rows = pd.DataFrame(rows) if are_records(rows) else as_rows(rows)
    found = names_of(rows)
    names = found or numbered_names(rows.shape[1])
    find_columns(names, names)  # Refuses two columns of one name.
    left_out = {names[i]: "ignored" for i in find_columns(names, ignore, "")}
    if not len(rows):
        raise QadError("There are no rows to fit on.")
    columns, context = {}, context or ContextOptions()
    by, time = (
        find_columns(names, [name] if name else [], f"See --{key}.")
        for key, name in (("by", context.by), ("time", context.time))
    )
    for i, name in sorted(enumerate(names), key=lambda pair: name_order(pair[1])):
        if name not in left_out:
            values = _typed(column_at(rows, i), name, i in by)
            if (
                found
                and i not in by + time
                and (reason := identifier(values, name, context.in_series))
            ):
                left_out[name] = reason
            else:
                columns[name] = values
    if not columns:
        raise QadError(f"No column is left to use. Left out: {list_names(list(left_out))}.")
    typed = as_typed_rows(columns)
    return replace(typed, inputs=tuple(names), left_out=left_out, named=found is not None)


def read_values(encoder: "ColumnEncoder", rows: Any, first_row: int) -> Floats:
    """Return (n, columns): a number, a date's seconds, or a category's place."""
    values = _read_rows(encoder, as_rows(rows), first_row)
    return as_decimals(values) if encoder.decimals else values


def _read_rows(encoder: "ColumnEncoder", rows: Any, first_row: int) -> Floats:
    if are_records(rows):
        picked = [_pick(encoder, row, i) for i, row in enumerate(rows, first_row)]
        return _read_cells(encoder, picked, first_row)
    positions, spelling = _find(encoder, rows), _spelling(encoder.reading)
    numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf" and not spelling.missing
    if numeric and set(encoder.kinds.values()) == {"number"} and not np.isinf(rows).any():
        return rows.take(positions, axis=1).astype(np.float64, copy=False)
    if len(rows) <= _CELL_BY_CELL:
        cells = rows.to_numpy(object) if isinstance(rows, pd.DataFrame) else rows
        return _read_cells(encoder, cells[:, positions], first_row)
    read = [
        _read_all(column, column_at(rows, i), first_row, spelling)
        for column, i in zip(encoder.columns, positions, strict=True)
    ]
    return np.array(read).T


@lru_cache(maxsize=16)
def _spelling(reading: FileOptions) -> Spelling:
    """Text in memory is read like the model's file, except that 1.5 is always 1.5."""
    marks = ",." if reading.decimal == "," else "."
    return Spelling(marks, bool(reading.decimal), lambda: reading.day_first, reading.missing)


def _read(column: "InputColumn", cell: Any, row: int, spelling: Spelling) -> float:
    if column.kind == "category":
        return column.place(category_text(cell))
    return read_cell(cell, column.kind, column.name, row, spelling)


def _read_all(column: "InputColumn", cells: Any, first_row: int, spelling: Spelling) -> Floats:
    if is_mixed(cells):  # As text, its numbers would depend on the decimal mark.
        return np.array([_read(column, c, i, spelling) for i, c in enumerate(cells, first_row)])
    if column.kind != "category":
        return read_column(as_cells(cells), column.kind, column.name, spelling, first_row)
    codes, distinct = distinct_cells(as_cells(cells))
    return np.array([_read(column, cell, 0, spelling) for cell in distinct], np.float64)[codes]


def _find(encoder: "ColumnEncoder", rows: pd.DataFrame | NDArray) -> list[int]:
    """Return the position of each of the encoder's columns."""
    found = names_of(rows)
    if found is None or not encoder.named:
        if rows.shape[1] != len(encoder.inputs):
            raise QadError(
                f"X has {rows.shape[1]} features, but the model is expecting "
                f"{len(encoder.inputs)} features as input."
            )
        found = encoder.inputs
    return _positions(found, encoder.names)


def _pick(encoder: "ColumnEncoder", record: Mapping[str, Any], row: int) -> list[Any]:
    cells = list(record.values())
    try:
        return [cells[i] for i in _positions(tuple(record), encoder.names)]
    except QadError as error:
        raise QadError(f"Data row {row + 1:,}: {error}") from None


def _read_cells(encoder: "ColumnEncoder", rows: Any, first_row: int) -> Floats:
    spelling = _spelling(encoder.reading)
    values = [
        [
            _read(column, cell, i, spelling)
            for column, cell in zip(encoder.columns, row, strict=True)
        ]
        for i, row in enumerate(rows, first_row)
    ]
    return np.array(values, np.float64).reshape(len(rows), len(encoder.columns))


def _typed(column: pd.Series | NDArray, name: str, category: bool) -> pd.Series:
    cells = as_cells(column)
    if category or isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(typed_column(cells, name, "category"))
    if column.dtype.kind in "biuf":
        kind: Kind = "category" if long_codes(cells) else "number"
    else:
        kind = find_kind(cells, name)
    return pd.Series(typed_column(cells, name, kind))


@lru_cache(maxsize=16)
def _positions(found: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    return find_columns(found, wanted, "Columns are matched by name.")
