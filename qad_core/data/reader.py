"""Table files as typed pandas frames: whole, or in blocks whose size changes no value."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress
from qad_core.base.trees import validated
from qad_core.data.cells import Spelling
from qad_core.data.columns import column_key, find_columns, find_named
from qad_core.data.formats import open_stored
from qad_core.data.kinds import find_kind, typed_column
from qad_core.data.layout import Block
from qad_core.data.limits import check_size, check_width
from qad_core.data.paths import STANDARD_STREAM, check_file, copy_of_stdin, naming_file
from qad_core.data.reading import FileOptions
from qad_core.data.spelling import day_comes_first, decimal_mark, with_thousands
from qad_core.data.typed import Kind
from qad_core.data.whole_columns import as_cells, is_text, joined

Files = Path | str | Sequence[Path | str]

TOTAL = re.compile(
    r"(?i)\s*((grand|sub)[- ]?)?(totals?|sum|summe|gesamt|average|mean)( ?\(.*\))?\W*$"
)


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Some consecutive data rows of one file."""

    path: Path
    row_in_file: int
    first_row: int
    """Counted through all the files."""
    stored: Block
    """Every column, as the file has it."""
    frame: pd.DataFrame
    """The columns that were asked for, typed."""


class _Part:
    """One file, with a name for each of its columns."""

    def __init__(self, path: Path, options: FileOptions, usual: FileOptions) -> None:
        self.path, self.names, self.repeats = path, [], {}
        with naming_file(path):
            self._copy = copy_of_stdin() if path == STANDARD_STREAM else None  # Kept while read.
            check_file(source := Path(self._copy.name) if self._copy else path)
            self.stored, self.size = open_stored(source, options, usual), source.stat().st_size
            check_width(len(header := self.stored.header))
            seen: dict[str, list[str]] = {}
            for i, written in enumerate(header, 1):
                name = written or (f"unnamed{i}" if any(header) else f"x{i}")
                if earlier := seen.setdefault(column_key(name), []):
                    name = f"{name}.{len(earlier)}"  # As pandas names it.
                    self.repeats[name] = earlier[0]
                earlier.append(name)
                self.names.append(name)
            find_columns(self.names, self.names)

    def blocks(self) -> Iterator[tuple[Block, int, float]]:
        n_rows, last = 0, []
        with naming_file(self.path):
            for block, n_read, share in self.stored.blocks():
                if block and len(block[0]):
                    n_rows, last = n_rows + len(block[0]), block
                yield block, n_read, share
            if not n_rows:
                raise QadError("There are no data rows.")
            filled = [cells for cells in last if cells[-1].is_valid]
            if self.stored.sep and n_rows > 1 and filled and is_text(filled[0]):
                first = filled[0][-1].as_py()
                total = TOTAL.match(first) and pc.equal(filled[0], first).true_count == 1
                if total or (len(last) > 2 and len(filled) == 1 and filled[0] is last[0]):
                    raise QadError(
                        f"The last row, which starts with {first[:40]!r}, is a total or a "
                        "footnote, or the file is truncated. Remove that row."
                    )


class TableFile:
    """One table, in a file or in several with the same columns. `-` is standard input.

    Only titles, headers and empty rows are passed over: any other row is read or refused.
    `usual` is how a model's own file was read, and counts where `options` and this file are silent.
    It may also be set later, until the first rows are read.
    """

    def __init__(
        self, files: Files, options: FileOptions | None = None, usual: FileOptions | None = None
    ) -> None:
        given = [files] if isinstance(files, Path | str) else files
        self.paths = [Path(path).expanduser() for path in given]
        self._given, self.usual = options or FileOptions(), usual
        self._parts = [_Part(path, self._given, usual or FileOptions()) for path in self.paths]
        first, self.title = self._parts[0], ", ".join(map(str, self.paths))
        self.path, self.names, self.header = first.path, first.names, first.stored.header
        self.repeats, self._sep, self._notes = first.repeats, first.stored.sep, dict[str, str]()
        self._whole = False  # Limits on size hold once all rows are to be kept in memory.
        for part in self._parts[1:]:
            with naming_file(part.path):
                find_columns(part.names, self.names, f"It must have those of {self.path}.")
            with naming_file(self.path):
                find_columns(self.names, part.names, f"It must have those of {part.path}.")
        if not any(self.header):
            self.note(f"There is no header, so the columns are named x1 to x{len(self.names)}.")
        for name, original in self.repeats.items():
            self.note(f"More than one column is named {original!r}, so one is called {name!r}.")

    @property
    def notes(self) -> list[str]:
        """What a user should know about the reading so far."""
        stored = (note for part in self._parts for note in part.stored.notes)
        return list(dict.fromkeys([*stored, *self._notes.values()]))

    def note(self, text: str, about: str = "") -> None:
        self._notes.setdefault(about or text, text)

    @property
    def options(self) -> FileOptions:
        """The options that were given, and what the reading so far has settled."""
        given, usual, spelling = self._given, self.usual or FileOptions(), self.spelling
        known = {
            "sheet": given.sheet or usual.sheet,
            "sep": self._sep,
            "decimal": spelling.decimal if spelling.settled else None,
            "encoding": given.encoding or usual.encoding,
            "missing": spelling.missing,
            "day_first": vars(self).get("_day_first", given.day_first),
        }
        return FileOptions.model_validate(known)

    def find(self, names: Sequence[str]) -> list[str]:
        """Return these columns' names as the file spells them."""
        with naming_file(self.path):
            return find_named(self.names, names)

    def find_one(self, name: str) -> str:
        with naming_file(self.path):
            return self.names[find_columns(self.names, [name], "")[0]]

    def all_blocks(self) -> Iterator[Block]:
        """Yield the cells as they are stored, for one who keeps them all: limits on size hold."""
        self._whole = True
        return (block for _, block, _ in self._stored())

    def read(self, ignore: Sequence[str] = (), categories: Sequence[str] = ()) -> pd.DataFrame:
        """Read every row. A column's cells decide its kind, unless it is among `categories`."""
        coded, ignored = self.find(categories), self.find(ignore)
        pieces = list(zip(*self.all_blocks(), strict=True))
        stored = {name: joined(pieces.pop(0)) for name in self.names}
        ignored += [name for name, first in self.repeats.items() if stored[name] == stored[first]]
        columns, kinds = {}, dict[str, Any]((name, "category") for name in coded)
        try:
            with naming_file(self.title):
                for name in self.names:
                    cells = stored.pop(name)
                    if name not in ignored:
                        kinds[name] = kinds.get(name) or find_kind(cells, name, self.spelling)
                        columns[name] = self._typed(cells, name, kinds[name])
        except QadError:
            if self._parts[1:]:
                self.read_as(kinds)  # Names the file of a bad cell, and its row there.
            raise
        return pd.DataFrame(columns, index=range(len(cells)), copy=False)

    def read_as(self, kinds: Mapping[str, Any]) -> pd.DataFrame:
        """Read every row of the named columns, as these kinds."""
        self._whole = True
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
        done, first_row = Counter[_Part](), 0
        for part, stored, share in self._stored():
            with naming_file(part.path):
                columns = {
                    name: self._typed(stored[i], self.names[i], kind, done[part])
                    for i, (name, kind) in zip(positions, kinds.items(), strict=True)
                }
            frame = pd.DataFrame(columns, index=range(len(stored[0])), copy=False)
            yield RowBlock(part.path, done[part], first_row, stored, frame)
            done[part] += len(frame)
            first_row += len(frame)
            if progress:
                progress(round(100 * share), 100)

    @cached_property
    def spelling(self) -> Spelling:
        """Found by reading on until the file settles each matter."""
        given, usual, sep = self._given, self.usual or FileOptions(), self._sep
        blocks = (block for _, block, _ in self._stored())
        mark: str | None = given.decimal
        sample, grouped = self._parts[0].stored.sample, False
        if sep and not mark:  # Commas between cells make decimal commas unlikely further down.
            mark, grouped = decimal_mark(sample, islice(blocks, 1 if sep == "," else None))
        if not mark and (grouped or sep == usual.sep or sep not in (",", None)):
            mark = usual.decimal
        assumed = "," if grouped and sep != "," else "."
        missing = (*usual.missing, *given.missing)
        return Spelling(mark or assumed, bool(mark), lambda: self._day_first, missing, True)

    @cached_property
    def _day_first(self) -> bool | None:
        if self._given.day_first is not None:
            return self._given.day_first
        found, one_day = day_comes_first(block for _, block, _ in self._stored())
        if one_day and self.usual is None:  # The order then moves every row alike.
            self.note("All dates are of one day, which is read day first. See --month-first.")
            return True
        return self.usual.day_first if found is None and self.usual else found

    def _stored(self) -> Iterator[tuple[_Part, Block, float]]:
        n_cells, n_bytes, done, total = 0, 0, 0, sum(part.size for part in self._parts)
        for part in self._parts:
            order = find_columns(part.names, self.names)
            for block, n_read, share in part.blocks():
                share = (done + share * part.size) / total
                n_cells += n_read * len(block)
                n_bytes += sum(cells.nbytes - 8 * len(cells) * is_text(cells) for cells in block)
                if self._whole:
                    with naming_file(self.title):
                        check_size(n_cells, n_bytes, share)
                if block and len(block[0]):
                    yield part, [block[i] for i in order], share
            done += part.size

    def _typed(self, cells: pa.Array, name: str, kind: Kind, first_row: int = 0) -> Any:
        values = typed_column(cells, name, kind, self.spelling, first_row)
        if kind != "number":
            return values
        if not self._given.decimal and (cell := with_thousands(cells, self.spelling.decimal)):
            self.note(f"In column {name!r}, {cell} is read as thousands. See --decimal.", name)
        if np.isinf(values).any():
            self.note(f"Column {name!r} holds infinity, which is read as an empty cell.")
            return np.where(np.isinf(values), np.nan, values)
        return values


def read_table(
    path: Files, *, ignore: Sequence[str] = (), categories: Sequence[str] = (), **options: Any
) -> pd.DataFrame:
    """Read a file as columns of floats, dates and categories. `options` are `FileOptions`."""
    file = TableFile(path, validated(FileOptions, options))
    frame = file.read(ignore, categories)
    frame.attrs["notes"] = file.notes
    return frame
