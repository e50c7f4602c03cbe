"""One sweep, written once: a direct sweep and a flow both call these functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress
from qad_core.runs.extras import check_extras
from qad_core.runs.folders import check_writable
from qad_core.runs.presets import Source, spec_keys
from qad_core.runs.stages import Stages
from qad_core.runs.store import SavedRun
from qad_core.sweeps.batches import run_batches
from qad_core.sweeps.cells import SweepCells
from qad_core.sweeps.confirmation import compare, confirm
from qad_core.sweeps.grid import Cell, Grid, axes_of, expand, make_cells
from qad_core.sweeps.journal import Journal
from qad_core.sweeps.summary import SweepSummary
from qad_core.sweeps.writer import report

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Execution:
    """How a sweep's work is carried out. None of it changes a result."""

    stages: Stages | None = None
    cluster: "Client | None" = None  # of Dask; without one, the cells are measured here
    flow_run_id: str | None = None
    progress: Progress | None = None


def sweep(
    spec: Source = "demo",
    grid: Grid | None = None,
    *,
    out: str | Path | None = "runs",
    search_id: str | None = None,
    execution: Execution | None = None,
) -> SweepSummary:
    """Measure every cell of `grid` on validation rows, then confirm each side's best once.

    `grid` maps dotted keys of the spec to their values. Results that `out` already holds are not
    computed again; `out=None` saves nothing. Under a `search_id` nothing is confirmed: the cells
    join that search's trials, until `confirm_search` ends it.
    """
    keys, specs = expand(spec, grid or {})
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
    return _execute(cells, keys, out, search_id, search_id is None, execution)


def confirm_search(
    search_id: str, *, out: str | Path = "runs", execution: Execution | None = None
) -> SweepSummary:
    """End a search, and confirm the best of all its trials. Asking again gives the same answer."""
    journal = Journal(Path(out))
    specs, run_id = journal.close(search_id)
    if run_id is not None:
        return SavedRun(Path(out, run_id)).sweep_summary()
    cells = make_cells(specs)
    keys = [key for key, values in axes_of(cells, spec_keys()).items() if len(values) > 1]
    summary = _execute(cells, keys, out, search_id, True, execution)
    journal.confirmed(search_id, summary.run_id)
    return summary


def _execute(
    listed: Sequence[Cell],
    keys: Sequence[str],
    out: str | Path | None,
    search_id: str | None,
    confirming: bool,
    execution: Execution | None,
) -> SweepSummary:
    how = execution or Execution()
    stages = how.stages or Stages()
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
    return stages.call(report, summary, cells, confirmations, Path(out), dict(stages.seconds))
