"""One sweep, written once: a direct sweep and a flow both call these functions."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from qad_core.base.errors import QadError
from qad_core.pipeline.extras import check_extras
from qad_core.runs.execution import Execution, PageWriter
from qad_core.runs.folders import check_writable
from qad_core.runs.presets import Source
from qad_core.runs.questions import Question
from qad_core.runs.store import SavedRun
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.sweeps.batches import run_batches
from qad_core.sweeps.cells import SweepCells
from qad_core.sweeps.confirmation import PoolRuns, compare
from qad_core.sweeps.grid import Cell, Grid, axes_of, make_cells, sweep_source, varying_keys
from qad_core.sweeps.journal import Journal
from qad_core.sweeps.questions.answering import answer_all, check_questions, expand_for
from qad_core.sweeps.writer import report


def run_sweep(
    spec: Source,
    grid: Grid,
    out: str | Path | None,
    search_id: str | None,
    questions: Sequence[Question],
    how: Execution,
    write_pages: PageWriter,
) -> SweepSummary:
    if questions and search_id is not None:
        raise QadError("A search's questions are asked when it ends: give them to confirm_search.")
    keys, specs = expand_for(*sweep_source(spec, grid, out=out), questions)
    check_extras(specs)
    if out is not None:
        check_writable(Path(out))
    if search_id is None:
        cells = make_cells(specs)
    elif out is None:
        raise QadError("A search keeps its trials in the folder of runs, so it needs `out`.")
    else:
        trials, asked = Journal(Path(out)).enlist(search_id, specs), set(specs)
        cells = [cell for cell in make_cells(trials) if cell.spec in asked]
    return _execute(
        cells, keys, out, search_id, questions if search_id is None else None, how, write_pages
    )


def end_search(
    search_id: str,
    questions: Sequence[Question],
    out: Path,
    how: Execution,
    write_pages: PageWriter,
) -> SweepSummary:
    journal = Journal(out)
    if trials := journal.open_trials(search_id):  # A question that is refused leaves it open.
        check_questions(questions, make_cells(trials))
    specs, run_id = journal.close(search_id)
    if run_id is not None:
        saved = SavedRun(Path(out, run_id)).sweep_summary()
        if questions and list(questions) != [each.question for each in saved.questions]:
            raise QadError(
                f"The search {search_id!r} has been confirmed for other questions, in {run_id}. "
                "Ask these in a new search, which reuses its results."
            )
        return saved
    cells = make_cells(specs)
    summary = _execute(cells, varying_keys(cells), out, search_id, questions, how, write_pages)
    journal.confirmed(search_id, summary.run_id)
    return summary


def _execute(
    listed: Sequence[Cell],
    keys: Sequence[str],
    out: str | Path | None,
    search_id: str | None,
    questions: Sequence[Question] | None,
    how: Execution,
    write_pages: PageWriter,
) -> SweepSummary:
    """With no `questions`, each comparison gets its verdict. With None, nothing is confirmed."""
    stages = how.stages
    with TemporaryDirectory(prefix="qad-") as scratch:
        cells = SweepCells(
            listed, Journal(Path(scratch if out is None else out)), stages, how.progress
        )
        run_batches(cells, stages, how.cluster)
        results = [cells.summarise(cell, keys) for cell in listed]
    comparisons = compare(cells, results)
    if not comparisons:
        raise QadError(f"Every cell failed. Cell {results[0].cell}: {results[0].error}")
    runs, answers = PoolRuns(cells, stages), []
    if questions:
        answers = answer_all(questions, results, comparisons[0], runs, Path(out) if out else None)
        comparisons = [found.comparison for _, found in answers]
        confirmations = [found.confirmation for _, found in answers]
        deciding = [found.confirmation for answer, found in answers if answer.kind == "best"]
    else:
        confirmations = deciding = [runs.confirm(c) for c in comparisons if questions is not None]
    for position, done in enumerate(confirmations):
        update = {"confirmation": done.evaluation.summary}
        comparisons[position] = comparisons[position].model_copy(update=update)
    summary = SweepSummary(
        flow_run_id=how.flow_run_id,
        search_id=search_id,
        verdict=deciding[0].evaluation.summary.verdict if len(deciding) == 1 else None,
        questions=[answer for answer, _ in answers],
        grid=axes_of(listed, keys),
        computed=cells.computed,
        reused=cells.reused,
        comparisons=comparisons,
        cells=results,
    )
    if out is None:
        return summary
    seconds = dict(stages.seconds)
    return stages.call(report, summary, cells, confirmations, Path(out), seconds, write_pages)
