"""One comparison, written once: a direct run, a flow and a sweep all call these functions."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from qad_core.evaluation.metrics import concentration
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.runs.kernels import quantum_kernel, twin_kernels
from qad_core.runs.presets import load_spec
from qad_core.runs.records import Job, SeedResult
from qad_core.runs.spec import RunSpec
from qad_core.runs.stages import Stages, Wrapper
from qad_core.runs.summary import Summary
from qad_core.runs.writer import check_writable, gram_sample

UNUSUAL_COLUMNS = 5


def run(
    spec: RunSpec | str | Path = "demo",
    *,
    out: str | Path | None = "runs",
    wrap: Wrapper | None = None,
    flow_run_id: str | None = None,
    on_seed: Callable[[], None] | None = None,
) -> Summary:
    """Compare a quantum kernel with classical detectors, and save the run in a folder under `out`.

    `spec` may also name a preset or a YAML file. `out=None` saves nothing. `wrap` is applied once
    to each stage function, and `on_seed` is called after each seed.
    """
    spec = spec if isinstance(spec, RunSpec) else load_spec(spec)
    if out is not None:
        check_writable(Path(out))
    stages = Stages(wrap)
    job = prepare(spec, stages)
    collected = []
    for seed in spec.seed_list:
        collected.append(run_seed(job, seed, stages))
        if on_seed:
            on_seed()
    results = tuple(collected)
    evaluation = stages.evaluate(job, results)
    if out is None:
        return evaluation.summary.model_copy(update={"flow_run_id": flow_run_id})
    seconds = tuple(stages.seconds.items())
    return stages.report(job, results, evaluation, Path(out), seconds, flow_run_id)


def prepare(spec: RunSpec, stages: Stages) -> Job:
    """Plan the kernels and load the data. A job that cannot run is refused before a download."""
    if spec.encoder.kind == "none":
        table = stages.ingest(spec.data.name, spec.data.path)
        width = len(table.columns)
        quantum = quantum_kernel(spec, width)
    else:
        width = spec.quantum.qubits
        quantum = quantum_kernel(spec, width)
        table = stages.ingest(spec.data.name, spec.data.path)
    return Job(spec, table, width, quantum, twin_kernels(spec, quantum))


def run_seed(job: Job, seed: int, stages: Stages) -> SeedResult:
    """Score one split's validation and test rows with every method."""
    spec, n_val = job.spec, job.spec.data.n_val
    rows = stages.split(job.table, spec.data, seed)
    latent = stages.encode(rows, spec.encoder.kind, job.width, seed)
    raw = stages.encode(rows, "none", len(job.table.columns), seed)

    scores, kernels, samples = {}, {}, {}
    for prefix, kernel in job.kernels.items():
        grams = stages.kernel(latent, kernel)
        mean, variance = concentration(grams.train)
        kernels[prefix] = {"mean": mean, "concentration": variance, "seconds": grams.seconds}
        kernels[prefix] |= grams.settings
        for scorer in spec.quantum.scorers:
            scores[f"{prefix}:{scorer}"] = stages.score(grams, scorer, spec.scoring, seed)
        if seed == spec.seed_list[0]:
            samples[prefix] = gram_sample(grams, latent.train, rows.test.labels)
        del grams  # Only one kernel's Grams are in memory at a time, as the planner assumes.
    for_baselines = latent
    if not spec.encoder.rescale_for_baselines:
        for_baselines = stages.encode(rows, spec.encoder.kind, job.width, seed, False)
    for prefix, inputs in (("", for_baselines), ("raw:", raw)):
        for name in spec.baselines:
            scores[prefix + name] = stages.baselines(inputs, name, spec.scoring, seed)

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
        gram_samples=samples,
    )
