"""One result of any kind, and the list of them."""

from collections.abc import Sequence
from pathlib import Path

from qad_app.terminal.parts import new_table, plain_console, short
from qad_app.terminal.run import show_run
from qad_app.terminal.study import show_study
from qad_app.terminal.sweep import show_sweep
from qad_core.base.text import count
from qad_core.runs.store import AnySummary
from qad_core.runs.summary import Summary
from qad_core.studies.summary import StudySummary


def show_result(summary: AnySummary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    if isinstance(summary, Summary):
        show_run(summary)
    elif isinstance(summary, StudySummary):
        show_study(summary)
    else:
        show_sweep(summary)
    if summary.folder:
        plain_console().print(f"Saved in {short(Path(summary.folder))}", soft_wrap=True)


def show_runs(summaries: Sequence[AnySummary], out: Path) -> None:
    if not summaries:
        plain_console().print(f"There are no runs in {out}. `qad run` makes one.")
        return
    numbers = "Quantum", "Classical"
    table = new_table("Run", "Kernel", *numbers, "Verdict", numbers=numbers)
    table.columns[0].no_wrap = table.columns[-1].no_wrap = True
    for summary in summaries:
        if isinstance(summary, StudySummary):
            table.add_row(summary.run_id, *"––––")
            continue
        if isinstance(summary, Summary):
            what, without_verdict = f"{summary.feature_map}:{summary.simulation.qubits}", ""
        else:
            what = count(len(summary.cells), "cell")
            without_verdict = "several" if summary.comparisons[0].confirmation else "unconfirmed"
        figures = "–", "–", without_verdict
        if verdict := summary.verdict:
            quantum, classical = verdict.quantum.roc_auc, verdict.classical.roc_auc
            figures = f"{quantum:.3f}", f"{classical:.3f}", verdict.outcome
        table.add_row(Path(summary.folder or "").name, what, *figures)
    plain_console().print(table)
