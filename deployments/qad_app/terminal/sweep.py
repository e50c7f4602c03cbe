"""A sweep: its cells on validation rows, its choices, and their confirmation."""

from qad_app.terminal.parts import new_table, plain_console
from qad_app.terminal.run import show_cost
from qad_core.base.text import count, printable
from qad_core.runs.sweep_summary import Comparison, SweepSummary

MOST_CELLS = 40


def show_sweep(summary: SweepSummary) -> None:
    console = plain_console()
    console.print(
        f"{count(len(summary.cells), 'cell')}: {count(summary.computed, 'result')} computed"
        + (f", {summary.reused:,} reused from an earlier sweep." if summary.reused else ".")
    )
    for comparison in summary.comparisons:
        _show_comparison(summary, comparison)
    for line in summary.failures():
        console.print(printable(line), soft_wrap=not console.is_terminal)


def _show_comparison(summary: SweepSummary, comparison: Comparison) -> None:
    console = plain_console()
    headers, rows = summary.cell_table(comparison, MOST_CELLS)
    table = new_table(*headers, numbers=["Cell", "Quantum", "Product", "Classical", "Kernel error"])
    for row in rows:
        chosen = row[0] == str(comparison.quantum.cell)
        table.add_row(*map(printable, row), style="bold" if chosen else None)
    console.print(table)
    for sentence in comparison.choice_sentences(len(rows)):
        console.print(printable(sentence), soft_wrap=not console.is_terminal)
    if confirmed := comparison.confirmation:
        console.print()
        console.print(confirmed.answer, style="bold", soft_wrap=not console.is_terminal)
        show_cost(confirmed.simulation)
