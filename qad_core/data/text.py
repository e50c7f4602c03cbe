"""Text tables as people save them. This is the one place that reads CSV, TSV and ARFF.

DuckDB finds the separator, but pandas reads the rows: it refuses a quote that is never closed,
where DuckDB would lose the rows after it.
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
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import find_columns
from qad_core.data.layout import NUMBER, find_layout
from qad_core.data.table import cell_name

if TYPE_CHECKING:
    import pandas as pd

_HEAD_LINES = 1000
_CHUNK_CELLS = 1 << 20
# Any number with one comma, except "1,234", in which the comma may group thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)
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
    """A delimited file with its header found and its rows still unread.

    Only empty rows and titles above the table are passed over: any other row is read or refused.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._layout = find_layout(list(islice(stream, _HEAD_LINES)))
        header = self._layout.header
        self._names = [name for name in header if name] if header else None

    def assume_header(self, names: Sequence[str]) -> None:
        """Name the columns by position, if the file does not name them."""
        if self._names is None:
            if len(self._layout.used) != len(names):
                raise QadError(
                    f"The file has no header and {len(self._layout.used):,} columns, not "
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

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> Cells:
        """Read the named columns, as finite numbers unless they are among `text`."""
        used = self._layout.used
        columns = [used[i] for i in find_columns(self.names, names)]
        coders = {c: _TextCoder() for name, c in zip(names, columns, strict=True) if name in text}
        decimal = self._decimal_mark([c for c in columns if c not in coders])

        blocks, n_rows = [], 0
        for chunk in self._chunks(list(coders), decimal):
            block = np.stack(
                [
                    coders[c].code(chunk[c]) if c in coders else _numbers(chunk[c], decimal)
                    for c in columns
                ]
            )
            if not np.isfinite(block).all():
                row, i = np.argwhere(~np.isfinite(block.T))[0]
                cell = chunk[columns[i]].iloc[row]
                raise _bad_cell(cell_name(n_rows + row, names[i]), cell, decimal)
            blocks.append(block)
            n_rows += len(chunk)
        if not n_rows:
            raise QadError("There are no data rows.")

        values, texts = np.concatenate(blocks, axis=1), {}
        for i, column in enumerate(columns):
            if column in coders:
                values[i], texts[names[i]] = coders[column].sort(values[i])
        return Cells(values.T, texts)

    def _decimal_mark(self, columns: Sequence[int]) -> str:
        cells = (row[c] for row in self._layout.sample for c in columns if c < len(row))
        return "," if any(map(_DECIMAL_COMMA.fullmatch, cells)) else "."

    def _chunks(self, text_columns: Sequence[int], decimal: str) -> Iterator["pd.DataFrame"]:
        """The rows that are not empty, with columns numbered from 0."""
        import pandas as pd

        layout = self._layout
        self._stream.seek(0)
        for _ in range(layout.skipped_lines):
            self._stream.readline()
        # One column more than any row so far, so that pandas never takes a cell for an index.
        n_columns = max([layout.width, *map(len, layout.sample)]) + 1
        n_rows = 0
        try:
            for chunk in pd.read_csv(
                self._stream,
                names=range(n_columns),
                dtype=dict.fromkeys(text_columns, object),
                decimal=decimal,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(_CHUNK_CELLS // n_columns, 1),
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
                n_rows += len(too_long)
                yield chunk if kept.all() else chunk[kept]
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


class _TextCoder:
    """Numbers a column's texts as they arrive, chunk by chunk."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, str]] = {}

    def code(self, cells: "pd.Series") -> NDArray[np.float64]:
        positions, spellings = cells.factorize()
        codes = [self._code(text.strip()) for text in spellings]
        return np.array([*codes, np.nan])[positions]  # pandas puts an empty cell at -1.

    def sort(self, codes: NDArray[np.float64]) -> tuple[NDArray[np.intp], tuple[str, ...]]:
        """Renumber the texts in sorted order, so that the order of the rows does not matter."""
        old, texts = zip(*(self._seen[key] for key in sorted(self._seen)), strict=True)
        return np.argsort(old)[codes.astype(np.intp)], texts

    def _code(self, text: str) -> float:
        if not text:
            return np.nan
        key = normalize("NFKC", text).casefold()
        return self._seen.setdefault(key, (len(self._seen), text))[0]


def _numbers(cells: "pd.Series", decimal: str) -> NDArray[np.float64]:
    """A column's numbers, with NaN for a cell that holds none."""
    import pandas as pd

    if cells.dtype.kind not in "biuf":
        cells = cells.astype("str").str.strip()
        if decimal == ",":
            cells = cells.str.translate(str.maketrans(",.", ".,"))
        cells = pd.to_numeric(cells, errors="coerce")
    return cells.to_numpy(dtype=np.float64)


def _bad_cell(name: str, cell: object, decimal: str) -> QadError:
    found = "" if cell != cell else str(cell).strip()[:40]
    if not found:
        return QadError(
            f"{name} is empty. Fill the cell or remove the row; if that is the last row, "
            "the file may be truncated."
        )
    other_mark, other_name = (".", "point") if decimal == "," else (",", "comma")
    if other_mark in found and NUMBER.fullmatch(found):
        return QadError(
            f"{name} is {found!r}, whose {other_name} could be a decimal mark or a thousands "
            "separator. Save the numbers with one decimal mark and no thousands separators."
        )
    return QadError(
        f"{name} is {found!r}, which is not a finite number. Correct the value or remove the row."
    )


def _malformed(error: Exception) -> QadError:
    return QadError(
        "A quote is never closed or a row has too many cells, so the file may be truncated or "
        f"damaged. Counting from the first data row: {str(error).strip()}"
    )
