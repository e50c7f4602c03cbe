"""One comparison, written once: a direct run, a flow and a sweep all call these functions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from qad_core.base.progress import Progress
from qad_core.data.split import Split
from qad_core.devices.tasks import Executor
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.noise.shots import concentration, shots_for_moments
from qad_core.runs.diagnosis import Probe
from qad_core.runs.evaluation import evaluate
from qad_core.runs.execution import Execution, PageWriter
from qad_core.runs.extras import check_extras
from qad_core.runs.folders import check_writable
from qad_core.runs.kernels import quantum_kernel, twin_kernels
from qad_core.runs.pools import Phase
from qad_core.runs.presets import Source, load_spec
from qad_core.runs.records import Job, Methods, SeedResult
from qad_core.runs.spec import RunSpec
from qad_core.runs.stages import Encoded, Stages, baselines, encode, ingest, kernel, score, split
from qad_core.runs.summary import Summary
from qad_core.runs.writer import gram_sample, report

UNUSUAL_COLUMNS = 5


def run_comparison(
    source: Source, out: str | Path | None, how: Execution, write_pages: PageWriter
) -> Summary:
    spec, stages = load_spec(source), how.stages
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
    check_extras([spec])
    plan = partial(plan_methods, spec, executor=executor)
    planned = None if spec.encoder.kind == "none" else plan(spec.quantum.qubits)
    table = stages.call(ingest, *spec.data.source)
    return Job(**vars(planned or plan(len(table.columns))), table=table)


def plan_methods(
    spec: RunSpec, n_columns: int, rbf_scale: float = 1.0, executor: Executor | None = None
) -> Methods:
    """Plan the spec's kernels for this machine. Only the encoder `none` goes by `n_columns`."""
    width = n_columns if spec.encoder.kind == "none" else spec.quantum.qubits
    quantum = quantum_kernel(spec, width, executor)
    return Methods(spec, width, quantum, twin_kernels(spec, quantum, rbf_scale))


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


def score_splits(methods: Methods, splits: Mapping[int, Split], stages: Stages) -> list[SeedResult]:
    """Score each seed's validation and test rows with every method."""
    spec, kind = methods.spec, methods.spec.encoder.kind
    scores: dict[int, dict[str, np.ndarray]] = {seed: {} for seed in splits}
    kernels: dict[int, dict[str, dict[str, float]]] = {seed: {} for seed in splits}
    samples: dict[int, dict[str, np.ndarray]] = {seed: {} for seed in splits}
    measured: dict[int, np.ndarray | None] = dict.fromkeys(splits)

    def encoded(label: str, kind: str, width: int, rescale: bool = True) -> dict[int, Encoded]:
        calls = [(rows, kind, width, seed, rescale) for seed, rows in splits.items()]
        return dict(zip(splits, stages.map(encode, calls, label), strict=True))

    def detect(stage: Callable, inputs: Mapping, names: Sequence[str], prefix: str) -> None:
        calls = [(inputs[seed], name, spec.scoring, seed) for seed in splits for name in names]
        found = stages.map(stage, calls, prefix.rstrip(":"))
        for (_, name, _, seed), values in zip(calls, found, strict=True):
            scores[seed][prefix + name] = values

    def detect_with_kernel(prefix: str) -> None:
        # Only one kernel's Grams are in memory at a time, as the planner assumes.
        calls = [(latent[seed], methods.kernels[prefix], seed) for seed in splits]
        grams = dict(zip(splits, stages.map(kernel, calls, prefix), strict=True))
        for seed, own in grams.items():
            mean, variance = concentration(own.train)
            facts = {"mean": mean, "concentration": variance, "seconds": own.seconds}
            if getattr(methods.kernels[prefix], "kind", None) == "fidelity":
                facts["shots_needed"] = shots_for_moments(mean * (1 - mean) - variance, variance)
            kernels[seed][prefix] = facts | own.settings
            if seed == spec.seed_list[0]:
                labels = splits[seed].test.labels
                samples[seed][prefix] = gram_sample(own, latent[seed].train, labels)
                if prefix == methods.quantum_prefix:
                    measured[seed] = own.measured_values
        detect(score, grams, spec.quantum.scorers, f"{prefix}:")

    latent = for_baselines = encoded(kind, kind, methods.width)
    raw = encoded("raw", "none", next(iter(splits.values())).train.values.shape[1])
    for prefix in methods.kernels:
        detect_with_kernel(prefix)
    if not spec.encoder.rescale_for_baselines:
        for_baselines = encoded(f"{kind}, unscaled", kind, methods.width, False)
    detect(baselines, for_baselines, spec.baselines, "")
    detect(baselines, raw, spec.baselines, "raw:")
    return [
        _seed_result(
            seed,
            rows,
            scores[seed],
            kernels[seed],
            samples[seed],
            latent[seed],
            raw[seed],
            measured[seed],
        )
        for seed, rows in splits.items()
    ]


def _seed_result(
    seed: int,
    rows: Split,
    scores: Mapping[str, np.ndarray],
    kernels: Mapping[str, Mapping[str, float]],
    gram_samples: Mapping[str, np.ndarray],
    latent: Encoded,
    raw: Encoded,
    measured_values: np.ndarray | None,
) -> SeedResult:
    n_val = len(rows.val.index)
    val, test = (
        ScoredRows(part.index, part.labels, {name: both[span] for name, both in scores.items()})
        for part, span in ((rows.val, slice(n_val)), (rows.test, slice(n_val, None)))
    )
    deviations = raw.query[n_val:]
    unusual = np.argsort(-np.abs(deviations), axis=1)[:, :UNUSUAL_COLUMNS].astype(np.int32)
    return SeedResult(
        seed=seed,
        trial=Trial(rows.train.index, val, test),
        kernels=kernels,
        test_latent=latent.query[n_val:].copy(),
        unusual_columns=unusual,
        unusual_deviations=np.take_along_axis(deviations, unusual, axis=1),
        gram_samples=gram_samples,
        measured_values=measured_values,
        probe=Probe(latent.train, latent.query[:n_val], rows.val.labels) if gram_samples else None,
    )
