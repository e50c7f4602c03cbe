"""CSV, TSV and ARFF. The first lines settle the layout, and Arrow's parser reads every row."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import takewhile
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from qad_core.base.errors import QadError
from qad_core.data.layout import Block, Layout, Stored, count_numbers
from qad_core.data.limits import MAX_LINE, check_width
from qad_core.data.lines import TextFile
from qad_core.data.table import cell_name
from qad_core.data.whole_columns import holds

_HEAD_LINES = 1000
_ONE_COLUMN = "\x1f"  # A separator that no text holds.
_QUOTED = r'("[^"]*")'
_OPEN_QUOTE = "A quote is never closed, so the file may be truncated or damaged."


def open_delimited(file: TextFile, sep: str | None, usual_sep: str | None) -> Stored:
    lines = io.StringIO(file.head).readlines()
    arff = any(line.lower().startswith("@attribute") for line in lines[:_HEAD_LINES])
    try:
        sep = "," if arff else sep or _find_separator(lines[:_HEAD_LINES], usual_sep)
        layout, skipped = _arff_layout(lines) if arff else _layout(lines[:_HEAD_LINES], sep)
    except csv.Error as error:
        raise QadError(f"{_OPEN_QUOTE} Or else a cell is too long: {error}.") from error
    least, quote = max(layout.columns) + 1, "'" if arff else '"'
    check_width(width := max(mode(map(len, layout.sample)), least))
    spaced = re.search(f'{re.escape(sep)} +"', re.sub(_QUOTED, '"', file.head))

    def tidy(text: str) -> str:
        """Arrow knows no comments, no runs of spaces, and no spaces before a quote."""
        if arff and "%" in text:
            return re.sub(r"(?m)^%.*", "", text)
        if sep == " " and any(gap in f"\n{text}" for gap in ("  ", "\t", "\n ", " \n")):
            return re.sub(rf"(?m){_QUOTED}|^ +| +$|( ) +", r"\1\2", text.replace("\t", " "))
        return re.sub(rf"{_QUOTED}|({re.escape(sep)}) +", r"\1\2", text) if spaced else text

    def blocks() -> Iterator[tuple[Block, int, float]]:
        n_rows, n_short, n_empty, cut, unfinished = 0, 0, 0, 0, ""
        for text, share in file.pieces(width, sum(map(len, lines[:skipped]))):
            text = tidy(unfinished + text)
            block, uneven, unfinished = _split(text.removesuffix("\n"), sep, quote, width)
            if len(unfinished) > MAX_LINE:
                break
            rows = layout.data_rows(block, n_rows)
            if quote in text:
                _refuse_joined_rows(rows, sep, n_rows)
            if len(rows[0]):
                short = [r for r in uneven if r.actual_columns < least and r.text.strip(f"{sep} ")]
                n_rows, n_short = n_rows + len(rows[0]), n_short + len(short)
                n_empty += rows[-1].null_count
                # Some programs leave out empty cells at the end, but not in the last row alone.
                cut = (least - 1) * (
                    n_empty == 1 and text[-1] == sep != text[-2:-1] and not rows[-1][-1].is_valid
                )
                if short and n_short == 1 and _is_last(short[0].text, text):
                    cut = short[0].actual_columns
            yield rows, len(block[0]), share
        if unfinished:
            raise QadError(f"{_OPEN_QUOTE} It is in data row {n_rows + 1:,}.")
        if cut:
            raise QadError(
                f"{cell_name(n_rows - 1, layout.columns.get(cut) or f'x{cut + 1}')} is empty. That "
                "last row ends early, so it is a footnote or the file is truncated. Remove the row."
            )

    return Stored(list(layout.columns.values()), blocks, sep, sample=layout.sample[:200])


def _is_last(row: str, text: str) -> bool:
    return f"\n{text}".rstrip().endswith(f"\n{row}".rstrip())


def _split(text: str, sep: str, quote: str, width: int) -> tuple[Block, list[Any], str]:
    """Return the columns, the rows that had not `width` cells, and a last row inside a quote.

    A short row is filled up. A long one gets a value in a further column.
    """
    # Arrow takes an open quote for a cell. This line closes one, and is too long for a row.
    end = f"\0{quote}{sep * width}"
    table, uneven = _parse(f"{text}\n{end}", sep, quote, width)
    unfinished = uneven.pop().text.removesuffix(end)
    if uneven:
        lines = []
        for row in uneven:
            spare = row.text.find(sep, len(row.text.rstrip(f"{sep} ")))
            kept = row.text if spare < 0 else row.text[:spare]
            n_cells = row.actual_columns - row.text.count(sep, len(kept))
            lines.append(
                kept + sep * (width + 1 - n_cells) if n_cells <= width else sep * width + "x"
            )
        evened = _parse("\n".join(lines), sep, quote, width + 1)[0]
        was_uneven = np.zeros(len(table) + len(evened), bool)
        was_uneven[[row.number - 1 for row in uneven]] = True
        table = pa.concat_tables([table, evened], promote_options="default")
        table = table.take(np.argsort(np.argsort(was_uneven, kind="stable")))
    block = [cells.combine_chunks() for cells in table.columns]
    return list(map(_trimmed, block)) if " " in text else block, uneven, unfinished


def _parse(text: str, sep: str, quote: str, width: int) -> tuple[pa.Table, list[Any]]:
    data, names, uneven = text.encode(), list(map(str, range(width))), []

    def set_aside(row: Any) -> str:
        uneven.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        arrow_csv.ParseOptions(
            delimiter=sep,
            quote_char=quote,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table, uneven


def _trimmed(cells: pa.Array) -> pa.Array:
    if not holds(cells, b" "):
        return cells
    cells = pc.ascii_ltrim(cells, " ")
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _refuse_joined_rows(block: Block, sep: str, first_row: int) -> None:
    """Two stray quotes make one cell of the rows between them."""
    marks = len(block) - 1
    for cells in block if marks > 2 else ():  # With fewer, an address would look the same.
        for row, cell in enumerate(cells.to_pylist() if holds(cells, b"\n") else (), first_row):
            if cell and 0 < marks * cell.count("\n") == cell.count(sep):
                raise QadError(
                    f"A stray quote in data row {row + 1:,} joins it with the next rows: "
                    f"{cell[:40]!r}. Remove the quote."
                )


def _rows(lines: list[str], sep: str) -> Any:
    if sep == " ":  # NumPy's `savetxt` puts "# " before its header.
        lines = [line.replace("\t", " ").removeprefix("# ").strip() + "\n" for line in lines]
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _layout(lines: list[str], sep: str) -> tuple[Layout, int]:
    """Return the layout, and the number of lines above the data."""
    reader, rows, starts = _rows(lines, sep), [], [0]
    for row in reader:
        rows.append(list(map(str.strip, row)))
        starts.append(reader.line_num)
    if sep == " ":  # A title has any number of words, so it is told by not having a row's.
        width = mode(map(len, filter(None, rows)))
        for row in takewhile(lambda row: len(row) != width and count_numbers(row) < 2, rows):
            row.clear()
    layout = Layout(rows)
    return layout, starts[layout.start]


def _find_separator(lines: list[str], usual: str | None) -> str:
    """Prefer one that leaves no other in the cells, then most rows alike, then most numbers."""
    lines = [line for line in lines if line.strip()] or [""]
    if "," not in lines[0] and lines[1:] and all(count_numbers([line]) for line in lines[1:]):
        return _ONE_COLUMN  # Its commas are decimal ones.
    fits = {}
    for sep in filter("".join(lines).__contains__, ",;\t| " + (usual or "")):
        rows = list(_rows(lines, sep))
        width = mode(map(len, rows[len(rows) // 2 :]))
        full = [row for row in rows if len(row) == width]
        numbers = max(map(count_numbers, full[-5:]))
        # Spaces also stand between words, so they count only between numbers or under a header.
        if width > 1 and (sep != " " or numbers > (full[0] is not rows[0])):
            first, last = (not any(map(_holds_separator, row)) for row in (full[0], full[-1]))
            fits[sep] = first, sep == usual, last, len(full), numbers
    best = [sep for sep, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise QadError(f"Both {best[0]!r} and {best[1]!r} could separate its cells. Give --sep.")
    return best[0] if best else "," if "," in lines[0] else _ONE_COLUMN


def _holds_separator(cell: str) -> bool:
    return bool(re.search(r"[,;|\t]", cell)) and not count_numbers([cell])


def _arff_layout(lines: list[str]) -> tuple[Layout, int]:
    names = []
    for number, line in enumerate(lines, 1):
        if found := re.match(r"(?i)@attribute\s+('[^']*'|\S+)", line):
            names.append(found[1].strip("'\""))
        elif line.strip().lower() == "@data":
            return Layout(list(csv.reader(lines[number:], quotechar="'")), names), number
    raise QadError("The ARFF file has no @data line below its attributes: it may be truncated.")
