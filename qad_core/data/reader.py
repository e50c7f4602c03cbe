"""Any table file as typed pandas frames: whole, or in blocks whose size changes no value."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress
from qad_core.data.cells import Spelling
from qad_core.data.columns import find_columns, find_named
from qad_core.data.dates import EITHER_ORDER, day_comes_first
from qad_core.data.formats import Block, open_stored
from qad_core.data.kinds import find_kind, typed_column
from qad_core.data.layout import decimal_mark
from qad_core.data.paths import check_file, naming_file
from qad_core.data.whole_columns import as_cells, is_text

_TOTAL = r"^\s*((grand|sub) ?)?(totals?|sum|summe|gesamt|average|mean)\W*$"
_JUDGED_ROWS = 1000
_SERIAL_DAYS = 36526, 51136  # The years 2000 to 2039, as spreadsheets number their days.


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Some consecutive data rows."""

    first_row: int
    stored: Block
    """Every column, as the file has it."""
    frame: pd.DataFrame
    """The columns that were asked for, typed."""


class TableFile:
    """A CSV, TSV, ARFF, gzip, Parquet, Excel, NPZ or HDF5 file with one table in it.

    Only empty rows and titles above the table are passed over: any other row is read or refused.
    """

    def __init__(self, path: Path | str, sheet: str | None = None) -> None:
        self.path, self._sheet = Path(path).expanduser(), sheet
        with naming_file(self.path):
            check_file(self.path)
            with open_stored(self.path, sheet) as stored:
                self.names, self.notes = list(stored.names), list(stored.notes)
                self._separator = stored.separator
            find_columns(self.names, self.names)  # Refuses two columns of one name.

    def find(self, names: Sequence[str]) -> list[str]:
        """Return these columns' names as the file spells them."""
        with naming_file(self.path):
            return find_named(self.names, names)

    def find_one(self, name: str) -> str:
        with naming_file(self.path):
            return self.names[find_columns(self.names, [name], "")[0]]

    def read(self, ignore: Sequence[str] = (), categories: Sequence[str] = ()) -> pd.DataFrame:
        """Read every row. A column's cells decide its kind, unless it is among `categories`."""
        coded = self.find(categories)
        ignored, columns = self.find(ignore), {}
        with naming_file(self.path):
            pieces = dict(zip(self.names, zip(*self._stored(), strict=True), strict=True))
            for name in self.names:
                cells = as_cells(pa.chunked_array(pieces.pop(name)))
                if name not in ignored:
                    kind = "category" if name in coded else find_kind(cells, name, self.spelling)
                    columns[name] = typed_column(cells, name, kind, self.spelling)
                    if kind == "number" and self._separator:
                        self._note_serial_days(name, pd.Series(columns[name]))
        return pd.DataFrame(columns, index=range(len(cells)), copy=False)

    def read_as(self, kinds: Mapping[str, Any]) -> pd.DataFrame:
        """Read every row of the named columns, as these kinds."""
        frame = pd.concat((rows.frame for rows in self.blocks(kinds)), ignore_index=True)
        for name in (name for name, kind in kinds.items() if kind == "category"):
            frame[name] = typed_column(as_cells(frame[name]), name, "category")
        return frame

    def blocks(
        self, kinds: Mapping[str, Any], progress: Progress | None = None
    ) -> Iterator[RowBlock]:
        """Read about a million cells at a time, with the named columns as these kinds."""
        with naming_file(self.path):
            positions = find_columns(self.names, list(kinds), "Columns are matched by name.")
            first_row = 0
            for stored in self._stored(progress):
                columns = {
                    name: typed_column(stored[i], self.names[i], kind, self.spelling, first_row)
                    for i, (name, kind) in zip(positions, kinds.items(), strict=True)
                }
                frame = pd.DataFrame(columns, index=range(len(stored[0])), copy=False)
                yield RowBlock(first_row, stored, frame)
                first_row += len(stored[0])

    @cached_property
    def spelling(self) -> Spelling:
        """Found by reading on until the file settles each matter."""
        day_first = cache(lambda: day_comes_first(self._cells_like(EITHER_ORDER)))
        for block in self._stored() if self._separator else ():
            marked = (_matching(cells, r"^\s*[-+]?[\d., ]*[.,]\d") for cells in block)
            mark = decimal_mark(c for cells in marked for c in cells[:_JUDGED_ROWS].to_pylist())
            if mark or self._separator == ",":
                return Spelling(mark or ".", day_first)
        return Spelling(".", day_first)

    def _cells_like(self, pattern: str) -> Iterator[str]:
        for block in self._stored():
            for cells in filter(is_text, block):
                yield from _matching(cells, pattern).unique().to_pylist()

    def _stored(self, progress: Progress | None = None) -> Iterator[Block]:
        n_rows, n_totals, last = 0, 0, []
        with open_stored(self.path, self._sheet) as stored:
            for block in stored.blocks:
                if block and len(block[0]):
                    n_rows, last = n_rows + len(block[0]), block
                    n_totals += len(_matching(block[0], _TOTAL)) if self._separator else 0
                    yield block
                    if progress:
                        progress(round(100 * stored.share(n_rows)), 100)
        if not n_rows:
            raise QadError("There are no data rows.")
        if self._separator:
            first, *rest = (cells[-1].as_py() or "" for cells in last)
            total = n_totals == 1 and re.match(_TOTAL, first, re.IGNORECASE)
            if n_rows > 1 and (total or (len(rest) > 1 and not any(rest))):
                raise QadError(
                    f"The last row, which starts with {first[:40]!r}, is a total or a footnote, or "
                    "the file is truncated. Remove that row."
                )

    def _note_serial_days(self, name: str, values: pd.Series) -> None:
        if _SERIAL_DAYS[0] <= values.min() < values.max() < _SERIAL_DAYS[1]:
            self.notes.append(
                f"Column {name!r} was read as numbers. If they are a spreadsheet's dates, "
                "write them as 2024-01-31."
            )


def read_table(
    path: Path | str,
    *,
    ignore: Sequence[str] = (),
    categories: Sequence[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a file as columns of floats, dates and categories."""
    return TableFile(path, sheet).read(ignore, categories)


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.filter(pc.match_substring_regex(cells, pattern, ignore_case=True))
