"""Each format of file as a `Stored` table, read by one library."""

import json
import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qad_core.base.errors import QadError, lookup
from qad_core.data.cells import category_text
from qad_core.data.columns import list_names, numbered_names
from qad_core.data.delimited import open_delimited
from qad_core.data.hdf5 import Frame, is_hdf5, open_hdf5
from qad_core.data.layout import Block, Layout, Stored
from qad_core.data.limits import block_rows, check_size, check_width
from qad_core.data.lines import TextFile
from qad_core.data.reading import FileOptions
from qad_core.data.whole_columns import as_cells

JSON_LINES, PARQUET = (".jsonl", ".ndjson"), (".parquet", ".pq")


def open_stored(path: Path, options: FileOptions, usual: FileOptions) -> Stored:
    """Open a table by its suffix; any that is not listed is text."""
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _workbook(path, options.sheet, usual.sheet)
    if suffix in (".npz", ".h5", ".hdf5", ".hdf"):
        return _reopening(_npz if suffix == ".npz" else _hdf5, path)
    if suffix in (".mat", *PARQUET):
        return _matlab(path) if suffix == ".mat" else _parquet(path)
    inherited = None if options.encoding or _shows_utf8(path, usual.encoding) else usual.encoding
    file = TextFile(path, options.encoding or inherited)
    is_json = suffix in JSON_LINES or re.match(r'\s*\{\s*"', file.head)
    stored = _json_lines(file) if is_json else open_delimited(file, options.sep, usual.sep)
    if inherited:
        stored.notes.append(f"Text is read as {inherited}, as for the model. See --encoding.")
    return stored


def _shows_utf8(path: Path, usual: str | None) -> bool:
    """Files of scores are UTF-8 whatever the model's file was, and come back as `--confirmed`."""
    with suppress(QadError):
        if usual:  # ASCII shows nothing, unless the usual encoding writes it differently.
            return not TextFile(path, None).head.isascii() or not "a".encode(usual).endswith(b"a")
    return False


@contextmanager
def _reading(kind: str, *errors: type[Exception]) -> Iterator[None]:
    errors = (ValueError, EOFError, MemoryError, BadZipFile, zlib.error, *errors)
    try:
        yield
    except QadError:
        raise
    except errors as error:
        raise QadError(f"It is truncated or damaged, or not {kind}: {error}") from error


def _json_lines(file: TextFile) -> Stored:
    """Numbers stay text, so that a column's type is not settled by the block that it is in."""
    decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode

    def records(text: str, first_row: int) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        try:
            rows.extend(_flat(decode(line)) for line in text.split("\n") if line.strip())
        except (ValueError, AttributeError, RecursionError) as error:
            raise QadError(
                f"Data row {first_row + len(rows) + 1:,} is no JSON record on one line, so the "
                f"file may be truncated: {getattr(error, 'msg', 'it is another kind of value')}."
            ) from error
        return rows

    first = records(file.head, 0)
    if len(first) == 1 and all(isinstance(v, dict | list) for v in decode(file.head).values()):
        raise QadError("It is one JSON document. Save it as JSON lines, with a record on each.")
    names, notes = dict.fromkeys(key for record in first for key in record), []
    for parent in {name.rpartition(".")[0] for name in names} & set(names):
        if all(record.get(parent) is None for record in first):  # A null in place of an object.
            del names[parent]

    def blocks() -> Iterator[tuple[Block, int, float]]:
        n_rows = 0
        for text, share in file.pieces(len(names)):
            rows = records(text, n_rows)
            others = sorted(set().union(*rows).difference(names))
            if late := [key for key in others if any(row.get(key) is not None for row in rows)]:
                notes.append(f"Left out, since the first records lack them: {list_names(late)}.")
            n_rows += len(rows)
            block = [as_cells([row.get(name) for row in rows]) for name in names]
            yield [cells.cast(pa.large_string()) for cells in block], text.count("\n"), share

    return Stored(list(names), blocks, ",", notes)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """{"a": {"b": 1}} is the column `a.b`."""
    for key in [key for key, value in record.items() if type(value) is dict]:
        record |= {f"{key}.{name}": value for name, value in _flat(record.pop(key)).items()}
    return record


def _workbook(path: Path, sheet: str | None, usual_sheet: str | None) -> Stored:
    from python_calamine import CalamineError, CalamineWorkbook

    with _reading("a workbook without a password", CalamineError), path.open("rb") as stream:
        if is_zipfile(stream):
            check_size(0, sum(member.file_size for member in ZipFile(stream).infolist()))
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        sheets = {n: book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names}
    if sheet is None or len(sheets) == 1:
        sizes = {name: each.height * each.width for name, each in sheets.items()}
        # A sheet under a tenth of the largest is taken for notes.
        tables = [name for name, size in sizes.items() if 10 * size >= max(sizes.values())]
        sheet = usual_sheet if usual_sheet in sheets else tables[0]
        if len(tables) > 1 and sheet != usual_sheet:
            raise QadError(
                f"Each of {list_names(tables)} could be the data. Name one with --sheet."
            )
    rows = lookup(sheets, sheet, "sheet").to_python(empty_as_none=True)
    layout = Layout([list(map(category_text, row)) for row in rows[:1000]])
    cells = layout.data_rows(list(map(as_cells, zip(*rows[layout.start :], strict=True))), 0)
    table = _sliced(len(cells[0]), [*layout.columns.values()], lambda r: (c[r] for c in cells))
    notes = [f"Only the sheet {sheet!r} was read."] if len(sheets) > 1 else []
    return Stored(table.header, table.blocks, ",", notes)


def _parquet(path: Path) -> Stored:
    from pyarrow.parquet import ParquetFile, read_schema

    with _reading("Parquet", pa.ArrowException):
        schema = read_schema(path)
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    dated = any(pa.types.is_temporal(each.type) for each in schema if each.name not in names)
    notes = ["The index of dates is left out. To use it, save it with a name."] * dated

    def blocks() -> Iterator[tuple[Block, int, float]]:
        options = {"buffer_size": 1 << 16, "pre_buffer": False, "read_dictionary": names}
        with _reading("Parquet", pa.ArrowException), ParquetFile(path, **options) as file:
            done = 0
            for batch in file.iter_batches(
                block_rows(len(names)), columns=list(dict.fromkeys(names))
            ):
                batch.validate(full=True)
                # A text that is stored once can stand in any number of rows.
                coded = (c for c in batch.columns if pa.types.is_dictionary(c.type))
                lengths = (pc.binary_length(c.dictionary).take(c.indices) for c in coded)
                check_size(0, sum(pc.sum(each, min_count=0).as_py() for each in lengths))
                done += len(batch)
                yield list(map(as_cells, batch.columns)), len(batch), done / file.metadata.num_rows

    return Stored(names, blocks, notes=notes)


@contextmanager
def _npz(path: Path) -> Iterator[Stored]:
    with _reading("NPZ"), ZipFile(path) as archive:
        members = {n.removesuffix(".npy"): _Npy(archive.open(n)) for n in archive.namelist()}
        yield _from_arrays(members)


class _Npy:
    """An array in a stream, to be sliced in order: `numpy.load` would read all of it."""

    def __init__(self, stream: IO[bytes]) -> None:
        npy, self._stream, self._whole = np.lib.format, stream, np.empty(0)
        first = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = header(stream)
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        if self.dtype.hasobject:
            raise QadError("It holds pickled objects, which can run code. Save it as Parquet.")

    def __getitem__(self, rows: slice) -> NDArray:
        if self._by_column and not rows.start:
            self._whole = self._next(self.shape[::-1]).T
        n_rows = len(range(self.shape[0])[rows])
        return self._whole[rows] if self._by_column else self._next((n_rows, *self.shape[1:]))

    def _next(self, shape: tuple[int, ...]) -> NDArray:
        check_size(0, size := math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(self._stream.read(size), self.dtype).reshape(shape)


def _matlab(path: Path) -> Stored:
    from scipy import io, sparse

    if is_hdf5(path):  # Version 7.3, which stores each array transposed.
        with open_hdf5(path) as file:
            members = {name: each for name, each in file.items() if hasattr(each, "nbytes")}
            check_size(*np.sum([(0, 0), *((m.size, m.nbytes) for m in members.values())], axis=0))
            arrays = {name: member[()].T for name, member in members.items()}
    else:
        with _reading("a MATLAB file", io.matlab.MatReadError, OSError, TypeError, IndexError):
            n_cells = sum(math.prod(shape) for _, shape, _ in io.whosmat(path))
            check_size(n_cells, 8 * n_cells)
            found = io.loadmat(path, spmatrix=False).items()
        arrays = {n: a.toarray() if sparse.issparse(a) else a for n, a in found if n[:2] != "__"}
    if others := [name for name, array in arrays.items() if array.dtype.kind not in "biufU"]:
        raise QadError(f"Save the table as matrices of numbers, which {list_names(others)} is not.")
    # MATLAB has only matrices: a single number is 1 by 1, and a list may be 1 by n.
    tall = any(len(array) > 1 for array in arrays.values())
    return _from_arrays(
        {n: a.squeeze(0) if tall and len(a) == 1 else a for n, a in arrays.items() if a.size > 1}
    )


@contextmanager
def _hdf5(path: Path) -> Iterator[Stored]:
    with open_hdf5(path) as file:
        paths: list[str] = []
        file.visit(paths.append)
        members = {p: file[p] for p in paths if hasattr(file[p], "nbytes")}
        for member in members.values():  # A chunk is unpacked whole.
            check_size(0, math.prod(member.chunks or ()) * member.dtype.itemsize)
        if any("pandas_type" in member.attrs for member in file.values()):
            frame = Frame(file)
            yield _sliced(frame.n_rows, frame.names, lambda r: frame.read(r.start, r.stop).T)
        else:
            yield _from_arrays(members)


def _reopening(opened: Callable[[Path], AbstractContextManager[Stored]], path: Path) -> Stored:
    def blocks() -> Iterator[tuple[Block, int, float]]:
        with opened(path) as table:
            yield from table.blocks()

    with opened(path) as table:
        return Stored(table.header, blocks)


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
        check_width(width := math.prod(array.shape[1:]))
        names += array.dtype.names or ([name] if width == 1 else numbered_names(width, name))

    def columns(rows: slice) -> Iterator[NDArray]:
        for array in arrays.values():
            part = array[rows]
            fields = part.dtype.names
            yield from (part[f] for f in fields) if fields else part.reshape(len(part), -1).T

    n_rows, n_bytes = lengths.pop(), sum(array.nbytes for array in arrays.values())
    return _sliced(n_rows, names, columns, n_bytes // max(8 * n_rows, 1))


def _sliced(
    n_rows: int, names: Sequence[str], columns: Callable[[slice], Any], words: int = 0
) -> Stored:
    """`words` is a row's size in units of 8 bytes, since a cell of text can be any size."""
    step = block_rows(max(len(names), words))

    def blocks() -> Iterator[tuple[Block, int, float]]:
        for start in range(0, n_rows, step):
            block = list(map(as_cells, columns(slice(start, start + step))))
            yield block, len(block[0]), min((start + step) / n_rows, 1)

    return Stored(names, blocks)
