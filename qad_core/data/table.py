"""One parsed dataset, and the checks that every dataset passes on its way in."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qad_core.base.errors import QadError
from qad_core.data.typed import Kind, TypedRows

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio.


@dataclass(frozen=True, eq=False)
class Pool:
    """Positions in a table."""

    normal: NDArray[np.intp]
    anomalies: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Table:
    """The distinct rows of a dataset, in the order of its source. The arrays are read-only."""

    values: NDArray[np.float64]
    """(n, d) numbers, NaN for an empty cell; a category column holds positions in `categories`."""
    labels: NDArray[np.int64]
    """(n,), 1 for an anomaly and 0 for a normal row."""
    columns: tuple[str, ...]
    categories: Mapping[str, tuple[str, ...]]
    """The sorted texts of each category column."""
    source_rows: NDArray[np.int64]
    """(n,), each row's first position among the source's data rows, counted from 0."""
    n_source_rows: int
    """The number of data rows in the source, duplicates included."""
    digest: str
    """SHA-256 of the values, labels, columns and categories, whatever file they came from."""
    parts: NDArray[np.int8] | None = None
    """(n,), for a split by time or group: 0 may train, 1 may validate and 2 may test."""
    notes: tuple[str, ...] = ()
    """What a user should know about how their file was read."""
    dates: tuple[str, ...] = ()
    """The columns that hold dates, in seconds since 1970."""
    blocks: NDArray[np.int64] | None = None
    """(n,), for rows in context: those with one number count as one in an interval."""

    def typed(self, index: NDArray[np.intp]) -> TypedRows:
        """The rows at these positions."""
        kinds: dict[str, Kind] = dict.fromkeys(self.columns, "number")
        kinds |= dict.fromkeys(self.dates, "date")
        kinds |= dict.fromkeys(self.categories, "category")
        return TypedRows(self.values[index], kinds, self.categories, self.columns)

    def part(self, number: int) -> Pool:
        """The rows that have this number in `parts`."""
        assert self.parts is not None
        normal, anomalies = self.normal_index, self.anomaly_index
        return Pool(
            normal[self.parts[normal] == number], anomalies[self.parts[anomalies] == number]
        )

    @cached_property
    def normal_index(self) -> NDArray[np.intp]:
        """Positions of the normal rows."""
        return np.flatnonzero(self.labels == 0)

    @cached_property
    def anomaly_index(self) -> NDArray[np.intp]:
        """Positions of the anomalies."""
        return np.flatnonzero(self.labels == 1)


def make_table(
    values: ArrayLike,
    labels: ArrayLike,
    columns: Sequence[str],
    categories: Mapping[str, tuple[str, ...]] | None = None,
    *,
    dates: Sequence[str] = (),
    gaps: bool = False,
    parts: NDArray[np.int8] | None = None,
    notes: Sequence[str] = (),
) -> Table:
    """Check a source's rows and keep the first of each set of equal values and label.

    With `gaps`, NaN stands for an empty cell.
    """
    values, labels = np.asarray(values, dtype=np.float64), np.asarray(labels)
    categories = dict(categories or {})
    if not columns:
        raise QadError("There is no column besides the label.")
    if gaps:
        values = np.where(np.isnan(values), np.nan, values)  # One pattern of bits, for the hashes.
    else:
        check_finite(values, columns)
    check_labels(labels)

    first = _first_occurrences([*values.T, labels])
    kept_values = np.ascontiguousarray(values[first])
    kept_values += 0.0  # Turns -0.0 into 0.0, so that equal tables have equal bytes.
    kept_labels = labels[first].astype(np.int64)

    digest = hashlib.sha256(json.dumps([list(columns), categories], sort_keys=True).encode())
    digest.update(kept_values.data)
    digest.update(kept_labels.data)
    if parts is not None:
        parts = parts[first]
        digest.update(parts.data)
    for array in (kept_values, kept_labels, first):
        array.setflags(write=False)
    facts = len(values), digest.hexdigest(), parts, tuple(notes), tuple(dates)
    return Table(kept_values, kept_labels, tuple(columns), categories, first, *facts)


def without_columns(table: Table, names: Sequence[str]) -> Table:
    """Rows that differed only in these columns become duplicates, and are dropped as such."""
    kept = [name for name in table.columns if name not in names]
    narrow = make_table(
        table.values[:, [table.columns.index(name) for name in kept]],
        table.labels,
        kept,
        {name: levels for name, levels in table.categories.items() if name in kept},
        dates=[name for name in table.dates if name in kept],
        gaps=True,
        parts=table.parts,
        notes=[*table.notes, f"Left out as asked: {', '.join(names)}."],
    )
    rows = table.source_rows[narrow.source_rows]
    return replace(narrow, source_rows=rows, n_source_rows=table.n_source_rows)


def cell_name(row: int, column: str) -> str:
    """Name a cell for a message. `row` counts from 0; people count from 1."""
    return f"Data row {row + 1:,}, column {column!r},"


def check_finite(values: NDArray, columns: Sequence[str], first_row: int = 0) -> None:
    """Refuse NaN and infinity in (n, d) values whose first row is the source's `first_row`."""
    finite = np.isfinite(values)
    if not finite.all():
        row, column = divmod(int(finite.argmin()), len(columns))
        raise QadError(
            f"{cell_name(first_row + row, columns[column])} is {values[row, column]}, which is "
            "not a finite number. Correct the value or remove the row."
        )


def check_labels(labels: NDArray) -> None:
    """Refuse anything but 0 and 1, with both present."""
    if len(labels) == 0:
        raise QadError("There are no data rows.")
    valid = (labels == 0) | (labels == 1)
    if not valid.all():
        row = int(valid.argmin())
        raise QadError(
            f"Data row {row + 1:,} has the label {labels[row]:g}. "
            "A label is 0 for a normal row or 1 for an anomaly."
        )
    if labels.min() == labels.max():
        kind = "anomalies" if labels[0] else "normal"
        raise QadError(
            f"There is one class only: all {len(labels):,} rows are {kind}. "
            "A comparison needs both normal rows and anomalies."
        )


def _first_occurrences(columns: list[NDArray], salt: int = 0) -> NDArray[np.int64]:
    """Sorted positions of the first row of each kind. Sorting hashes beats sorting wide rows."""
    hashes = np.full(len(columns[0]), salt, dtype=np.uint64)
    for column in columns:
        hashes ^= np.add(column, 0.0, dtype=np.float64).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _ODD_MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    _, first, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    originals = first[kinds]
    if all(np.array_equal(column, column[originals], equal_nan=True) for column in columns):
        return np.sort(first)
    return _first_occurrences(columns, salt + 1)  # Two different rows shared a hash.
