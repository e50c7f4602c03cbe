"""A table as CSV and as LaTeX. Text stays text in both."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

from qad_core.report.blocks import PageTable, Value, clipped
from qad_core.report.latex_text import latex_text

_PROSE = 32  # characters, above which a column's text wraps
_PROSE_SHARE = 0.6  # of the line, for all such columns together


class Export(NamedTuple):
    """The rows are kept apart, so that a page can save those that it shows, in their order."""

    head: str
    rows: list[str]
    tail: str = ""

    def __str__(self) -> str:
        return "".join([self.head, *self.rows, self.tail])


def as_csv(table: PageTable) -> str:
    return str(csv_export(table))


def as_latex(table: PageTable) -> str:
    return str(latex_export(table))


def csv_export(table: PageTable) -> Export:
    """Numbers keep all their digits. The byte order mark tells Excel that the file is UTF-8."""

    def line(row: Sequence[Value]) -> str:
        stream = io.StringIO()
        csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, row))
        return stream.getvalue()

    head = line([column.name for column in table.columns])
    return Export(f"\ufeff{head}", list(map(line, table.rows)))


def _inert(value: Value) -> Value:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = clipped(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def latex_export(table: PageTable) -> Export:
    """Return a `tabular`, rounded as on the page, that is no wider than the line."""
    shown, numbers = table.shown(), [bool(column.format) for column in table.columns]
    prose = [any(len(row[at]) > _PROSE for row in shown) for at in range(len(numbers))]
    wrapped = (
        rf">{{\raggedright\arraybackslash}}p{{{_PROSE_SHARE / max(sum(prose), 1):.2f}\linewidth}}"
    )
    kinds = ("r" if n else wrapped if p else "l" for n, p in zip(numbers, prose, strict=True))

    def cell(text: str, number: bool, bold: bool) -> str:
        text = latex_text(text).replace("-", "$-$", int(number and text.startswith("-")))
        return rf"\textbf{{{text}}}" if bold else text

    def line(row: list[str], numbers: list[bool], bold: bool = False) -> str:
        cells = (cell(*each, bold) for each in zip(row, numbers, strict=True))
        return " & ".join(cells) + " \\\\\n"

    needs = r"Needs \usepackage{array,booktabs,graphicx}."
    head = [
        clipped(f"% {table.title}. {needs} {table.thinned}").strip(),
        r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        r"\begin{tabular}{" + "".join(kinds) + "}",
        r"\toprule",
        line([clipped(column.name) for column in table.columns], [False] * len(numbers))
        + r"\midrule",
    ]
    rows = [line(row, numbers, at in table.bold) for at, row in enumerate(shown)]
    return Export("\n".join(head) + "\n", rows, "\\bottomrule\n\\end{tabular}}\n")
