"""From columns of numbers, categories and dates, with empty cells, to a matrix of floats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.data.dates import CYCLES, cycles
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
    seen_once: float = 0.0
    """The share of rows whose category no other row has, which is how often a new one is unseen."""
    n_common: int = 16
    """How many levels get an indicator of their own."""
    coded: bool = False
    """Whether a category is one number, its place among `levels`, which are then alphabetical."""

    @classmethod
    def fit(cls, name: str, kind: Kind, values: Floats, texts: Sequence[str], coded: bool) -> Self:
        """`values` is a column of `TypedRows`, and `texts` its categories."""
        if kind != "category":
            filled = values[~np.isnan(values)]
            median = np.quantile(filled, 0.5, method="lower") if len(filled) else 0.0
            return cls(name, kind, float(median))
        codes, first, counts = np.unique(values, return_index=True, return_counts=True)
        # Equally common levels go by where they first occur, so that their names change nothing.
        ranked = codes if coded else codes[np.lexsort((first, -counts))]
        levels = tuple(dict.fromkeys(category_key(texts[int(code)]) for code in ranked))
        once = float((counts == 1).sum() / max(len(values), 1))
        return cls(name, kind, levels=levels, seen_once=once, coded=coded)

    @property
    def has_indicators(self) -> bool:
        return self.kind == "category" and not self.coded

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """What each of its encoded columns holds."""
        if self.has_indicators:
            return (*(f"={level}" for level in self.levels[: self.n_common]), "rare", "unseen")
        return (*(CYCLES if self.kind == "date" else ("",)), "empty")

    def place(self, text: str) -> int:
        """Return a category's code, or which of `parts` it sets."""
        unseen = len(self.levels) if self.coded else len(self.parts) - 1
        return self._places.get(category_key(text), unseen)

    @cached_property
    def _places(self) -> dict[str, int]:
        last = len(self.levels) if self.coded else self.n_common
        places = {level: min(place, last) for place, level in enumerate(self.levels)}
        return {alias: p for level, p in places.items() for alias in _aliases(level)} | places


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

    def transform(self, rows: Any, first_row: int = 0) -> Floats:
        """Return (n, d) finite floats for rows in any form that `fit` takes.

        Messages count the rows from `first_row`.
        """
        if isinstance(rows, TypedRows):
            values = self._with_places(rows)
        else:
            from qad_core.encoders.reading import read_values

            values = read_values(self, rows, first_row)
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
        kinds = np.array(["number" if c.coded else c.kind for c in self.columns])
        fills = np.array([column.fill for column in self.columns])
        members = {str(kind): np.flatnonzero(kinds == kind) for kind in np.unique(kinds)}
        return {k: (i, np.searchsorted(self.sources, i), fills[i]) for k, i in members.items()}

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
