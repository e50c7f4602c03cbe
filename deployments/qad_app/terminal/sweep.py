"""A sweep: its cells on validation rows, its choices, and their confirmation."""

from collections.abc import Sequence

from qad_app.terminal.parts import new_table, plain_console
from qad_app.terminal.run import show_cost
from qad_core.base.text import count, printable
from qad_core.runs.questions import QuestionAnswer
from qad_core.runs.sweep_summary import Comparison, SweepSummary

MOST_CELLS = 40


def show_sweep(summary: SweepSummary) -> None:
    console = plain_console()
    console.print(
        f"{count(len(summary.cells), 'cell')}: {count(summary.computed, 'result')} computed"
        + (f", {summary.reused:,} reused from an earlier sweep." if summary.reused else ".")
    )
    if summary.questions:
        cells = sorted({cell for each in summary.comparisons for cell in each.cells})
        _show_cells(summary, summary.comparisons[0].model_copy(update={"cells": cells}))
        console.print("Each side's best ROC-AUC on validation rows.")
        show_answers(summary.questions)
    else:
        for comparison in summary.comparisons:
            _show_comparison(summary, comparison)
    for line in summary.failures():
        console.print(printable(line), soft_wrap=not console.is_terminal)


def show_answers(answers: Sequence[QuestionAnswer]) -> None:
    console = plain_console()

    def say(text: str, style: str | None = None) -> None:
        console.print(printable(text), style=style, soft_wrap=not console.is_terminal)

    for answer in answers:
        console.print()
        say(str(answer.question))
        say(f"{answer.reply}.", "bold")
        say(answer.sentence)
        if len(answer.sides) > 2:
            table = new_table("", "ROC-AUC", "From", "To", numbers=["ROC-AUC", "From", "To"])
            for side in answer.sides:
                figures = side.roc_auc, *(side.interval or ())
                table.add_row(printable(side.label), *(f"{x:.3f}" for x in figures))
            console.print(table)
    if pool := answers[0].pool_sentence():
        console.print()
        say(pool)


def _show_cells(summary: SweepSummary, comparison: Comparison) -> int:
    """Print the best cells, and return how many."""
    headers, rows = summary.cell_table(comparison, MOST_CELLS)
    table = new_table(*headers, numbers=["Cell", "Quantum", "Product", "Classical", "Kernel error"])
    for row in rows:
        chosen = row[0] == str(comparison.quantum.cell)
        table.add_row(*map(printable, row), style="bold" if chosen else None)
    plain_console().print(table)
    return len(rows)


def _show_comparison(summary: SweepSummary, comparison: Comparison) -> None:
    console = plain_console()
    for sentence in comparison.choice_sentences(_show_cells(summary, comparison), summary.cells):
        console.print(printable(sentence), soft_wrap=not console.is_terminal)
    if confirmed := comparison.confirmation:
        console.print()
        console.print(confirmed.answer, style="bold", soft_wrap=not console.is_terminal)
        for sentence in confirmed.rejection_sentences():
            console.print(printable(sentence), soft_wrap=not console.is_terminal)
        show_cost(confirmed.simulation)
