"""Run the comparison on each dataset, here or on Dask, and keep each result as it finishes."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from qad_core.base.errors import QadError
from qad_core.data.table import Table
from qad_core.devices.names import is_paid
from qad_core.pipeline.extras import check_extras
from qad_core.pipeline.identity import content_key, installed_version
from qad_core.pipeline.methods import methods_of
from qad_core.runs.evaluation import evaluate
from qad_core.runs.execution import Execution
from qad_core.runs.pipeline import make_job, run_seeds
from qad_core.runs.planning import plan_methods
from qad_core.runs.sizes import run_width
from qad_core.runs.spec import RunSpec
from qad_core.runs.stages import Stages, ingest
from qad_core.runs.summary import Summary
from qad_core.studies.benchmark.spec import BenchmarkSpec
from qad_core.sweeps.batches import as_finished
from qad_core.sweeps.journal import Journal

_ALL_SEEDS = 0  # The journal has a place for each seed, and a dataset takes one for them all.


class DatasetWork(NamedTuple):
    """It carries its own rows, so any machine can do it."""

    name: str
    key: str
    spec: RunSpec
    width: int
    table: Table


class DatasetResults:
    """Each dataset's summary or, if it could not be compared, the cause."""

    def __init__(self, spec: BenchmarkSpec, context: Execution) -> None:
        if is_paid(spec.quantum.device):
            raise QadError(f"A benchmark cannot pay for {spec.quantum.device}. Name a calibration.")
        check_extras([spec])
        assert context.out is not None
        self._spec, self._context, self._journal = spec, context, Journal(context.out)
        self.files = spec.data.files()
        self.summaries: dict[str, Summary] = {}
        self.failures: dict[str, str] = {}
        self.digests: dict[str, str] = {}
        self.reused = 0

    def measure(self) -> None:
        self._advance()
        do = _compare if self._context.cluster else self._compare_here
        for name, key, outcome in as_finished(self._context.cluster, do, self._left()):
            if isinstance(outcome, str):
                self.failures[name] = outcome
            else:
                self._journal.save(key, _ALL_SEEDS, outcome.model_dump(mode="json"))
                self.summaries[name] = outcome
            self._advance()
        self._advance()  # The last files may have needed no work.
        self.summaries = {n: self.summaries[n] for n in self.files if n in self.summaries}

    def _left(self) -> Iterator[DatasetWork]:
        """Read the files one at a time, so that few are in memory together."""
        for name, file in self.files.items():
            try:
                work = self._work(name, self._spec.on(file))
            except QadError as error:
                self.failures[name] = str(error)
                continue
            self.digests[name] = work.table.digest
            if done := self._journal.results(work.key, [_ALL_SEEDS]):
                self.summaries[name] = Summary.model_validate(done[_ALL_SEEDS])
                self.reused += 1
            else:
                yield work

    def _work(self, name: str, spec: RunSpec) -> DatasetWork:
        table = self._context.stages.call(ingest, *spec.data.source)
        width = run_width(spec, lambda: table)
        sizes = spec.data.model_dump(mode="json", exclude={"path", "digest"})
        versions = list(map(installed_version, spec.optional_libraries))
        key = content_key(table.digest, sizes, spec.seed_list, methods_of(spec, width), versions)
        return DatasetWork(name, key, spec, width, table)

    def _compare_here(self, work: DatasetWork) -> tuple[str, str, Summary | str]:
        return self._context.step("compare", partial(_compare, work), work.name)

    def _advance(self) -> None:
        self._context.progress(len(self.summaries) + len(self.failures), len(self.files))


def _compare(work: DatasetWork) -> tuple[str, str, Summary | str]:
    try:
        job = make_job(plan_methods(work.spec, work.width), work.table)
        summary = evaluate(job, run_seeds(job, work.spec.seed_list, Stages())).summary
    except QadError as error:
        return work.name, work.key, str(error)
    return work.name, work.key, summary
