"""Each format of file as column names and blocks of cells, as they are stored."""

import csv
import io
import math
import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from qad_core.base.errors import QadError, lookup
from qad_core.data import text
from qad_core.data.columns import list_names, numbered_names
from qad_core.data.hdf5 import Frame, open_hdf5
from qad_core.data.whole_columns import as_cells

Block = list[pa.Array]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Stored:
    """An open table, to be read once."""

    names: Sequence[str]
    blocks: Iterator[Block]
    share: Callable[[int], float]
    """How much of the file has been read, given the number of rows so far."""
    separator: str | None = None
    """Of a table that people type into; None for a format that programs write."""
    notes: Sequence[str] = ()


def open_stored(path: Path, sheet: str | None) -> AbstractContextManager[Stored]:
    """Open a table by its suffix; any that is not listed is text."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        return _workbook(path, sheet)
    return _BY_SUFFIX.get(suffix, _text)(path)


@contextmanager
def _text(path: Path) -> Iterator[Stored]:
    with text.open_text(path) as table:
        size = path.stat().st_size
        yield _from_text(table, lambda _: os.lseek(table.stream.fileno(), 0, os.SEEK_CUR) / size)


def _from_text(table: text.TextTable, share: Callable[[int], float], *notes: str) -> Stored:
    names = table.every_name()
    if table.layout.header is None:
        notes = (*notes, f"There is no header, so the columns are named x1 to x{len(names)}.")
    return Stored(names, table.blocks(), share, table.layout.dialect.get("sep", ","), notes)


@contextmanager
def _workbook(path: Path, sheet: str | None) -> Iterator[Stored]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except CalamineError as error:
        raise QadError(f"The workbook is damaged or locked by a password: {error}") from error
    if sheet is None or len(sheets) == 1:
        sizes = {name: each.height * each.width for name, each in sheets.items()}
        # A sheet under a tenth of the largest is taken for notes.
        tables = [name for name, size in sizes.items() if 10 * size >= max(sizes.values())]
        if len(tables) > 1:
            raise QadError(
                f"Each of {list_names(tables)} could be the data. Name one with --sheet."
            )
        sheet = tables[0]
    # As text, a sheet gets the same search for titles and a header as any CSV file.
    lines = io.StringIO(newline=None)
    for row in lookup(sheets, sheet, "sheet").to_python():
        whole = (int(c) if isinstance(c, float) and c.is_integer() else c for c in row)
        csv.writer(lines, delimiter="\t").writerow(whole)
    size = lines.tell()
    lines.seek(0)
    notes = [f"Only the sheet {sheet!r} was read."] if len(sheets) > 1 else []
    yield _from_text(text.TextTable(lines, "\t"), lambda _: lines.tell() / size, *notes)


@contextmanager
def _parquet(path: Path) -> Iterator[Stored]:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            names = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            batches = file.iter_batches(text.block_rows(len(names)), columns=names)
            blocks = (list(map(as_cells, batch.columns)) for batch in batches)
            yield Stored(names, blocks, lambda done: done / file.metadata.num_rows)
    except pa.ArrowException as error:
        raise QadError(f"It is truncated or damaged, or not Parquet: {error}") from error


@contextmanager
def _npz(path: Path) -> Iterator[Stored]:
    try:
        with ZipFile(path) as archive, ExitStack() as stack:
            members = {name: stack.enter_context(archive.open(name)) for name in archive.namelist()}
            yield _from_arrays({n.removesuffix(".npy"): _Npy(m) for n, m in members.items()})
    except (BadZipFile, EOFError, zlib.error) as error:
        raise QadError(f"It is truncated or damaged, or not NPZ: {error}") from error


class _Npy:
    """An array in a stream, to be sliced in order: `numpy.load` would read all of it."""

    def __init__(self, stream: IO[bytes]) -> None:
        npy = np.lib.format
        try:
            first = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            self.shape, by_column, self.dtype = header(stream)
        except ValueError as error:
            raise BadZipFile(error) from error
        if self.dtype.hasobject:
            raise QadError(
                "It holds pickled objects, which can run code when they are read. "
                "Save the rows as numbers or text, or as Parquet."
            )
        self._stream = stream
        self._whole = self._next(self.shape[::-1]).T if by_column else None

    def __getitem__(self, rows: slice) -> NDArray:
        if self._whole is not None:
            return self._whole[rows]
        return self._next((len(range(self.shape[0])[rows]), *self.shape[1:]))

    def _next(self, shape: tuple[int, ...]) -> NDArray:
        size = math.prod(shape) * self.dtype.itemsize
        if len(data := self._stream.read(size)) < size:
            raise EOFError("an array ends early")
        return np.frombuffer(data, self.dtype).reshape(shape)


@contextmanager
def _hdf5(path: Path) -> Iterator[Stored]:
    import h5py

    with open_hdf5(path) as file:
        if any("pandas_type" in member.attrs for member in file.values()):
            frame = Frame(file)
            yield _sliced(frame.n_rows, frame.names, lambda r: frame.read(r.start, r.stop).T)
            return
        paths: list[str] = []
        file.visit(paths.append)
        yield _from_arrays({p: file[p] for p in paths if isinstance(file[p], h5py.Dataset)})


def _from_arrays(arrays: Mapping[str, Any]) -> Stored:
    """Set arrays side by side: `y` of shape (n,) is one column, and `X` of (n, 2) is X1 and X2."""
    arrays = {name: array for name, array in arrays.items() if array.shape}
    lengths = {array.shape[0] for array in arrays.values()}
    if len(lengths) != 1:
        shapes = [f"{name} {array.shape}" for name, array in arrays.items()]
        raise QadError(
            "A table needs arrays with one number of rows, and it has "
            f"{list_names(shapes) or 'none'}. Save the arrays of one table by themselves."
        )
    names: list[str] = []
    for name, array in arrays.items():
        width = math.prod(array.shape[1:])
        names += array.dtype.names or ([name] if width == 1 else numbered_names(width, name))

    def columns(rows: slice) -> Iterator[NDArray]:
        for array in arrays.values():
            part = array[rows]
            fields = part.dtype.names
            yield from (part[f] for f in fields) if fields else part.reshape(len(part), -1).T

    return _sliced(lengths.pop(), names, columns)


def _sliced(n_rows: int, names: Sequence[str], columns: Callable[[slice], Any]) -> Stored:
    step = text.block_rows(len(names))
    slices = (slice(start, start + step) for start in range(0, n_rows, step))
    blocks = (list(map(as_cells, columns(rows))) for rows in slices)
    return Stored(names, blocks, lambda done: done / n_rows)


_BY_SUFFIX = {".parquet": _parquet, ".pq": _parquet, ".npz": _npz} | dict.fromkeys(
    (".h5", ".hdf5", ".hdf"), _hdf5
)
BINARY_SUFFIXES = (*_WORKBOOKS, *_BY_SUFFIX)
