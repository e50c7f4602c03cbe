"""A dataset's own file: known columns, and a value in every cell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import find_columns
from qad_core.data.table import cell_name

_BINARY = {"0": 0, "false": 0, "1": 1, "true": 1}


@dataclass(frozen=True, eq=False)
class Cells:
    """Chosen columns of every data row."""

    values: NDArray[np.float64]
    """(n, d); a text column holds positions in `texts`."""
    texts: dict[str, tuple[str, ...]]
    """Each text column's distinct texts, sorted. Letter case does not make two texts differ."""

    def labels(self, name: str, meanings: Mapping[str, int] = _BINARY) -> NDArray[np.int64]:
        """Translate the last column, the text column `name`, by its texts in lower case."""
        texts, codes = self.texts[name], self.values[:, -1].astype(np.intp)
        labels = np.array([meanings.get(label_key(text), -1) for text in texts], np.int64)[codes]
        if (labels < 0).any():
            row = int(labels.argmin())
            normal, anomalous = (next(k for k, v in meanings.items() if v == i) for i in (0, 1))
            raise QadError(
                f"{cell_name(row, name)} is {texts[codes[row]][:40]!r}. "
                f"A label is {normal!r} for a normal row or {anomalous!r} for an anomaly."
            )
        return labels


def label_key(text: str) -> str:
    """Spell a label one way: `1.00`, `1,0` and `1e+00` are `1`, as are `b'1'` and `'1'`."""
    key = text.casefold().removeprefix("b'").strip("'")
    return re.sub(r"^(\d)([.,]0*)?(e[-+]?0+)?$", r"\1", key)


class TextTable:
    """A file with its header found and its rows still unread."""

    def __init__(self, path: Path) -> None:
        from qad_core.data.reader import TableFile  # Imports pandas, which a cached table spares.

        self._file = TableFile(path)
        self._header = self._file.header

    def assume_header(self, names: Sequence[str]) -> None:
        """Name the columns by position, if the file does not name them."""
        if not any(self._header):
            if len(self._header) != len(names):
                raise QadError(
                    f"The file has no header and {len(self._header):,} columns, not "
                    f"{len(names)}. Check that it belongs to this dataset."
                )
            self._header = names

    @property
    def names(self) -> list[str]:
        if not any(self._header):
            raise QadError(
                "The file has no header row that names its columns. "
                "Check that it belongs to this dataset."
            )
        return [name for name in self._header if name]

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> Cells:
        """Read the named columns, as finite numbers unless they are among `text`."""
        from qad_core.data.cells import bad_cell, cell_text
        from qad_core.data.whole_columns import joined, read_categories, read_column

        places = [self._header.index(self.names[i]) for i in find_columns(self.names, names)]
        pieces: list[list[Any]] = [[] for _ in names]
        n_rows, blocks = 0, self._file.all_blocks()
        spelling = replace(self._file.spelling, settled=False, infinite=False)
        for block in blocks:
            for name, place, found in zip(names, places, pieces, strict=True):
                cells = block[place]
                if name in text:
                    found.append(cells)
                    empty = np.asarray(cells.is_null())
                else:
                    found.append(read_column(cells, "number", name, spelling, n_rows))
                    empty = np.isnan(found[-1])
                if empty.any():
                    at = cell_name(n_rows + (row := int(empty.argmax())), name)
                    if cell := cell_text(cells[row].as_py()):
                        raise bad_cell(at, cell, "number", spelling)
                    raise QadError(
                        f"{at} is empty. Fill the cell or remove the row; if that is the last row, "
                        "the file may be truncated."
                    )
            n_rows += len(block[0])
        values, texts = np.empty((len(names), n_rows)), {}
        for column, name in zip(values, names, strict=True):
            if name in text:
                coded = read_categories(joined(pieces.pop(0)))
                column[:], texts[name] = (
                    np.where(coded.codes < 0, np.nan, coded.codes),
                    tuple(coded.categories),
                )
            else:
                np.concatenate(pieces.pop(0), out=column)
        return Cells(values.T, texts)


@contextmanager
def open_text(path: Path) -> Iterator[TextTable]:
    """Open a table for a dataset's reader. Faults in it become `QadError`."""
    yield TextTable(path)
