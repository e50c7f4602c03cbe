"""What a model keeps of its training rows to say what it expected."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.data.typed import TypedRows
from qad_core.encoders.columns import ColumnEncoder

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 1 << 19, 200


@dataclass(frozen=True, eq=False)
class Reference:
    cells: Floats
    """A random sample of the rows, as the column encoder reads them."""
    n_rows: int
    counts: tuple[Integers, ...]
    """By column, among all the rows: of each level and of an unseen one, or else of empty cells."""
    spellings: tuple[tuple[str, ...], ...]
    """By column, each level as the rows wrote it."""

    @classmethod
    def fit(cls, rows: TypedRows, columns: ColumnEncoder, seed: int) -> Self:
        cells, counts, spellings = columns.read(rows), [], []
        for column, own in zip(columns.columns, cells.T, strict=True):
            written = {column.place(text): text for text in rows.categories.get(column.name, ())}
            spellings.append(tuple(written[place] for place in range(len(column.levels))))
            if column.kind == "category":
                counts.append(np.bincount(own.astype(np.int64), minlength=len(column.levels) + 1))
            else:
                counts.append(np.isnan(own).sum(keepdims=True))
        most = max(min(_MOST_ROWS, _MOST_CELLS // cells.shape[1]), _FEWEST_ROWS)
        sample = cells[np.random.default_rng(seed).permutation(len(cells))[:most]]
        return cls(sample, len(cells), tuple(counts), tuple(spellings))

    def check(self, columns: ColumnEncoder) -> None:
        """Raise `ValueError` unless it is of these columns."""
        levels = [len(column.levels) for column in columns.columns]
        found = [len(each) - 1 for each in self.counts], [len(each) for each in self.spellings]
        if self.cells.shape[1:] != (len(levels),) or found != (levels, levels):
            raise ValueError("its sample of training rows does not match its columns")
