"""One result of any kind, and the list of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from qad_app.terminal.agent import show_answer
from qad_app.terminal.discovery import show_discovery
from qad_app.terminal.parts import new_table, plain_console, short
from qad_app.terminal.run import show_run
from qad_app.terminal.study import show_study
from qad_app.terminal.sweep import show_sweep
from qad_core.base.text import printable
from qad_core.runs.store import AnySummary

_SHOW: dict[str, Callable[[Any], None]] = {
    "agent": show_answer,
    "run": show_run,
    "sweep": show_sweep,
    "study": show_study,
    "discovery": show_discovery,
}


def show_result(summary: AnySummary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    _SHOW[summary.kind](summary)
    if summary.folder and summary.kind != "agent":  # An answer has said both.
        folder = str(short(Path(summary.folder)))
        for line in (f"Saved in {folder}", *summary.keeping(folder)):
            plain_console().print(printable(line), soft_wrap=True)


def show_runs(summaries: Sequence[AnySummary], out: Path) -> None:
    if not summaries:
        plain_console().print(f"There are no runs in {out}. `qad run` makes one.")
        return
    numbers = "Quantum", "Classical"
    table = new_table("Run", "Kernel", *numbers, "Verdict", numbers=numbers)
    table.columns[0].no_wrap = table.columns[-1].no_wrap = True
    for summary in summaries:
        (what, outcome), figures = summary.listing(), ("–", "–")
        if verdict := summary.verdict:
            figures = f"{verdict.quantum.roc_auc:.3f}", f"{verdict.classical.roc_auc:.3f}"
        table.add_row(Path(summary.folder or "").name, printable(what), *figures, outcome)
    plain_console().print(table)
