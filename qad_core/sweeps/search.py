"""One sweep, written once: a direct sweep and a flow both call these functions."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from qad_core.base.errors import QadError
from qad_core.pipeline.extras import check_extras
from qad_core.runs.execution import Execution, PageWriter
from qad_core.runs.folders import check_writable
from qad_core.runs.presets import Source
from qad_core.runs.store import SavedRun
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.sweeps.batches import run_batches
from qad_core.sweeps.cells import SweepCells
from qad_core.sweeps.confirmation import compare, confirm
from qad_core.sweeps.grid import Cell, Grid, axes_of, expand, make_cells, sweep_source, varying_keys
from qad_core.sweeps.journal import Journal
from qad_core.sweeps.writer import report


def run_sweep(
    spec: Source,
    grid: Grid,
    out: str | Path | None,
    search_id: str | None,
    how: Execution,
    write_pages: PageWriter,
) -> SweepSummary:
    keys, specs = expand(*sweep_source(spec, grid, out=out))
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
    return _execute(cells, keys, out, search_id, search_id is None, how, write_pages)


def end_search(search_id: str, out: Path, how: Execution, write_pages: PageWriter) -> SweepSummary:
    journal = Journal(out)
    specs, run_id = journal.close(search_id)
    if run_id is not None:
        return SavedRun(Path(out, run_id)).sweep_summary()
    cells = make_cells(specs)
    summary = _execute(cells, varying_keys(cells), out, search_id, True, how, write_pages)
    journal.confirmed(search_id, summary.run_id)
    return summary


def _execute(
    listed: Sequence[Cell],
    keys: Sequence[str],
    out: str | Path | None,
    search_id: str | None,
    confirming: bool,
    how: Execution,
    write_pages: PageWriter,
) -> SweepSummary:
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
    confirmations = [confirm(each, cells, stages) for each in comparisons if confirming]
    for position, done in enumerate(confirmations):
        update = {"confirmation": done.evaluation.summary}
        comparisons[position] = comparisons[position].model_copy(update=update)
    summary = SweepSummary(
        flow_run_id=how.flow_run_id,
        search_id=search_id,
        verdict=confirmations[0].evaluation.summary.verdict if len(confirmations) == 1 else None,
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
