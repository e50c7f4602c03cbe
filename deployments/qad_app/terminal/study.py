"""A study's headline tables and its answer."""

from qad_app.terminal.parts import new_table, plain_console
from qad_core.base.text import printable
from qad_core.runs.study_summary import StudySummary
from qad_core.runs.summary import Row


def show_study(summary: StudySummary) -> None:
    console = plain_console()
    console.print(printable(summary.scope), soft_wrap=not console.is_terminal)
    for rows in filter(None, summary.tables.values()):
        console.print(_table(rows))
    console.print(printable(summary.heading), style="bold")
    console.print(printable(summary.answer), soft_wrap=not console.is_terminal)


def _table(rows: list[Row]) -> object:
    headers = {
        key: printable(key.replace("roc_auc", "ROC-AUC").replace("_", " ")) for key in rows[0]
    }
    numbers = [headers[key] for key in headers if not any(isinstance(r[key], str) for r in rows)]
    table = new_table(*headers.values(), numbers=numbers)
    for row in rows:
        table.add_row(*map(_cell, row.values()))
    return table


def _cell(value: object) -> str:
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if abs(value) >= 1000:
            return f"{value:,.0f}"
        case float():
            return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
    return printable(str(value))
