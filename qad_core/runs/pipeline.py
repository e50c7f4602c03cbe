"""One comparison, written once: a direct run, a flow and a sweep all call these functions."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from qad_core.base.progress import Progress
from qad_core.data.split import Split
from qad_core.data.table import Table
from qad_core.devices.tasks import Executor
from qad_core.evaluation.trials import Trial
from qad_core.pipeline.comparing import Contest
from qad_core.pipeline.extras import check_extras
from qad_core.pipeline.methods import raw_encoder
from qad_core.pipeline.stages import Encoded
from qad_core.runs.evaluation import evaluate
from qad_core.runs.execution import Execution, PageWriter
from qad_core.runs.folders import check_writable
from qad_core.runs.kernel_notes import KernelNotes
from qad_core.runs.planning import plan_methods
from qad_core.runs.pools import Phase
from qad_core.runs.presets import Source, load_spec, spec_tree
from qad_core.runs.records import Job, PlannedMethods, SeedResult
from qad_core.runs.sizes import run_width
from qad_core.runs.spec import RunSpec
from qad_core.runs.stages import Stages, ingest, split
from qad_core.runs.summary import Summary
from qad_core.runs.writer import report

UNUSUAL_COLUMNS = 5


def run_comparison(
    source: Source, out: str | Path | None, how: Execution, write_pages: PageWriter
) -> Summary:
    spec, stages = load_spec(spec_tree(source, out=out)), how.stages
    if out is not None:
        check_writable(Path(out))
    job = prepare(spec, stages, how.executor)
    results = run_seeds(job, spec.seed_list, stages, progress=how.progress)
    evaluation = stages.call(evaluate, job, results)
    if out is None:
        return evaluation.summary.model_copy(update={"flow_run_id": how.flow_run_id})
    origin = tuple(stages.seconds.items()), how.flow_run_id
    return stages.call(report, job, results, evaluation, Path(out), *origin, write_pages)


def prepare(spec: RunSpec, stages: Stages, executor: Executor | None = None) -> Job:
    """Plan the kernels and load the data. A job that cannot run is refused before a download."""
    spec = load_spec(spec) if callable(spec.quantum.feature_map) else spec
    check_extras([spec])
    table = cache(lambda: stages.call(ingest, *spec.data.source))
    return make_job(plan_methods(spec, run_width(spec, table), executor=executor), table())


def make_job(planned: PlannedMethods, table: Table) -> Job:
    return Job(planned.spec, planned.width, planned.methods, planned.rbf_scale, table)


def run_seed(job: Job, seed: int, stages: Stages) -> SeedResult:
    return run_seeds(job, [seed], stages)[0]


def run_seeds(
    job: Job,
    seeds: Sequence[int],
    stages: Stages,
    phase: Phase | None = None,
    progress: Progress | None = None,
) -> tuple[SeedResult, ...]:
    """Split and score, as many seeds at a time as `stages` takes."""
    results: list[SeedResult] = []
    size = stages.seeds_at_once(job.spec.data, len(job.table.columns))
    if progress:
        progress(0, len(seeds))
    for start in range(0, len(seeds), size):
        batch = seeds[start : start + size]
        splits = stages.map(split, [(job.table, job.spec.data, seed, phase) for seed in batch])
        results += score_splits(job, dict(zip(batch, splits, strict=True)), stages)
        if progress:
            progress(len(results), len(seeds))
    return tuple(results)


def score_splits(
    planned: PlannedMethods, splits: Mapping[int, Split], stages: Stages
) -> list[SeedResult]:
    """Score each seed's validation and test rows with every method."""
    contest, notes = Contest(splits, stages), KernelNotes(planned, splits)
    scores = contest.scores(planned.methods, notes.take)
    latent, raw = contest.encoded(planned.main.encoder), contest.encoded(raw_encoder(planned.spec))
    return [
        _seed_result(seed, rows, scores[seed], notes, latent[seed], raw[seed])
        for seed, rows in splits.items()
    ]


def _seed_result(
    seed: int,
    rows: Split,
    scores: Mapping[str, np.ndarray],
    notes: KernelNotes,
    latent: Encoded,
    raw: Encoded,
) -> SeedResult:
    n_val = len(rows.val.index)
    deviations = _by_input_column(raw.query.standard[n_val:], raw.encoding.columns.sources)
    unusual = np.argsort(-np.abs(deviations), axis=1)[:, :UNUSUAL_COLUMNS].astype(np.int32)
    return SeedResult(
        seed=seed,
        trial=Trial.of(rows, scores),
        kernels=notes.facts[seed],
        test_latent=latent.query.latents[n_val:].copy(),
        unusual_columns=unusual,
        unusual_deviations=np.take_along_axis(deviations, unusual, axis=1),
        probe=notes.probe(seed),
    )


def _by_input_column(deviations: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Keep the largest deviation, with its sign, among each column's encoded parts."""
    starts = np.flatnonzero(np.diff(sources, prepend=-1))
    high, low = (bound.reduceat(deviations, starts, axis=1) for bound in (np.maximum, np.minimum))
    return np.where(high >= -low, high, low)
