"""A table as CSV and as LaTeX. Text stays text in both."""

import csv
import io

from qad_core.report.blocks import PageTable, Value, clipped

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # At the start of a line, these would be read as options of the `\\` before them.
    | {char: f"{{{char}}}" for char in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
    }
)


def as_csv(table: PageTable) -> str:
    """Numbers keep all their digits. The byte order mark tells Excel that the file is UTF-8."""
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    for row in ([column.name for column in table.columns], *table.rows):
        writer.writerow(map(_inert, row))
    return f"\ufeff{stream.getvalue()}"


def _inert(value: Value) -> Value:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value
    text = clipped(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text


def as_latex(table: PageTable) -> str:
    """Return a `tabular` for the booktabs package, rounded as on the page."""

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def cell(text: str, number: bool) -> str:
        return text.translate(_LATEX).replace("-", "$-$", int(number and text.startswith("-")))

    numbers = [bool(column.format) for column in table.columns]
    return "\n".join(
        [
            clipped(f"% {table.title}. Needs \\usepackage{{booktabs}}. {table.thinned}").strip(),
            r"\begin{tabular}{" + "".join("r" if number else "l" for number in numbers) + "}",
            r"\toprule",
            line([cell(clipped(column.name), False) for column in table.columns]),
            r"\midrule",
            *(line(list(map(cell, row, numbers))) for row in table.shown()),
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )
