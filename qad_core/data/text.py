"""Text tables as people save them. This is the one place that reads CSV, TSV and ARFF.

DuckDB finds the separator, but pandas reads the rows: it refuses a quote that is never closed,
where DuckDB would lose the rows after it. Lines with no quote take a shorter way, in `plain`.
"""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import find_columns, numbered_names
from qad_core.data.layout import decimal_mark, find_layout
from qad_core.data.table import cell_name

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_HEAD_LINES = 1000
_CHUNK_CELLS = 1 << 20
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


def block_rows(n_columns: int) -> int:
    """How many rows are read at a time."""
    return max(_CHUNK_CELLS // max(n_columns, 4), 1)


def label_key(text: str) -> str:
    """Spell a label one way: `1.00`, `1,0` and `1e+00` are `1`, as are `b'1'` and `'1'`."""
    key = text.casefold().removeprefix("b'").strip("'")
    return re.sub(r"^(\d)([.,]0*)?(e[-+]?0+)?$", r"\1", key)


class TextTable:
    """A delimited file with its header found and its rows still unread.

    Only empty rows and titles above the table are passed over: any other row is read or refused.
    """

    def __init__(self, stream: TextIO, separator: str | None = None) -> None:
        self.stream = stream
        self.layout = find_layout(list(islice(stream, _HEAD_LINES)), separator)
        header = self.layout.header
        self._names = [name for name in header if name] if header else None

    def assume_header(self, names: Sequence[str]) -> None:
        """Name the columns by position, if the file does not name them."""
        if self._names is None:
            if len(self.layout.used) != len(names):
                raise QadError(
                    f"The file has no header and {len(self.layout.used):,} columns, not "
                    f"{len(names)}. Check that it belongs to this dataset."
                )
            self._names = list(names)

    @property
    def names(self) -> list[str]:
        """The column names."""
        if self._names is None:
            raise QadError(
                "The file has no header row that names its columns. "
                "Check that it belongs to this dataset."
            )
        return self._names

    def every_name(self) -> list[str]:
        """A name for each column of `blocks`, whether or not the file gives one."""
        header, columns = self.layout.header, self.layout.filled
        if header is None:
            return list(numbered_names(len(columns)))
        return [header[i] or f"unnamed{i + 1}" for i in columns]

    def blocks(self) -> Iterator[list["pa.Array"]]:
        """Yield the cells as they are written, some rows at a time."""
        columns, n_rows = self.layout.filled, 0
        spare = sorted(set(range(self.layout.width)) - set(columns))
        for block in self._written():
            if len(stray := np.argwhere(np.transpose([block[i].is_valid() for i in spare]))):
                raise QadError(
                    f"Data row {n_rows + stray[0, 0] + 1:,} has a value in column "
                    f"{spare[stray[0, 1]] + 1}, which has no name. Name the column."
                )
            yield [block[i] for i in columns]
            n_rows += len(block[0])

    def _written(self) -> Iterator[list["pa.Array"]]:
        """Every column as text. From the first lines that are not plain, pandas takes over."""
        from qad_core.data.plain import split_plain
        from qad_core.data.whole_columns import as_cells

        width, dialect, done = self.layout.width, self.layout.dialect, 0
        self._rewind()
        while set(dialect) == {"sep"}:
            if not (lines := "".join(islice(self.stream, block_rows(width)))):
                return
            if (block := split_plain(lines, dialect["sep"], width)) is None:
                break
            yield block
            done += len(block[0])
        for chunk in self._chunks("str"):
            if done < len(chunk):
                yield [as_cells(chunk[i])[done:] for i in range(width)]
            done = max(done - len(chunk), 0)

    def _rewind(self) -> None:
        self.stream.seek(0)
        for _ in range(self.layout.skipped_lines):
            self.stream.readline()

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> Cells:
        """Read the named columns, as finite numbers unless they are among `text`."""
        import pandas as pd

        from qad_core.data.cells import Spelling, bad_cell
        from qad_core.data.whole_columns import as_cells, read_categories, read_column

        used = self.layout.used
        columns = dict(zip(names, (used[i] for i in find_columns(self.names, names)), strict=True))
        numeric = [column for name, column in columns.items() if name not in text]
        cells = (row[c] for row in self.layout.sample for c in numeric if c < len(row))
        spelling = Spelling(decimal_mark(cells) or ".")
        types = {columns[name]: "str" for name in text}
        chunks = list(self._chunks(types, spelling.decimal))
        if not sum(map(len, chunks)):
            raise QadError("There are no data rows.")

        values, texts = np.empty((len(names), sum(map(len, chunks)))), {}
        for row, (name, column) in zip(values, columns.items(), strict=True):
            if name in text:
                coded = read_categories(as_cells(pd.concat(chunk[column] for chunk in chunks)))
                row[:] = np.where(coded.codes < 0, np.nan, coded.codes)
                texts[name] = tuple(coded.categories)
                continue
            start = 0
            for chunk in chunks:
                found = read_column(as_cells(chunk[column]), "number", name, spelling, start)
                row[start : start + len(found)] = found
                start += len(found)
        if np.isnan(values).any():
            at, i = np.argwhere(np.isnan(values.T))[0]
            cell = pd.concat(chunk[columns[names[i]]] for chunk in chunks).iloc[at]
            if cell == cell and str(cell).strip():
                raise bad_cell(cell_name(at, names[i]), cell, "number", spelling)
            raise QadError(
                f"{cell_name(at, names[i])} is empty. Fill the cell or remove the row; if that "
                "is the last row, the file may be truncated."
            )
        return Cells(values.T, texts)

    def _refuse_joined_rows(self, column: "pd.Series", first_row: int) -> None:
        """Two stray quotes make one cell of the rows between them."""
        from qad_core.data.whole_columns import as_cells, holds

        cells = as_cells(column)
        separator, marks = self.layout.dialect.get("sep", ","), self.layout.width - 1
        # With fewer columns, an address on two lines would look the same.
        for row, cell in enumerate(cells.to_pylist() if marks > 2 and holds(cells, b"\n") else ()):
            if cell and 0 < marks * cell.count("\n") == cell.count(separator):
                raise QadError(
                    f"A stray quote in data row {first_row + row + 1:,} joins it with the next "
                    f"rows: {cell[:40]!r}. Remove the quote."
                )

    def _chunks(
        self, types: Mapping[int, str] | str, decimal: str = "."
    ) -> Iterator["pd.DataFrame"]:
        """The rows that are not empty, with columns numbered from 0."""
        import pandas as pd

        layout = self.layout
        self._rewind()
        # One column more than any row so far, so that pandas never takes a cell for an index.
        n_columns = max([layout.width, *map(len, layout.sample)]) + 1
        n_rows = 0
        try:
            for chunk in pd.read_csv(
                self.stream,
                names=range(n_columns),
                dtype=types,
                decimal=decimal,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                low_memory=False,
                chunksize=block_rows(n_columns),
                **layout.dialect,
            ):
                filled = chunk.notna().to_numpy()
                kept = filled.any(axis=1)
                too_long = filled[kept, layout.width :].any(axis=1)
                if too_long.any():
                    raise QadError(
                        f"Data row {n_rows + too_long.argmax() + 1:,} has more than "
                        f"{layout.width:,} cells. Remove the extra ones, or quote a cell that "
                        "holds the separator."
                    )
                chunk = chunk if kept.all() else chunk[kept]
                for _, column in chunk.select_dtypes("str").items():
                    self._refuse_joined_rows(column, n_rows)
                n_rows += len(chunk)
                yield chunk
        except pd.errors.ParserError as error:
            raise _malformed(error) from error


@contextmanager
def open_text(path: Path) -> Iterator[TextTable]:
    """Open a UTF-8 table, gzipped if its name ends in .gz. Faults in it become `QadError`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as stream:
            yield TextTable(stream)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise QadError(
            f"The gzip file is truncated or damaged ({error}). Copy or download it again."
        ) from error
    except UnicodeDecodeError as error:
        raise QadError(
            "It is not UTF-8 text. Save it as UTF-8 CSV; a gzipped file's name must end in .gz."
        ) from error
    except csv.Error as error:
        raise _malformed(error) from error


def _malformed(error: Exception) -> QadError:
    return QadError(
        "A quote is never closed or a row has too many cells, so the file may be truncated or "
        f"damaged. Counting from the first data row: {str(error).strip()}"
    )
