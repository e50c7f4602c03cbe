"""A discovery: quality against two-qubit gates, each side's find, and their confirmation."""

from qad_app.terminal.parts import new_table, plain_console
from qad_app.terminal.run import show_cost
from qad_core.base.text import printable
from qad_core.runs.discovery_summary import DiscoverySummary


def show_discovery(summary: DiscoverySummary) -> None:
    console, rows = plain_console(), summary.main_table()
    table = new_table(*rows[0], numbers=[key for key in rows[0] if key != "Scorer"])
    for row, each in zip(rows, summary.front, strict=True):
        chosen = each.two_qubit_gates == summary.quantum.two_qubit_gates
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row.values())
        table.add_row(*cells, style="bold" if chosen else None)
    console.print(table)
    for sentence in summary.details():
        console.print(printable(sentence), soft_wrap=not console.is_terminal)
    console.print()
    console.print(summary.verdict.sentence, style="bold", soft_wrap=not console.is_terminal)
    show_cost(summary.confirmation.simulation)
