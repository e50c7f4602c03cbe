"""Rows whose cells have been read: what every fitted step starts from. It needs only NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from qad_core.base.arrays import Floats

Kind = Literal["number", "date", "category"]

_STRAIGHT = str.maketrans("‘’“”–—", "''\"\"--")


@dataclass(frozen=True, eq=False)
class TypedRows:
    values: Floats
    """(n, d) numbers, dates in seconds and positions in `categories`. NaN is an empty cell."""
    kinds: Mapping[str, Kind]
    """By name, in the order of `values`."""
    categories: Mapping[str, tuple[str, ...]]
    """The texts of each category column, where "" is the empty cell."""
    inputs: tuple[str, ...]
    """Every column of the source, in its order."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each input that is not among `kinds`."""
    named: bool = True
    """False if the source was an array."""
    gap: int = 0
    """In a series: rows this close share their windows, so a split keeps them on one side."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return replace(self, values=self.values[index])


def unguarded(text: str) -> str:
    """Remove the ' that keeps a spreadsheet from taking a cell for a formula, as in `--out`."""
    return text[1:] if text.startswith(("'-", "'+", "'=", "'@")) else text


def category_key(text: str) -> str:
    """The form in which two spellings of a category are equal."""
    key = unguarded(text).casefold().removesuffix(".") or text
    return key if key.isascii() else key.translate(_STRAIGHT)


def take(rows: Any, index: np.ndarray | slice) -> Any:
    """Pick from typed rows, a frame, an array or a list of dicts."""
    if isinstance(rows, list | tuple) and not isinstance(index, slice):
        return [rows[i] for i in index]
    return getattr(rows, "iloc", rows)[index]
