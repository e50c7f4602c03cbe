"""From columns of numbers, categories and dates, with empty cells, to a matrix of floats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.cells import Kind, category_key, category_text, read_cell
from qad_core.data.columns import find_columns, list_names, name_order, numbered_names
from qad_core.data.dates import CYCLES, cycles
from qad_core.data.kinds import FEW, find_kind, identifier, kind_of, typed_column
from qad_core.data.split import typical
from qad_core.data.whole_columns import as_cells, distinct_cells, read_column
from qad_core.encoders.rows import are_records, as_rows, column_at, names_of

_CELL_BY_CELL = 16  # Up to this many rows, Python is quicker than a call into Arrow per column.
_TRUTHS = {"yes": "true", "y": "true", "no": "false", "n": "false"}  # as JSON or Parquet has them


@dataclass(frozen=True)
class InputColumn:
    """One input column, as the training rows had it."""

    name: str
    kind: Kind
    fill: float = 0.0
    """The median, which stands in for an empty number or date."""
    levels: tuple[str, ...] = ()
    """The keys of the categories, commonest first; "" is the empty cell."""
    seen_once: float = 0.0
    """The share of rows whose category no other row has, which is how often a new one is unseen."""

    @classmethod
    def fit(cls, name: str, values: pd.Series) -> Self:
        kind = kind_of(values)
        if kind == "category":
            counts = values.value_counts(dropna=False).items()
            ranked = sorted((-n, category_key(category_text(text))) for text, n in counts if n)
            once = sum(n == -1 for n, _ in ranked) / max(len(values), 1)
            return cls(name, kind, levels=tuple(key for _, key in ranked), seen_once=once)
        return cls(name, kind, typical(read_column(as_cells(values), kind, name)))

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """What each of its encoded columns holds."""
        if self.kind == "category":
            return (*(f"={level}" for level in self.levels[:FEW]), "rare", "unseen")
        return (*(CYCLES if self.kind == "date" else ("",)), "empty")

    def read(self, cell: Any, row: int) -> float:
        """Return a number, a date's seconds, or which of `parts` a category sets."""
        if self.kind == "category":
            return self._places.get(category_key(category_text(cell)), len(self.parts) - 1)
        return read_cell(cell, self.kind, self.name, row)

    def read_all(self, column: pd.Series | NDArray, first_row: int) -> Floats:
        if self.kind != "category":
            return read_column(as_cells(column), self.kind, self.name, first_row=first_row)
        codes, distinct = distinct_cells(as_cells(column))
        return np.array([self.read(cell, 0) for cell in distinct], np.float64)[codes]

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {level: min(place, FEW) for place, level in enumerate(self.levels)}
        return {truth: places[word] for word, truth in _TRUTHS.items() if word in places} | places


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """Encodes each row by itself, unscaled. Its state is plain values.

    A number gives its value, and a date its time of day and weekday on circles; each also gets an
    "empty" indicator. A category gives an indicator for each of its 16 commonest levels, one for
    the rarer ones and one for unseen ones. Columns that are constant in training are kept.
    """

    inputs: tuple[str, ...]
    """Every column of the training rows, in their order, which is how an array is matched."""
    columns: tuple[InputColumn, ...]
    """Those that are used, in order of name, so that the order of a file's columns is nothing."""
    left_out: dict[str, str]
    """The reason for each of the others."""
    named: bool
    """False if it was fitted on an array."""

    @classmethod
    def fit(cls, rows: Any, ignore: Sequence[str] = ()) -> Self:
        """Learn from a frame, a 2-D array or a list of dicts. An array has no identifiers."""
        rows = pd.DataFrame(rows) if are_records(rows) else as_rows(rows)
        found = names_of(rows)
        names = found or numbered_names(rows.shape[1])
        find_columns(names, names)  # Refuses two columns of one name.
        left_out = {names[i]: "ignored" for i in find_columns(names, ignore, "")}
        if not len(rows):
            raise QadError("There are no rows to fit on.")
        columns = []
        for i, name in sorted(enumerate(names), key=lambda pair: name_order(pair[1])):
            if name not in left_out:
                values = _typed(column_at(rows, i), name)
                if found and (reason := identifier(values, name)):
                    left_out[name] = reason
                else:
                    columns.append(InputColumn.fit(name, values))
        if not columns:
            raise QadError(f"No column is left to use. Left out: {list_names(list(left_out))}.")
        return cls(tuple(names), tuple(columns), left_out, found is not None)

    def describe_inputs(self, estimator: Any) -> None:
        """Set the attributes by which scikit-learn knows what an estimator was fitted on."""
        estimator.n_features_in_ = len(self.inputs)
        vars(estimator).pop("feature_names_in_", None)
        if self.named:
            estimator.feature_names_in_ = np.array(self.inputs, dtype=object)

    def refit(self, rows: Any) -> Self:
        """Keep the columns and their kinds, and learn levels and fills again from these rows."""
        if are_records(rows):
            rows = np.array([self._pick(row, i) for i, row in enumerate(rows)], dtype=object)
            positions = list(range(len(self.columns)))
        else:
            positions = self._find(rows := as_rows(rows))
        columns = (
            InputColumn.fit(
                c.name, pd.Series(typed_column(as_cells(column_at(rows, i)), c.name, c.kind))
            )
            for c, i in zip(self.columns, positions, strict=True)
        )
        return replace(self, columns=tuple(columns))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The input columns that are used."""
        return tuple(column.name for column in self.columns)

    @cached_property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns}

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """(d,), the position in `names` of the column that each encoded column comes from."""
        return np.repeat(np.arange(len(self.columns)), [len(c.parts) for c in self.columns])

    @cached_property
    def indicator(self) -> NDArray[np.bool_]:
        """(d,), true for the encoded columns that are 0 or 1 by construction."""
        return np.array([p not in ("", *CYCLES) for c in self.columns for p in c.parts])

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """A name for each encoded column, such as `amount`, `city=paris` or `amount (empty)`."""
        return tuple(
            column.name + (part if part[:1] in "=" else f" ({part})")
            for column in self.columns
            for part in column.parts
        )

    def transform(self, rows: Any, first_row: int = 0) -> Floats:
        """Return (n, d) finite floats for a frame, a 2-D array or a list of dicts.

        Messages count the rows from `first_row`.
        """
        values = self._read(as_rows(rows), first_row)
        encoded = np.zeros((len(values), len(self.sources)))
        for kind, (which, start, fill) in self._groups.items():
            part = values[:, which]
            if kind == "category":
                encoded[np.arange(len(part))[:, None], start + part.astype(np.intp)] = 1.0
                continue
            empty = np.isnan(part)
            filled = np.where(empty, fill, part)
            for offset, output in enumerate(
                [*(cycles(filled) if kind == "date" else [filled]), empty]
            ):
                encoded[:, start + offset] = output
        return encoded

    @cached_property
    def _groups(self) -> dict[str, tuple[NDArray[np.intp], NDArray[np.intp], Floats]]:
        """For each kind: its columns, where their outputs start, and their fills."""
        kinds = np.array([column.kind for column in self.columns])
        fills = np.array([column.fill for column in self.columns])
        members = {str(kind): np.flatnonzero(kinds == kind) for kind in np.unique(kinds)}
        return {k: (i, np.searchsorted(self.sources, i), fills[i]) for k, i in members.items()}

    def _find(self, rows: pd.DataFrame | NDArray) -> list[int]:
        """Return the position of each of `columns`."""
        found = names_of(rows)
        if found is None or not self.named:
            if rows.shape[1] != len(self.inputs):
                raise QadError(
                    f"X has {rows.shape[1]} features, but the model is expecting "
                    f"{len(self.inputs)} features as input."
                )
            found = self.inputs
        return _positions(found, self.names)

    def _read(self, rows: Any, first_row: int) -> Floats:
        """(n, columns), as `InputColumn.read` gives them."""
        if are_records(rows):
            picked = [self._pick(row, i) for i, row in enumerate(rows, first_row)]
            return self._read_cells(picked, first_row)
        positions = self._find(rows)
        numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf"
        if numeric and set(self._groups) == {"number"} and not np.isinf(rows).any():
            return rows[:, positions].astype(np.float64, copy=False)
        if len(rows) <= _CELL_BY_CELL:
            cells = rows.to_numpy(object) if isinstance(rows, pd.DataFrame) else rows
            return self._read_cells(cells[:, positions], first_row)
        read = [
            c.read_all(column_at(rows, i), first_row)
            for c, i in zip(self.columns, positions, strict=True)
        ]
        return np.array(read).T

    def _pick(self, record: Mapping[str, Any], row: int) -> list[Any]:
        cells = list(record.values())
        try:
            return [cells[i] for i in _positions(tuple(record), self.names)]
        except QadError as error:
            raise QadError(f"Data row {row + 1:,}: {error}") from None

    def _read_cells(self, rows: Any, first_row: int) -> Floats:
        values = [
            [column.read(cell, i) for column, cell in zip(self.columns, row, strict=True)]
            for i, row in enumerate(rows, first_row)
        ]
        return np.array(values, np.float64).reshape(len(rows), len(self.columns))


def _typed(column: pd.Series | NDArray, name: str) -> pd.Series:
    cells = as_cells(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Series(typed_column(cells, name, "category"))
    kind = "number" if column.dtype.kind in "biuf" else find_kind(cells, name)
    return pd.Series(typed_column(cells, name, kind))


@lru_cache(maxsize=16)
def _positions(found: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    return find_columns(found, wanted, "Columns are matched by name.")
