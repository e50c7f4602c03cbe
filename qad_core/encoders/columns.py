"""From columns of numbers, categories and dates, with empty cells, to a matrix of floats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.data.dates import CYCLES, covered_cycles, cycles, plausible_times
from qad_core.data.moving import unix_unit
from qad_core.data.reading import FileOptions
from qad_core.data.typed import Kind, TypedRows, category_key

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
    n_common: int = 16
    """How many levels get an indicator of their own."""
    coded: bool = False
    """Whether a category is one number, its place among `levels`, which are then alphabetical."""

    unit: float = 0.0
    """The seconds in one unit of a number that is a Unix time."""
    n_cycles: int = len(CYCLES)
    """How many of the `CYCLES` of a time the training rows went through."""
    plausible: tuple[float, float] | None = None
    """A time outside these seconds is far off."""

    @classmethod
    def fit(cls, name: str, kind: Kind, values: Floats, texts: Sequence[str], coded: bool) -> Self:
        """`values` is a column of `TypedRows`, and `texts` its categories."""
        if kind != "category":
            return cls._of_numbers(name, kind, values[~np.isnan(values)])
        codes, first, counts = np.unique(values, return_index=True, return_counts=True)
        # Equally common levels go by where they first occur, so that their names change nothing.
        ranked = codes if coded else codes[np.lexsort((first, -counts))]
        levels = tuple(dict.fromkeys(category_key(texts[int(code)]) for code in ranked))
        return cls(name, kind, levels=levels, coded=coded)

    @classmethod
    def _of_numbers(cls, name: str, kind: Kind, filled: Floats) -> Self:
        if not len(filled):
            return cls(name, kind)
        middle = (len(filled) - 1) // 2
        unit = unix_unit(filled) if kind == "number" else 0.0
        column = cls(name, kind, float(np.partition(filled, middle)[middle]), unit=unit)
        if not column.is_time:
            return column
        seconds = column.seconds(filled)
        first, last = plausible_times(seconds)
        n_cycles = covered_cycles(seconds[(first <= seconds) & (seconds <= last)])
        return replace(column, n_cycles=n_cycles, plausible=(first, last))

    @property
    def has_indicators(self) -> bool:
        return self.kind == "category" and not self.coded

    @property
    def is_time(self) -> bool:
        return self.kind == "date" or bool(self.unit)

    def seconds(self, values: Floats) -> Floats:
        return np.floor(values * self.unit) if self.unit else values

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """What each of its encoded columns holds."""
        if self.has_indicators:
            common = (f"={level}" for level in self.levels[: self.n_common])
            return (*common, "rare", "unseen") if self.n_common else ("rare",)
        if self.is_time:
            return (*CYCLES[: self.n_cycles], *["far off"] * bool(self.plausible), "empty")
        return ("", "empty")

    def place(self, text: str) -> int:
        """Return a category's position in `levels`, or their number if it is unseen."""
        return self._places.get(category_key(text), len(self.levels))

    def part(self, places: Floats | int) -> Floats:
        """Return which of `parts` each level sets."""
        unseen = len(self.parts) - 1
        return np.where(places < len(self.levels), np.minimum(places, self.n_common), unseen)

    def encode(self, cells: Floats, out: Floats) -> None:
        """Fill in the `parts` of a time, or of a category that has indicators."""
        if self.has_indicators:
            out[np.arange(len(cells)), self.part(cells).astype(np.intp)] = 1.0
            return
        out[:, -1] = empty = np.isnan(cells)
        seconds = self.seconds(np.where(empty, self.fill, cells))
        out[:, : self.n_cycles] = np.transpose(cycles(seconds))[:, : self.n_cycles]
        if self.plausible:
            out[:, -2] = (seconds < self.plausible[0]) | (seconds > self.plausible[1])

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {level: place for place, level in enumerate(self.levels)}
        return {alias: p for level, p in places.items() for alias in _aliases(level)} | places


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """Encodes each row by itself, unscaled. Its state is plain values.

    A number gives its value. A date or a Unix time gives its time of day and its weekday on
    circles, if the training rows went through them, and whether it is far off. Each also gets an
    "empty" indicator. A category gives an indicator for each of its 16 commonest levels, one for
    the rarer ones and one for unseen ones. Columns that are constant in training are kept.
    """

    inputs: tuple[str, ...]
    """Every column of the training rows, in their order, which is how an array is matched."""
    columns: tuple[InputColumn, ...]
    """Those that are used. A user's are sorted by name, so column order does not matter."""
    left_out: dict[str, str]
    """The reason for each of the others."""
    named: bool
    """False if it was fitted on an array."""
    decimals: bool = False
    """Whether 14.62 in float32 is read as 14.62. Only models of 0.1.0 take it as it is stored."""
    reading: FileOptions = field(default_factory=FileOptions)
    """How the file of training rows was read, if there was one."""

    @classmethod
    def fit(cls, rows: Any, ignore: Sequence[str] = (), *, coded: bool = False) -> Self:
        """Learn from a frame, a 2-D array, a list of dicts or `TypedRows`.

        An array has no identifiers. `coded` gives each category one number, and no indicators.
        """
        if not isinstance(rows, TypedRows):
            from qad_core.encoders.reading import typed_rows

            rows = typed_rows(rows, ignore)
        columns = (
            InputColumn.fit(name, kind, values, rows.categories.get(name, ()), coded)
            for (name, kind), values in zip(rows.kinds.items(), rows.values.T, strict=True)
        )
        return cls(rows.inputs, tuple(columns), rows.left_out, rows.named, decimals=True)

    def describe_inputs(self, estimator: Any) -> None:
        """Set the attributes by which scikit-learn knows what an estimator was fitted on."""
        estimator.n_features_in_ = len(self.inputs)
        vars(estimator).pop("feature_names_in_", None)
        if self.named:
            estimator.feature_names_in_ = np.array(self.inputs, dtype=object)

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

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Each input column's first encoded column."""
        return np.flatnonzero(np.diff(self.sources, prepend=-1))

    @cached_property
    def of_category(self) -> NDArray[np.bool_]:
        """(d,), true for the indicators of categories."""
        return np.array([column.has_indicators for column in self.columns])[self.sources]

    @cached_property
    def has_own_scale(self) -> NDArray[np.bool_]:
        """(d,), true for those and for points on a circle, whose distances mean something."""
        return self.of_category | [part in CYCLES for c in self.columns for part in c.parts]

    def transform(self, rows: Any, first_row: int = 0) -> Floats:
        """Return (n, d) finite floats for rows in any form that `fit` takes."""
        return self.encode(self.read(rows, first_row))

    def read(self, rows: Any, first_row: int = 0) -> Floats:
        """Return the (n, columns) cells: numbers, dates in seconds, NaN, and categories' places.

        Messages count the rows from `first_row`.
        """
        if isinstance(rows, TypedRows):
            return self._with_places(rows)
        from qad_core.encoders.reading import read_values

        return read_values(self, rows, first_row)

    def encode(self, cells: Floats) -> Floats:
        encoded = np.zeros((len(cells), len(self.sources)))
        plain, fills, others = self._plain_numbers
        numbers = cells.take(plain, axis=1)
        encoded[:, self.starts[plain] + 1] = empty = np.isnan(numbers)
        encoded[:, self.starts[plain]] = np.where(empty, fills, numbers)
        for i in others:
            column, start = self.columns[i], self.starts[i]
            column.encode(cells[:, i], encoded[:, start : start + len(column.parts)])
        return encoded

    @cached_property
    def _plain_numbers(self) -> tuple[NDArray[np.intp], Floats, list[int]]:
        """The columns that are encoded all at once, their fills, and the other columns."""
        other = np.array([column.has_indicators or column.is_time for column in self.columns])
        fills = np.array([column.fill for column in self.columns])
        return np.flatnonzero(~other), fills[~other], np.flatnonzero(other).tolist()

    def _with_places(self, rows: TypedRows) -> Floats:
        """Return the values of rows with these very columns, and each category as its place."""
        values = rows.values.copy() if rows.categories else rows.values
        for column, cells in zip(self.columns, values.T, strict=True):
            if texts := rows.categories.get(column.name):
                codes, which = np.unique(cells, return_inverse=True)
                cells[:] = np.array([column.place(texts[int(code)]) for code in codes])[which]
        return values


def _aliases(level: str) -> list[str]:
    """Other spellings of a level. Models of 0.1.0 hold intervals and float32 as Arrow has them."""
    if ends := re.fullmatch(r"\{'left': (.+), 'right': (.+)\}", level):
        return [f"({ends[1]}, {ends[2]}]", f"[{ends[1]}, {ends[2]})"]
    if re.fullmatch(r"-?\d+\.\d{9,17}", level):
        return [str(np.float32(level))]
    return [_TRUTHS.get(level) or category_key(level)]
