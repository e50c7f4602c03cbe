"""The file of scores: every input row as it was written, with the results after it."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.base.files import output_file
from qad_core.data.columns import column_key
from qad_core.data.formats import JSON_LINES, PARQUET
from qad_core.data.paths import STANDARD_STREAM
from qad_core.data.reader import RowBlock, TableFile
from qad_core.data.whole_columns import as_cells, holds, is_text, read_column

_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_HARMLESS = r"^\s*[-+]([\d., ]*|[\d.,]+[eE][-+]?\d+|inf)$"  # A signed number is no formula.


def check_output(out: Path, *inputs: Path | None, option: str = "--out") -> None:
    """Refuse, before any work, a path that is an input under any name or cannot be a file."""
    try:
        for path in filter(None, inputs):
            both_exist = out.exists() and path.exists()
            if out.samefile(path) if both_exist else out.resolve() == path.resolve():
                raise QadError(
                    f"{option} {out} would overwrite the input {path}. Name another file."
                )
        if out.exists() and not out.is_file():
            raise QadError(f"{option} {out} is a folder or a device. Name a file.")
    except OSError as error:
        raise QadError(f"Cannot write {out}: {error.strerror}.") from error


def check_scores_output(out: Path | str | None, *inputs: Path | None) -> Path | None:
    """Return the path to write scores to, if any."""
    if out is None:
        return None
    out = Path(out).expanduser()
    if out == STANDARD_STREAM:
        return out
    check_output(out, *inputs)
    if out.suffix.lower() not in (".csv", *PARQUET, *JSON_LINES):
        raise QadError(
            f"--out cannot end in {out.suffix or 'no suffix'}. Name a .csv, .parquet or .jsonl "
            "file, or - for standard output."
        )
    return out


class ScoreWriter:
    """`numbers` are the columns that a format with types gets as numbers, and not as written."""

    def __init__(
        self, stream: IO[bytes] | None, suffix: str, table: TableFile, numbers: Sequence[str]
    ) -> None:
        self._stream, self._suffix, self._table, self._numbers = stream, suffix, table, numbers
        self._names: list[str] = []
        self._parquet: Any = None
        self.notes: list[str] = []

    def write(self, rows: RowBlock, results: Mapping[str, NDArray]) -> None:
        if self._stream is None:
            return
        added = {name: as_cells(values) for name, values in results.items()}
        if self._table.paths[1:]:
            added = {"file": pa.repeat(_text(str(rows.path)), len(rows.frame))} | added
        first = not self._names
        self._names = self._names or self._header(list(added))
        if self._suffix == ".csv":
            if first:
                self._stream.write(_lines([pa.array([name]) for name in self._names]))
            self._stream.write(_lines([*rows.stored, *added.values()]))
            return
        columns = [*map(self._typed, self._table.names, rows.stored), *added.values()]
        batch = pa.table(columns, self._names)
        if self._suffix in JSON_LINES:
            self._stream.write(_json_lines(batch))
            return
        from pyarrow.parquet import ParquetWriter

        self._parquet = self._parquet or ParquetWriter(self._stream, batch.schema)
        self._parquet.write_table(batch)

    def close(self) -> None:
        if self._parquet:
            self._parquet.close()

    def _typed(self, name: str, cells: pa.Array) -> pa.Array:
        if not (is_text(cells) or self._table.paths[1:]):  # Several files may differ in types.
            return cells
        if name in self._numbers:
            return as_cells(read_column(cells, "number", name, self._table.spelling))
        return cells.cast(pa.large_string())

    def _header(self, results: list[str]) -> list[str]:
        inputs = self._table.names
        own, taken = set(map(column_key, results)), set(map(column_key, [*results, *inputs]))
        names = []
        for name in inputs:
            new = name
            while column_key(name) in own and column_key(new) in taken:
                new = f"input_{new}"
            if new != name:
                taken.add(column_key(new))
                self.notes.append(f"The input's column {name!r} is written as {new!r}.")
            names.append(new)
        return [*names, *results]


@contextmanager
def open_scores(
    out: Path | None, table: TableFile, kinds: Mapping[str, str]
) -> Iterator[ScoreWriter]:
    """A file appears only once every row is in it. With no path, nothing is written."""
    numbers = table.find([name for name, kind in kinds.items() if kind == "number"])
    with ExitStack() as stack:
        stream, suffix = sys.stdout.buffer if out == STANDARD_STREAM else None, ".csv"
        if out and not stream:
            temporary = stack.enter_context(output_file(out))
            stream, suffix = stack.enter_context(temporary.open("wb")), out.suffix.lower()
        yield stack.enter_context(closing(ScoreWriter(stream, suffix, table, numbers)))


def _json_lines(rows: pa.Table) -> bytes:
    columns = (
        pc.if_else(pc.is_finite(cells), cells, None) if pa.types.is_floating(cells.type) else cells
        for cells in rows.columns
    )
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    records = pa.table(list(columns), rows.column_names).to_pylist()
    return "".join(encode(record) + "\n" for record in records).encode()


def _lines(columns: Sequence[pa.Array]) -> pa.Buffer:
    """Arrow's own writer would put every cell of a text file in quotes."""
    *first, last = map(_fields, columns)
    lines = _join(*first, _join(last, _text("\n"), by=""), by=",")
    offsets = np.frombuffer(lines.buffers()[1], np.int64)
    return lines.buffers()[2][offsets[0] : offsets[len(lines)]]


def _fields(cells: pa.Array) -> pa.Array:
    texts = cells.cast(pa.large_string()).fill_null("")
    if pa.types.is_primitive(cells.type):
        return texts
    if holds(texts, b"-=+@\t\r"):
        risky = pc.and_not(
            pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _HARMLESS)
        )
        texts = pc.if_else(risky, _join(_text("'"), texts, by=""), texts)
    if holds(texts, b',;"\t\r\n'):
        quoted = _join(_text('"'), pc.replace_substring(texts, '"', '""'), _text('"'), by="")
        texts = pc.if_else(pc.match_substring_regex(texts, '[,;"\t\r\n]'), quoted, texts)
    return texts


def _join(*parts: pa.Array | pa.Scalar, by: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, _text(by))


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
