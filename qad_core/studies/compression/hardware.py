"""Gate counts after transpiling, and trained learners on exact, noisy and IBM back ends."""

from collections.abc import Iterator, Sequence

import numpy as np

from qad_core.devices.backends import expectations
from qad_core.devices.tasks import Executor, Expectations
from qad_core.devices.transpiling import two_qubit_gates
from qad_core.studies.compression.spec import CompressionSpec, Sampling
from qad_core.studies.compression.trials import CompressionTrial, Record
from qad_core.variational.learner.model import FittedWeights
from qad_core.variational.learner.pure import PureModel

_BEST_LEVEL = 3
_PUBLISHED_ANGLE = 0.1


def gate_counts(spec: CompressionSpec, trial: CompressionTrial, fit: FittedWeights) -> Record:
    """`gates` is the frontier's cost; `fewest_gates` is that of one row's circuit at level 3."""
    model, row = trial.variant.model, trial.sample.train.features[0]
    executed = counted = model.circuit(fit)
    if spec.published:
        angles = np.full(model.ansatz.n_weights, _PUBLISHED_ANGLE)
        counted = model.ansatz.circuit(fit.mask, encoding=False).with_weights(angles)
    counts = {"gates": two_qubit_gates(counted, spec.calibration, spec.level, row=row)}
    if isinstance(model, PureModel):  # No gate merges across a density model's channel.
        counts["fewest_gates"] = two_qubit_gates(executed, spec.calibration, _BEST_LEVEL, row=row)
    return counts


def budgets(n_terms: int) -> list[int]:
    """Return the numbers of terms that go to back ends: 1, 3, 6, 9 and 12 of 12."""
    return sorted({1, *(max(1, n_terms * quarter // 4) for quarter in range(1, 5))})


def infer(
    spec: CompressionSpec,
    backend: str,
    sampling: Sampling,
    frontiers: Sequence[tuple[CompressionTrial, list[FittedWeights]]],
    executor: Executor | None,
) -> Iterator[Record]:
    """Classify the first test rows on `backend`, and the same rows on Qiskit's exact states."""
    deployed = [
        (trial, fits[terms]) for trial, fits in frontiers for terms in budgets(len(fits) - 1)
    ]
    if spec.published:
        steps = spec.pure.steps
        deployed = [(t, t.from_scratch(t.sample.repeat, fit.mask, steps)) for t, fit in deployed]
    n = sampling.rows
    counted = [(t, fit, gate_counts(spec, t, fit)["gates"]) for t, fit in deployed]
    for name, levels in ("exact", [spec.level]), (backend, sampling.levels):
        runs = [(*each, level) for each in counted for level in levels]
        tasks = [
            Expectations(
                trial.variant.model.circuit(fit),
                trial.sample.test.features[:n],
                trial.variant.model.ansatz.observables,
                sampling.shots,
                level,
                repeat=trial.sample.repeat,
            )
            for trial, fit, _, level in runs
        ]
        device = spec.device if name == "ibm" else spec.calibration
        measured = expectations(tasks, name, device, spec.data.seed, executor)
        for (trial, fit, gates, level), task, found in zip(runs, tasks, measured, strict=True):
            model, test, exact = trial.variant.model, trial.sample.test, name == "exact"
            predicted = model.head(fit.parameters)(found.values) > 0
            own = model.expectations(fit.parameters, model.encode(task.rows))
            yield {
                "experiment": backend,
                "backend": name if exact else f"{device}, level {level}",
                "repeat": trial.sample.repeat,
                "terms": fit.n_terms,
                "gates": gates,
                "executed_gates": found.two_qubit_gates,
                "shots": None if exact else sampling.shots,
                "rows": len(predicted),
                "correct": int(np.sum(predicted == test.labels[:n])),
                "largest_error": np.abs(found.values - own).max(),
                "job_ids": " ".join(found.job_ids),
            }
