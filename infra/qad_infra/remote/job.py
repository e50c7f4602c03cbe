"""A job as it travels, and the program that runs it there: `python -m qad_infra.remote.job DIR`.

The job carries parsed tables, not files. So the spec keeps its own paths and hash, and the
machine downloads and parses nothing.
"""

import json
import pickle
import shutil
import sqlite3
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from qad_core.base.errors import QadError
from qad_core.base.trees import CELLS
from qad_core.data.table import Table
from qad_core.experiments import run, sweep
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.runs.execution import Execution
from qad_core.runs.folders import check_writable
from qad_core.runs.presets import Source, Tree, fit_to_file, spec_tree
from qad_core.runs.spec import RunSpec
from qad_core.runs.stages import Stages, ingest
from qad_core.sweeps.grid import Grid, expand
from qad_core.sweeps.journal import Journal

R = TypeVar("R")
Tables = Mapping[tuple, Table]  # by the arguments of `ingest`


@dataclass(frozen=True)
class RemoteJob:
    tree: Tree
    grid: Grid | None  # None for a single run
    specs: Sequence[RunSpec]
    tables: Tables
    out: Path
    search_id: str | None
    earlier_trials: Sequence[RunSpec]  # The classical side's trials depend on their order.
    flow_run_id: str | None


def prepare(
    spec: Source,
    grid: Grid | None,
    out: Path,
    search_id: str | None = None,
    flow_run_id: str | None = None,
) -> RemoteJob:
    """Check a job and load its data here, so that a slip is found before any machine is used."""
    if grid is None and search_id is not None:
        grid = {}
    tree = fit_to_file(spec_tree(spec))
    specs = expand(tree, grid or {})[1]
    for each in specs:
        each.check_portable("A job for another machine is sent as data")
    if any(isinstance(each.quantum.feature_map, OwnCircuit) for each in specs):
        # The specs hold the circuits themselves, where the keys may name files or functions.
        trees = list(map(spec_tree, specs))
        tree, grid = (trees[0], None) if grid is None else ({}, {CELLS: trees})
    if paid := next((each.quantum.device for each in specs if each.paid_device), None):
        raise QadError(f"{paid} is approved and reached from this computer, so leave out --on.")
    check_writable(out)
    sources = dict.fromkeys(each.data.source for each in specs)
    tables = {source: ingest(*source) for source in sources}
    trials = [] if search_id is None else Journal(out).enlist(search_id, specs)
    return RemoteJob(tree, grid, specs, tables, out, search_id, trials, flow_run_id)


class _SentTables(Stages):
    def __init__(self, tables: Tables) -> None:
        super().__init__()
        self._tables = tables

    def call(self, stage: Callable[..., R], *arguments: Any) -> Any:
        return self._tables[arguments] if stage is ingest else super().call(stage, *arguments)


def _execute(job: RemoteJob, folder: Path) -> dict[str, Any]:
    def progress(done: int, total: int) -> None:
        print("progress", done, total, flush=True)

    how = Execution(_SentTables(job.tables), progress, job.flow_run_id)
    # Sweeps share a journal, so that one that lost its connection repeats no finished cell.
    out = folder / "runs" if job.search_id else Path("runs").absolute()
    if job.grid is None:
        done = run(job.tree, out=out, execution=how)
        return {"folder": done.folder, "results": []}
    journal, results = Journal(out), []
    if job.search_id:
        journal.enlist(job.search_id, job.earlier_trials)
    swept = sweep(job.tree, job.grid, out=out, search_id=job.search_id, execution=how)
    if job.search_id:  # The search is confirmed at home, from the results of all its trials.
        with closing(sqlite3.connect(journal.path)) as database:
            results = database.execute("SELECT cell, seed, result FROM results").fetchall()
    return {"folder": swept.folder, "results": results}


def main(folder: Path) -> None:
    sent = folder / "job.pickle"
    job = pickle.loads(sent.read_bytes())
    sent.unlink()  # However the job ends, the user's rows do not stay on the machine.
    try:
        outcome = _execute(job, folder.absolute())
    except QadError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    saved, home = Path(outcome.pop("folder")), folder / "home"
    home.mkdir()
    saved.rename(home / "run")
    (home / "outcome.json").write_text(json.dumps(outcome | {"run_id": saved.name}))
    shutil.make_archive(str(home), "gztar", home)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
