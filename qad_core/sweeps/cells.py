"""A sweep's cells in progress: their data, what is left to measure, and what has been."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from statistics import fmean, stdev
from typing import Any

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress
from qad_core.data.table import Table
from qad_core.evaluation.metrics import rejection
from qad_core.pipeline.identity import content_key, installed_version
from qad_core.pipeline.methods import methods_of
from qad_core.runs.evaluation import mean_kernels
from qad_core.runs.pools import fit_to_pools, split_pools
from qad_core.runs.sizes import run_width
from qad_core.runs.stages import Stages, ingest
from qad_core.runs.sweep_summary import CellResult, Validation
from qad_core.sweeps.grid import Cell
from qad_core.sweeps.journal import Journal
from qad_core.sweeps.measure import Outcome, Work

BATCHES_PER_WORKER = 16  # Enough to balance the workers, and few enough to cost little as tasks.
MOST_SEEDS_PER_BATCH = 100  # A batch holds its seeds' rows.


class SweepCells:
    def __init__(
        self, cells: Sequence[Cell], journal: Journal, stages: Stages, progress: Progress | None
    ) -> None:
        self.cells = {cell.number: cell for cell in cells}
        self.tables: dict[int, Table] = {}
        self.widths: dict[int, int] = {}
        self.errors: dict[int, str] = {}
        self.computed = self.reused = 0
        self._journal, self._stages, self._progress = journal, stages, progress
        self._keys: dict[int, str] = {}
        self._left: dict[int, list[Cell]] = defaultdict(list)  # by seed
        self._load(cells)
        self._total = sum(map(len, self._left.values()))

    def batches(self, workers: int = 1) -> Iterator[list[Work]]:
        """Cut what is left into batches. A seed's cells stay together unless workers would idle."""
        pieces = math.ceil(workers / max(len(self._left), 1))
        shares = [
            (seed, share)
            for seed, cells in self._left.items()
            for share in _cut(cells, math.ceil(len(cells) / pieces))
        ]
        size = math.ceil(len(shares) / (BATCHES_PER_WORKER * workers))
        for batch in _cut(shares, min(max(size, 1), MOST_SEEDS_PER_BATCH)):
            works = (self._work(seed, cells) for seed, cells in batch)
            if left := [work for work in works if work.cells]:
                yield left

    def record(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self._record(outcome)

    def _record(self, outcome: Outcome) -> None:
        if outcome.error is not None:
            self.errors.setdefault(outcome.cell, outcome.error)
            return
        self._journal.save(self._keys[outcome.cell], outcome.seed, outcome.result)
        self.computed += 1
        for stage, seconds in outcome.seconds.items():
            self._stages.seconds[stage] += seconds
        if self._progress:
            self._progress(self.computed, self._total)

    def results(self, cell: Cell) -> dict[int, dict[str, Any]]:
        """Return a cell's results by seed, or none if any seed failed."""
        if cell.number in self.errors:
            return {}
        return self._journal.results(self._keys[cell.number], cell.spec.seed_list)

    def summarise(self, cell: Cell, keys: Sequence[str]) -> CellResult:
        spec, seeds = cell.spec, list(self.results(cell).values())
        if cell.number not in self.errors and len(seeds) < len(spec.seed_list):
            raise QadError(f"{self._journal.path} lost results during the sweep. Run it again.")
        kernels = mean_kernels([seed["kernels"] for seed in seeds]) if seeds else {}
        main = kernels.get(f"quantum:{spec.quantum.map_name}")
        return CellResult(
            cell=cell.number,
            settings={key: cell.setting(key) for key in keys},
            data=spec.data.name,
            n_train=spec.data.n_train,
            feature_map=spec.quantum.map_name,
            qubits=round(main.qubits) if main and main.qubits else self.widths.get(cell.number, 0),
            seeds=len(spec.seed_list),
            error=self.errors.get(cell.number),
            results={
                method: _average([seed["metrics"][method] for seed in seeds])
                for method in (seeds[0]["metrics"] if seeds else ())
            },
            kernels=kernels,
        )

    def _load(self, cells: Sequence[Cell]) -> None:
        @cache
        def load(*source: Any) -> Table | QadError:
            try:
                return self._stages.call(ingest, *source)
            except QadError as error:
                return error

        for cell in cells:
            try:
                table = load(*cell.spec.data.source)
                if isinstance(table, QadError):
                    raise table
                self.tables[cell.number] = table
                fit_to_pools(table, cell.spec.data)
                self.widths[cell.number] = self._width(cell)
                key = self._keys[cell.number] = self._key(cell)
            except QadError as error:
                self.errors[cell.number] = str(error)
                continue
            done = self._journal.results(key, cell.spec.seed_list)
            self.reused += len(done)
            for seed in cell.spec.seed_list:
                if seed not in done:
                    self._left[seed].append(cell)

    def _width(self, cell: Cell) -> int:
        return run_width(cell.spec, lambda: self.tables[cell.number])

    def _key(self, cell: Cell) -> str:
        spec, width = cell.spec, self.widths[cell.number]
        sizes = spec.data.model_dump(mode="json", exclude={"path", "digest"})
        # A device's calibration comes with one of these, and changes with its version.
        versions = list(map(installed_version, spec.optional_libraries))
        methods = methods_of(spec, width, cell.rbf_scale)
        return content_key(self.tables[cell.number].digest, sizes, methods, versions)

    def _work(self, seed: int, cells: Sequence[Cell]) -> Work:
        alive = [cell for cell in cells if cell.number not in self.errors]
        tables = {cell.spec.data: self.tables[cell.number] for cell in alive}
        splits = {data: split_pools(table, data, seed, "search") for data, table in tables.items()}
        return Work(seed, alive, splits, {cell.number: self.widths[cell.number] for cell in alive})


def _cut(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _average(seeds: Sequence[Sequence[float]]) -> Validation:
    roc_aucs, precisions, false_alarm_rates = zip(*seeds, strict=True)
    return Validation(
        val_roc_auc=fmean(roc_aucs),
        val_roc_auc_std=stdev(roc_aucs) if len(seeds) > 1 else None,
        val_average_precision=fmean(precisions),
        val_background_rejection=rejection(false_alarm_rates),
    )
