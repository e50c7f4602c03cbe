"""The file of scores: every input row as it was written, with the results after it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.base.files import output_file
from qad_core.data.columns import column_key
from qad_core.data.formats import BINARY_SUFFIXES
from qad_core.data.whole_columns import as_cells, holds

_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_HARMLESS = r"^\s*[-+]([\d., ]*|[\d.,]+[eE][-+]?\d+|inf)$"  # A signed number is no formula.


def check_output(out: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, a path that is an input under any name or cannot be a file."""
    try:
        for path in filter(None, inputs):
            if out.exists() and path.exists() and out.samefile(path):
                raise QadError(f"--out {out} would overwrite the input {path}. Name another file.")
        if out.exists() and not out.is_file():
            raise QadError(f"--out {out} is a folder or a device. Name a file.")
    except OSError as error:
        raise QadError(f"Cannot write {out}: {error.strerror}.") from error


def check_scores_output(out: Path | str | None, *inputs: Path | None) -> Path | None:
    """Return the path to write scores to, if any."""
    if out is None:
        return None
    out = Path(out).expanduser()
    check_output(out, *inputs)
    if out.suffix.lower() in (*BINARY_SUFFIXES, ".gz", ".tsv"):
        raise QadError(f"Scores are comma-separated text, so --out cannot end in {out.suffix}.")
    return out


class ScoreWriter:
    def __init__(self, stream: BinaryIO | None, inputs: Sequence[str]) -> None:
        self._stream, self._inputs, self._started = stream, inputs, False
        self.notes: list[str] = []

    def write(self, stored: Sequence[pa.Array], results: Mapping[str, NDArray]) -> None:
        if self._stream is None:
            return
        if not self._started:
            self._stream.write(_lines([pa.array([name]) for name in self._header(list(results))]))
            self._started = True
        self._stream.write(_lines([*stored, *map(as_cells, results.values())]))

    def _header(self, results: list[str]) -> list[str]:
        own, taken = set(map(column_key, results)), set(map(column_key, [*results, *self._inputs]))
        names = []
        for name in self._inputs:
            new = name
            while column_key(name) in own and column_key(new) in taken:
                new = f"input_{new}"
            if new != name:
                taken.add(column_key(new))
                self.notes.append(f"The input's column {name!r} is written as {new!r}.")
            names.append(new)
        return [*names, *results]


@contextmanager
def open_scores(out: Path | None, inputs: Sequence[str]) -> Iterator[ScoreWriter]:
    """The file appears only once every row is in it. With no path, nothing is written."""
    if out is None:
        yield ScoreWriter(None, inputs)
        return
    with output_file(out) as temporary, temporary.open("wb") as stream:
        yield ScoreWriter(stream, inputs)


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
