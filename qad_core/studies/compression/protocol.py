"""The compression study from start to end."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from joblib import Parallel, delayed
from pandas import DataFrame

from qad_core.base.errors import require
from qad_core.devices.cost import device_time
from qad_core.devices.names import is_paid
from qad_core.devices.sources import needs_approval
from qad_core.devices.transpiling import two_qubit_gates
from qad_core.numerics.blas import blas_threads
from qad_core.numerics.threads import N_THREADS
from qad_core.runs.execution import Execution
from qad_core.studies.compression import hardware, statistics
from qad_core.studies.compression.answer import findings
from qad_core.studies.compression.baselines import baselines
from qad_core.studies.compression.samples import Source, open_source
from qad_core.studies.compression.spec import CompressionSpec
from qad_core.studies.compression.trials import PURE, CompressionTrial, Record, Variant, variants
from qad_core.studies.study import Findings
from qad_core.variational.learner.model import FittedWeights, check_seconds


class Pruned(NamedTuple):
    trial: CompressionTrial
    fits: list[FittedWeights]
    frontier: list[Record]
    ablation: list[Record]
    controls: list[Record]


def compute(spec: CompressionSpec, context: Execution) -> Findings:
    require("qiskit", extra="qiskit", purpose="The compression study")
    models = variants(spec)
    source = context.step("data", partial(open_source, spec.data, spec.published))
    _check(spec, models, source, context)
    sample = cache(source.sample)
    trials = [
        CompressionTrial(
            variant, sample(task, repeat, variant.model.ansatz.n_qubits), spec.learning_rate
        )
        for variant in models
        for task in _tasks(variant, source)
        for repeat in range(variant.schedule.repeats)
    ]
    with blas_threads(0):
        pruned = context.step("pruning", lambda: list(_prune_all(spec, trials, context)))
        frontier = context.step("transpiling", lambda: DataFrame(_frontier(spec, pruned)))
        pure = [each for each in pruned if each.trial.variant.name == PURE]
        methods = context.step("baselines", lambda: DataFrame(_baselines(spec, pure)))
        inference = context.step(
            "back ends", lambda: DataFrame(_infer(spec, source, pure, context))
        )
    ablation = DataFrame(each.trial.key | row for each in pruned for row in each.ablation)
    budget, n_test = [*statistics.TRIAL, "terms"], len(trials[0].sample.test.labels)
    tables = {
        "frontier": frontier,
        "chosen": statistics.chosen(frontier, statistics.TRIAL),
        "lambda_sweep": statistics.lambda_sweep(frontier, spec.lambdas),
        "mask_ablation": ablation.merge(frontier[[*budget, "gates"]], on=budget),
        "ablation_tests": statistics.ablation_tests(ablation, source.overlap, spec.published),
        "baselines": methods,
        "rivals": statistics.rivals(frontier, methods, source.overlap, n_test, not spec.published),
        "inference": inference,
        "pooled_inference": statistics.pooled_inference(inference),
    }
    device = dict(context.executor.facts) if context.executor else None
    return findings(spec, source, trials[0].sample, tables, device)


def _tasks(variant: Variant, source: Source) -> list[str]:
    return source.tasks[-1:] if variant.wider else source.tasks


def _check(
    spec: CompressionSpec, models: list[Variant], source: Source, context: Execution
) -> None:
    """Refuse now what would fail only after the training."""
    first, seconds = source.sample(source.tasks[0], 0, spec.qubits), 0.0
    for variant in models:
        two_qubit_gates(variant.model.circuit(variant.model.start(0)), spec.calibration)
        n_frontiers = len(_tasks(variant, source)) * variant.schedule.repeats
        steps = variant.steps * n_frontiers * (1 if variant.wider else 4)  # with the ablation
        seconds += steps * variant.model.step_seconds(len(first.train.labels)) / N_THREADS
    check_seconds(seconds)
    if is_paid(spec.device) and context.executor is None:
        ibm, n_budgets = spec.ibm, len(hardware.budgets(len(models[0].model.ansatz.terms)))
        rows = min(ibm.repeats, spec.pure.repeats) * min(ibm.rows, len(first.test.labels))
        circuits = 2 * rows * n_budgets * len(ibm.levels)  # one for every ⟨Z⟩, one for every ⟨X⟩
        raise needs_approval(spec.device, device_time(circuits, ibm.shots))


def _prune_all(
    spec: CompressionSpec, trials: list[CompressionTrial], context: Execution
) -> Iterator[Pruned]:
    threads = Parallel(N_THREADS, require="sharedmem", return_as="generator")
    for done, pruned in enumerate(threads(delayed(_prune)(spec, trial) for trial in trials), 1):
        context.progress(done, len(trials))
        yield pruned


def _prune(spec: CompressionSpec, trial: CompressionTrial) -> Pruned:
    fits = trial.greedy()
    ablate = trial.published_ablation if spec.published else trial.fair_ablation
    ablation = [] if trial.variant.wider else list(ablate(fits))
    controlled = trial.variant.name == PURE and not spec.published
    controls = list(trial.controls(fits[-1])) if controlled else []
    return Pruned(trial, fits, [trial.measure(fit) for fit in fits], ablation, controls)


def _frontier(spec: CompressionSpec, pruned: list[Pruned]) -> Iterator[Record]:
    for trial, fits, frontier, *_ in pruned:
        for fit, measured in zip(fits, frontier, strict=True):
            counts = hardware.gate_counts(spec, trial, fit)
            yield trial.key | {"terms": fit.n_terms} | counts | measured


def _baselines(spec: CompressionSpec, pure: list[Pruned]) -> Iterator[Record]:
    for each in pure:
        sample = each.trial.sample
        key = {"task": sample.task, "repeat": sample.repeat, "rival": "classical"}
        for row in (*baselines(sample, spec.layers, spec.published), *each.controls):
            yield key | row


def _infer(
    spec: CompressionSpec, source: Source, pure: list[Pruned], context: Execution
) -> Iterator[Record]:
    task = source.tasks[-1]
    paid = {"ibm": spec.ibm} if is_paid(spec.device) else {}
    for backend, sampling in ({"noisy": spec.noisy} | paid).items():
        last = [each for each in pure if each.trial.sample.task == task][: sampling.repeats]
        frontiers = [(each.trial, each.fits) for each in last]
        if spec.published:
            samples = (
                source.sample(task, r, spec.qubits, sampling.n_rows) for r in range(len(last))
            )
            trials = [
                CompressionTrial(last[0].trial.variant, each, spec.learning_rate)
                for each in samples
            ]
            frontiers = [(trial, trial.greedy()) for trial in trials]
        yield from hardware.infer(spec, backend, sampling, frontiers, context.executor)
