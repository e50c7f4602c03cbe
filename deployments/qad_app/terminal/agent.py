"""The agents' decisions as they are made, and their answer."""

import sys
from pathlib import Path

from qad_agents.records import Answer, Entry
from qad_app.terminal.parts import new_table, plain_console, short
from qad_core.base.text import printable

MOST_TRIALS = 10


def show_entry(entry: Entry) -> None:
    if entry.kind != "tool":
        print(f"{entry.role:<10} {printable(str(entry))}", file=sys.stderr, flush=True)


def show_answer(answer: Answer) -> None:
    console = plain_console()
    numbers = "#", "Qubits", "Quantum", "Classical"
    headers = "#", "Encoder", "Map", "Qubits", "Bandwidth", "Scorer", "Quantum", "Classical"
    table = new_table(*headers, numbers=numbers)
    best = sorted(answer.trials, key=lambda trial: -trial.roc_auc)[:MOST_TRIALS]
    for trial in best:
        found = trial.validation
        figures = (f"{found.quantum:.4f}", f"{found.classical:.4f}") if found else ("failed", "")
        cells = trial.number, *trial.setting.model_dump().values(), *figures
        table.add_row(*map(str, cells), style="bold" * (trial.number == answer.chosen_trial))
    console.print(table)
    which = f"The best {len(best)} of {len(answer.trials)}" if answer.trials[len(best) :] else "All"
    console.print(f"{which} trials, by ROC-AUC on validation rows.\n")
    rest = answer.answer.removeprefix(answer.verdict.sentence).strip()
    console.print(answer.verdict.sentence, style="bold", soft_wrap=not console.is_terminal)
    console.print(f"\n{printable(rest)}", soft_wrap=not console.is_terminal)
    console.print(f"Report: {printable(str(short(Path(answer.report))))}", soft_wrap=True)
