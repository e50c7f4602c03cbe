"""The decimal mark and the order of day and month, as a whole file shows them."""

from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from qad_core.data.cells import EITHER_MARK, UNIT
from qad_core.data.layout import Block
from qad_core.data.whole_columns import holds, is_text

_EITHER_ORDER = r"(?s)^\s*(\d\d?)[-/](\d\d?)[-/]\d\d.*"
_AROUND = rf"(?i:['+−()\s-]|{UNIT})*"
_THOUSANDS = {mark: EITHER_MARK.replace("[.,]", f"[{group}]") for mark, group in (".,", ",.")}
_DECIMAL = {
    mark: rf"(\d*|\d{{1,3}}([\s\pZ'’{group}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?"
    for mark, group in (".,", ",.")
}


def decimal_mark(sample: list[list[str]], blocks: Iterable[Block]) -> tuple[str | None, bool]:
    """Return the mark that most of the first telling numbers have, such as 0.5 or 1.234,5.

    Without one, also say whether a column has 25.000 beside 25, as thousands would be written.
    """
    if mark := _voted([pa.array(chain.from_iterable(sample), pa.string())]):
        return mark, False
    grouped, forms = False, (_THOUSANDS[","], r"\d+")
    for block in blocks:
        marked = [cells for cells in block if is_text(cells) and holds(cells, b".,")]
        if marked and (mark := _voted(marked)):
            return mark, False
        grouped |= any(all(_are(cells, form).true_count for form in forms) for cells in marked)
    return None, grouped


def with_thousands(cells: pa.Array, decimal: str) -> str | None:
    """Return a cell such as 1,234, which the other decimal mark would read differently."""
    if not (is_text(cells) and holds(cells, b"," if decimal == "." else b".")):
        return None
    found = cells.filter(_are(cells, _THOUSANDS[decimal]))
    return found[0].as_py() if len(found) else None


def _voted(columns: Block) -> str | None:
    texts = pa.concat_arrays(columns)
    clear = texts.filter(pc.invert(_are(texts, EITHER_MARK)))
    votes = {mark: _are(clear, form).true_count for mark, form in _DECIMAL.items()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def day_comes_first(blocks: Iterable[Block]) -> tuple[bool | None, bool]:
    """Settle the order in dates such as 01/02/2024 by the first one that has only one reading.

    Without one, also say whether all are of one day.
    """
    days = set()
    for cells in (cells for block in blocks for cells in block if is_text(cells)):
        dates = cells.filter(pc.match_substring_regex(cells, _EITHER_ORDER))
        for day in pc.replace_substring_regex(dates, _EITHER_ORDER, r"\1 \2").unique().to_pylist():
            first, second = map(int, day.split())
            if (first > 12) != (second > 12):
                return first > 12, False
            days.add((first, second))
    return None, len(days) == 1


def _are(texts: pa.Array, number: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^{_AROUND}(?:{number}){_AROUND}$")
