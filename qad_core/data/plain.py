"""Lines of a text table that need none of pandas' care, which Arrow splits five times as fast."""

from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_SPECIAL = '"\0\ufeff'
_AT_ONCE = 1 << 26  # bytes


def split_plain(lines: str, separator: str, width: int) -> list[pa.Array] | None:
    """Return the columns of the rows that are not empty, with null for an empty cell.

    Return None unless the lines hold no quote, and `width` cells each.
    """
    if width < 2 or separator == " " or any(mark in lines for mark in _SPECIAL):
        return None
    names, data = list(map(str, range(width))), lines.encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_AT_ONCE),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [cells.chunk(0) for cells in table.combine_chunks().columns]
    if lines.startswith(" ") or "\n " in lines or f"{separator} " in lines:
        trimmed = (pc.ascii_ltrim(cells, " ") for cells in columns)
        columns = [pc.if_else(pc.equal(cells, ""), None, cells) for cells in trimmed]
    if all(cells.null_count for cells in columns):
        kept = reduce(pc.or_, map(pc.is_valid, columns))
        columns = [cells.filter(kept) for cells in columns]
    return columns
