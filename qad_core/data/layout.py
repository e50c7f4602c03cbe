"""The top of a text table: its separator, its titles and its header."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, zip_longest
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory

from qad_core.base.errors import QadError

NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
# Numbers whose last mark must be the decimal one: not "1,234" or "1.234", which may be thousands.
_DECIMAL = {
    mark: re.compile(
        rf"[-+]?(?![1-9]\d{{0,2}}[{mark}]\d{{3}}$)(\d*|\d{{1,3}}([\s{other}]\d{{3}})+)"
        rf"[{mark}]\d+([eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_SNIFFED_LINES = 100


@dataclass(frozen=True)
class Layout:
    """Where a table's data starts, and how its rows are written."""

    skipped_lines: int
    header: list[str] | None
    """The names, with "" for an unnamed column, or None if the file has none."""
    sample: list[list[str]]
    """The cells of the first data rows."""
    dialect: dict[str, str] = field(default_factory=dict)
    """Options of `pandas.read_csv`."""

    @property
    def width(self) -> int:
        """The number of cells in a row."""
        return len(self.header) if self.header else mode(map(len, self.sample))

    @property
    def filled(self) -> list[int]:
        """The columns with a name or, in the first rows, a value."""
        columns = zip_longest(self.header or [], *self.sample)
        return [i for i, cells in enumerate(columns) if i < self.width and any(cells)]

    @property
    def used(self) -> list[int]:
        """The columns, less a saved row index (no name) or a spare separator's (no values)."""
        columns = zip_longest(*([self.header] if self.header else self.sample))
        return [i for i, cells in enumerate(columns) if i < self.width and any(cells)]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that most of these cells must have as their decimal one, if any must."""
    texts = [cell.strip() for cell in cells]
    votes = {mark: sum(map(bool, map(p.fullmatch, texts))) for mark, p in _DECIMAL.items()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def find_layout(lines: list[str], separator: str | None = None) -> Layout:
    """Work out a CSV, TSV or ARFF file's layout from its first lines."""
    if any(line.lower().startswith("@attribute") for line in lines):
        return _arff_layout(lines)
    if not any(map(str.strip, lines[:_SNIFFED_LINES])):
        raise QadError("There are no data rows.")
    separator = separator or _separator(tuple(lines[:_SNIFFED_LINES]))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    first, header = _find_header(rows)
    sample = [row for row in rows[first:] if any(row)]
    if not sample:
        raise QadError("There are no data rows.")
    return Layout(starts[first], header, sample, {"sep": separator})


@lru_cache(maxsize=4)  # A file is opened again for each pass over it.
def _separator(lines: tuple[str, ...]) -> str:
    if found := _beside_decimal_commas(lines):
        return found
    import duckdb

    with TemporaryDirectory() as folder, duckdb.connect() as db:
        # Whole lines only: a cut last row would hide the separator.
        sample = Path(folder, "sample.csv")
        sample.write_text("".join(lines[:-1] or lines), encoding="utf-8")
        # A strict look sees past titles, but takes a file with one uneven row for one column.
        for ignore_errors in (False, True):
            try:
                separator, width = db.execute(
                    "SELECT Delimiter, len(Columns) FROM sniff_csv(?, ignore_errors = ?, "
                    "header = false, all_varchar = true, comment = '')",
                    [str(sample), ignore_errors],
                ).fetchall()[0]
            except duckdb.InvalidInputException as error:
                raise QadError("It is not a text table: no separator fits its rows.") from error
            if width > 1:
                return str(separator)
    return ","


def _beside_decimal_commas(lines: tuple[str, ...]) -> str | None:
    """Find the separator of rows that hold equally many commas, which DuckDB would split at."""
    texts = [line.strip() for line in lines if line.strip()]
    for separator in ";\t|":
        rows = [text.split(separator) for text in texts]
        width = mode(map(len, rows))
        table = [row for row in rows if len(row) == width]
        marked = [cell.strip('" ') for row in table for cell in row if "," in cell]
        numbers = sum(cell.count(",") == 1 and bool(NUMBER.fullmatch(cell)) for cell in marked)
        named = not any("," in cell for cell in table[0])
        if width > 1 and marked and (named or numbers == len(marked)):
            return separator
    below = (re.fullmatch(r"[-+]?\d+(,\d+)?", text) for text in texts[1:])
    return ";" if "," not in texts[0] and texts[1:] and all(below) else None  # One column.


def _find_header(rows: list[list[str]]) -> tuple[int, list[str] | None]:
    """Return the position of the first data row, and the names above it if there are any."""
    filled = [[cell for cell in row if cell] for row in rows]
    widest = max(map(len, filled))
    top = next((i for i, cells in enumerate(filled) if 2 * len(cells) > widest), 0)
    if filled[top] == [str(i) for i in range(len(filled[top]))]:  # pandas' unnamed columns.
        return top + 1, None
    if not any(map(NUMBER.fullmatch, filled[top])) or _numbered_header(rows[top:]):
        return top + 1, rows[top]
    # With no header to end the titles, a short row with several numbers is damaged data.
    damaged = (i for i in range(top) if sum(map(bool, map(NUMBER.fullmatch, filled[i]))) > 1)
    return next(damaged, top), None


def _numbered_header(rows: list[list[str]]) -> bool:
    """True for names such as `0,1,label`: a rising series, and a word above numbers."""
    series = [cell for cell in rows[0] if NUMBER.fullmatch(cell)]
    if not all((len(a), a) < (len(b), b) for a, b in pairwise(series)):
        return False
    for name, *cells in zip_longest(*rows, fillvalue=""):
        below = [cell for cell in cells if cell]
        word = name[:1].isalpha() and name.lower() not in ("na", "n/a", "nan", "null", "none")
        if word and below and all(map(NUMBER.fullmatch, below)):
            return True
    return False


def _arff_layout(lines: list[str]) -> Layout:
    names = []
    for number, line in enumerate(lines, 1):
        if found := re.match(r"@attribute\s+('[^']*'|\S+)", line, re.IGNORECASE):
            names.append(found[1].strip("'\""))
        elif line.strip().lower() == "@data":
            sample = list(csv.reader(lines[number:], quotechar="'"))
            return Layout(number, names, sample, {"quotechar": "'", "comment": "%"})
    raise QadError("The ARFF file has no @data line below its attributes: it may be truncated.")
