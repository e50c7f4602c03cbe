"""A table as people lay it out, in text or on a sheet: titles, a header, and rows to pass over."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, pairwise, starmap, zip_longest
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qad_core.base.errors import QadError
from qad_core.data.cells import NUMBER
from qad_core.data.limits import check_width
from qad_core.data.whole_columns import is_text

Block = list[pa.Array]

_MOST_TITLES = 40  # rows


@dataclass(frozen=True)
class Stored:
    """A table in any format."""

    header: Sequence[str]
    """The names of the columns, with "" for one that has none."""
    blocks: Callable[[], Iterator[tuple[Block, int, float]]]
    """Reads from the start. With each block come its rows before any were passed over, and the
    share of the file that has been read."""
    sep: str | None = None
    """Null for a format that programs write. A sheet and JSON lines count as comma-separated."""
    notes: list[str] = field(default_factory=list)
    sample: list[list[str]] = field(default_factory=list)
    """The first data rows, if they are at hand."""


class Layout:
    """Finds the header in the first rows. `start` is the position of the first data row."""

    def __init__(self, rows: list[list[str]], names: list[str] | None = None) -> None:
        self.start, top = (0, names) if names else _find_header(rows)
        self.sample = sample = [row for row in rows[self.start :] if any(row)]
        if not sample:
            raise QadError("There are no data rows.")
        check_width(len(top := top or [""] * mode(map(len, sample))))
        filled = {i for row in (top, *sample) for i, cell in enumerate(row[: len(top)]) if cell}
        self.columns = {i: top[i] for i in sorted(filled)}
        """The name at each position, less the columns that spare separators make."""

    def data_rows(self, block: Block, first_row: int) -> Block:
        """Return `columns`, less the empty rows and repeats of the header."""
        if all(cells.null_count for cells in block):
            filled = reduce(pc.or_, map(pc.is_valid, block))
            block = [cells.filter(filled) for cells in block]
        for i, cells in enumerate(block):
            if i not in self.columns and cells.null_count < len(cells):
                raise QadError(
                    f"Data row {first_row + np.argmax(cells.is_valid()) + 1:,} has more than "
                    f"{len(self.columns):,} cells. Remove the extra ones, name their column, quote "
                    "a cell that holds the separator, or give --sep."
                )
        named = [(block[i], name) for i, name in self.columns.items() if name]
        if named and all(
            is_text(cells) and _equal(cells, name).true_count for cells, name in named
        ):
            kept = pc.invert(reduce(pc.and_, starmap(_equal, named)))
            block = [cells.filter(kept) for cells in block]
        return [block[i] for i in self.columns]


def count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells)


def _equal(cells: pa.Array, name: str) -> pa.Array:
    return pc.equal(pc.ascii_trim_whitespace(cells), name).fill_null(False)


def _find_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """Return the position of the first data row, and the names above it if there are any."""
    filled = [[cell for cell in row if cell] for row in rows] or [[]]
    widest = max(map(len, filled))
    top = next((i for i, cells in enumerate(filled) if 2 * len(cells) > widest), 0)
    top = next((i for i in range(top + 1, _MOST_TITLES) if _ends_titles(rows, i)), top)
    if filled[top] == [str(i) for i in range(len(filled[top]))]:  # pandas' unnamed columns.
        return top + 1, []
    if _is_one_of_the_rows(rows[top:]):
        return top, []
    if not count_numbers(filled[top]) or _numbered_header(rows[top:]):
        ruled = re.fullmatch(r":?[-=][-=+:]*", "".join(chain(*rows[top + 1 : top + 2])))
        return top + 1 + bool(ruled), rows[top]
    # With no header to end the titles, a short row with several numbers is damaged data.
    return next((i for i in range(top) if count_numbers(filled[i]) > 1), top), []


def _ends_titles(rows: list[list[str]], i: int) -> bool:
    """True for a header below titles that are as wide as a row, such as an account's details."""
    if i + 1 >= len(rows) or not any(rows[i]) or any(map(NUMBER.fullmatch, rows[i])):
        return False
    above, below = rows[:i], rows[i : i + _MOST_TITLES]
    wider = sum(map(bool, rows[i])) > max(sum(map(bool, row)) for row in above)
    set_apart = not any(above[-1]) or above[-1][0].startswith("#")
    if rows[i] in above or not (wider or set_apart) or not _numbered_header(below):
        return False
    return {_shape(row) for row in above if count_numbers(row)}.isdisjoint(map(_shape, below))


def _shape(row: list[str]) -> tuple[tuple[int, int], ...]:
    """Which cells are filled, and which of those hold numbers."""
    return tuple((i, count_numbers([cell])) for i, cell in enumerate(row) if cell)


def _is_one_of_the_rows(rows: list[list[str]]) -> bool:
    """In a table of words alone, a first row that keeps coming back is no header."""
    comes_back = bool(rows) and rows.count(rows[0]) > (1 if len(rows[0]) == 1 else 3)
    return comes_back and not re.search(r"\d", "".join(chain(*rows)))


def _numbered_header(rows: list[list[str]]) -> bool:
    """True for names such as `0,1,label`: a rising series, and a word above numbers."""
    series = [(len(cell), cell) for cell in rows[0] if NUMBER.fullmatch(cell)]
    return all(a < b for a, b in pairwise(series)) and any(
        re.match(r"(?i)(?!(n/?a|nan|null|none|inf|infinity)$)[^\W\d_]", name)
        and 0 < count_numbers(cells) == sum(map(bool, cells))
        for name, *cells in zip_longest(*rows, fillvalue="")
    )
