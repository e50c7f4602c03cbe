"""Text tables as people save them. This is the one place that reads CSV, TSV and ARFF."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import find_columns
from qad_core.data.table import cell_name

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_HEAD_ROWS = 100
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
# In "1,234" the comma may be a decimal mark or may group thousands.
_GROUPED = r"[-+]?[1-9]\d{0,2},\d{3}"
_BINARY = {"0": 0, "0.0": 0, "0,0": 0, "false": 0, "1": 1, "1.0": 1, "1,0": 1, "true": 1}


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
        # A label that was once bytes or an ARFF category is often saved as b'1' or '1'.
        keys = [text.casefold().removeprefix("b'").strip("'") for text in texts]
        labels = np.array([meanings.get(key, -1) for key in keys], dtype=np.int64)[codes]
        if (labels < 0).any():
            row = int(labels.argmin())
            normal, anomalous = (next(k for k, v in meanings.items() if v == i) for i in (0, 1))
            raise QadError(
                f"{cell_name(row, name)} is {texts[codes[row]][:40]!r}. "
                f"A label is {normal!r} for a normal row or {anomalous!r} for an anomaly."
            )
        return labels


class TextTable:
    """A delimited file, plain or gzipped, with its header found and its rows still unread.

    Every cell arrives as text and short rows are padded, so that only empty rows and titles
    above the table are passed over, and a bad cell can be named.
    """

    def __init__(self, rows: "DuckDBPyRelation", header: Sequence[str] | None = None) -> None:
        rows = rows.filter(" OR ".join(f"{_text(column)} IS NOT NULL" for column in rows.columns))
        head = rows.select(", ".join(map(_text, rows.columns))).limit(_HEAD_ROWS).fetchall()
        if not head:
            raise QadError("There are no data rows.")
        start = 0
        if header is None:
            start, header = _find_header(head)
        # An unnamed column is a saved row index; an empty one comes from a spare separator.
        used = header or [any(cells) for cells in zip(*head[start:], strict=True)]
        self.header = [name for name in header if name] if header else None
        self._columns = [column for column, keep in zip(rows.columns, used, strict=True) if keep]
        self._rows = rows.limit(2**62, start) if start else rows

    def assume_header(self, names: Sequence[str]) -> None:
        """Name the columns by position, if the file does not name them."""
        if self.header is None:
            if len(self._columns) != len(names):
                raise QadError(
                    f"The file has no header and {len(self._columns):,} columns, not "
                    f"{len(names)}. Check that it belongs to this dataset."
                )
            self.header = list(names)

    @property
    def names(self) -> list[str]:
        """The column names."""
        if self.header is None:
            raise QadError(
                "The file has no header row that names its columns. "
                "Check that it belongs to this dataset."
            )
        return self.header

    def read(self, names: Sequence[str], text: Sequence[str] = ()) -> Cells:
        """Read the named columns, as numbers unless they are among `text`."""
        columns = [self._columns[i] for i in find_columns(self.names, names)]
        numeric = [column for name, column in zip(names, columns, strict=True) if name not in text]
        cells = self._fetch(names, columns, text, "try_cast({} AS DOUBLE)")
        unread = np.isnan(cells.values)
        if unread.any() and self._has_decimal_commas(numeric):
            cells = self._fetch(names, columns, text, "try_cast(replace({}, ',', '.') AS DOUBLE)")
            unread = np.isnan(cells.values)
        if unread.any():
            row, i = divmod(int(unread.argmax()), len(names))
            found = self._rows.select(_text(columns[i])).limit(1, row).fetchall()[0][0]
            raise _bad_cell(cell_name(row, names[i]), found, is_last=row == len(unread) - 1)
        return cells

    def _fetch(
        self, names: Sequence[str], columns: Sequence[str], text: Sequence[str], cast: str
    ) -> Cells:
        """Read the columns in one pass; a cell that is empty or no number becomes NaN."""
        expressions = [
            f"{_text(column)} AS {column}"
            if name in text
            else f"coalesce({cast.format(column)}, 'nan'::DOUBLE) AS {column}"
            for name, column in zip(names, columns, strict=True)
        ]
        arrays: dict[str, Any] = self._rows.select(", ".join(expressions)).fetchnumpy()
        values = np.empty((len(names), len(arrays[columns[0]])))
        texts = {}
        for i, (name, column) in enumerate(zip(names, columns, strict=True)):
            if name in text:
                values[i], texts[name] = _code_texts(arrays.pop(column))
            else:
                values[i] = arrays.pop(column)
        return Cells(values.T, texts)

    def _has_decimal_commas(self, columns: Sequence[str]) -> bool:
        """True if no number has a point, and some comma cannot be a thousands separator."""
        cells = self._rows.select(f"trim(unnest([{', '.join(columns)}])) AS cell")
        points, commas = cells.aggregate(
            "bool_or(contains(cell, '.')), "
            f"bool_or(contains(cell, ',') AND NOT regexp_full_match(cell, '{_GROUPED}'))"
        ).fetchall()[0]
        return bool(commas and not points)


@contextmanager
def open_text(path: Path) -> Iterator[TextTable]:
    """Open a text table. Inside the block, the reader's own errors become `QadError`."""
    import duckdb

    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute("SET enable_progress_bar = false")
            yield _open_arff(db, path) if path.suffix.lower() == ".arff" else _open_csv(db, path)
    except duckdb.Error as error:
        raise _unreadable(str(error)) from error


def _open_csv(db: "DuckDBPyConnection", path: Path) -> TextTable:
    # Errors are ignored only to find the separator: a cut last row must not hide it.
    separator, width = db.execute(
        "SELECT Delimiter, len(Columns) FROM sniff_csv(?, all_varchar = true, header = false, "
        "ignore_errors = true, quote = '\"', escape = '\"', sample_size = 2048)",
        [_literal(path)],
    ).fetchall()[0]
    return TextTable(_rows(db, path, width, sep=separator, quotechar='"', escapechar='"'))


def _open_arff(db: "DuckDBPyConnection", path: Path) -> TextTable:
    names = []
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if found := re.match(r"\s*@attribute\s+('[^']*'|\S+)", line, re.IGNORECASE):
                names.append(found[1].strip("'\""))
            elif names and line.strip().lower() == "@data":
                rows = _rows(db, path, len(names), skiprows=number, quotechar="'", comment="%")
                return TextTable(rows, names)
    raise QadError("The ARFF file has no @data line below its attributes: it may be truncated.")


def _rows(db: "DuckDBPyConnection", path: Path, width: int, **dialect: Any) -> "DuckDBPyRelation":
    return db.read_csv(
        _literal(path),
        columns={f"c{i}": "VARCHAR" for i in range(width)},
        auto_detect=False,
        header=False,
        null_padding=True,
        parallel=False,  # Padding and line breaks inside quotes need the serial reader.
        hive_partitioning=False,
        **dialect,
    )


def _literal(path: Path) -> str:
    """DuckDB takes a path as a pattern, in which `[`, `*` and `?` would match other files."""
    return glob.escape(str(path.absolute()))


def _text(column: str) -> str:
    return f"nullif(trim({column}), '')"


def _find_header(head: list[tuple[str | None, ...]]) -> tuple[int, list[str] | None]:
    """Return the position of the first data row, and the names above it if there are any."""
    filled = [[cell for cell in row if cell] for row in head]
    widest = max(map(len, filled))
    top = next(i for i, cells in enumerate(filled) if 2 * len(cells) > widest)
    cells = filled[top]
    if cells == [str(i) for i in range(len(cells))]:  # How pandas saves unnamed columns.
        return top + 1, None
    if any(map(_NUMBER.fullmatch, cells)):
        # With no header to end the titles, a short row of numbers is damaged data.
        return next(i for i, row in enumerate(filled) if any(map(_NUMBER.fullmatch, row))), None
    return top + 1, [cell or "" for cell in head[top]]


def _code_texts(cells: NDArray[np.object_]) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    import pandas as pd

    codes, spellings = pd.factorize(np.ma.filled(cells, ""))
    keys, first, ranks = np.unique(
        [text.casefold() for text in spellings], return_index=True, return_inverse=True
    )
    return np.where(keys[ranks] == "", np.nan, ranks)[codes], tuple(spellings[first])


def _bad_cell(name: str, found: str | None, is_last: bool) -> QadError:
    if found is None:
        cut = " It is the last row, so the file may be truncated." if is_last else ""
        return QadError(f"{name} is empty.{cut} Fill the cell or remove the row.")
    if "," in found and _NUMBER.fullmatch(found):
        return QadError(
            f"{name} is {found[:40]!r}, whose comma could be a decimal mark or a thousands "
            "separator. Save the numbers with one decimal mark and no thousands separators."
        )
    return QadError(
        f"{name} is {found[:40]!r}, which is not a finite number. "
        "Correct the value or remove the row."
    )


def _unreadable(message: str) -> QadError:
    if "gzip" in message.lower().partition(":")[2].partition(":")[0]:
        return QadError("The gzip file is truncated or damaged. Copy or download it again.")
    # DuckDB ends with its own options, which a user of qad cannot set.
    cause = re.split(r"Possible (?:fixes|Solution)|The search space|\n\s*file =", message)[0]
    lines = [line.strip() for line in cause.splitlines() if not line.startswith("Original Line")]
    return QadError(
        "It is not a whole UTF-8 text table (CSV or TSV, plain or gzipped). "
        f"The reader says: {' '.join(filter(None, lines))[:300]!r}"
    )
