"""The evaluate stage: from every seed's scores to metrics, twins' gaps and the verdict."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from qad_core.evaluation.interval import LEVEL, paired_difference
from qad_core.evaluation.metrics import curve, rejection
from qad_core.evaluation.sides import sides
from qad_core.evaluation.trials import Trial
from qad_core.evaluation.verdict import decide
from qad_core.quantum.planner import KernelPlan
from qad_core.runs.advice import blind_spot_notes, circuit_notes, encoder_advice, learning_notes
from qad_core.runs.diagnosis import Probe, diagnose
from qad_core.runs.measurement import describe
from qad_core.runs.records import Evaluation, Job, SeedResult
from qad_core.runs.summary import DataUsed, KernelResult, MethodResult, Simulation, Summary, TwinGap


def evaluate(
    job: Job,
    results: tuple[SeedResult, ...],
    chosen: tuple[str, str] | None = None,
    level: float = LEVEL,
) -> Evaluation:
    """`chosen` is a quantum and a classical method that a search has already settled on."""
    trials = [result.trial for result in results]
    quantum, classical, product = sides(list(trials[0].test.scores))
    if chosen:
        quantum, classical = [chosen[0]], [chosen[1]]
    efficiency = job.spec.data.signal_efficiency
    metrics = {
        method: [
            {"seed": r.seed, "method": method} | _measure(r.trial, method, efficiency)
            for r in results
        ]
        for method in trials[0].test.scores
    }
    probe = next(result.probe for result in results if result.probe)
    diagnosis, verdict = diagnose(probe), decide(trials, quantum, classical, product, level)
    averages = {method: _average(rows) for method, rows in metrics.items()}
    summary = Summary(
        data=_data_used(job, trials, probe),
        feature_map=job.spec.quantum.map_name,
        seeds=len(results),
        verdict=verdict,
        advice=encoder_advice(job, trials, verdict, averages),
        results=averages,
        twins={
            twin: _gap(trials, f"{job.quantum_prefix}:{method.scorer.name}", twin)
            for twin, method in job.methods.items()
            if twin.startswith("twin:")
        },
        kernels=mean_kernels([result.kernels for result in results]),
        diagnostics=diagnosis.summary,
        simulation=_simulation(job, results, probe.plan),
    )
    lines = tuple(row for rows in metrics.values() for row in rows)
    return Evaluation(summary, lines, diagnosis.spectra, probe)


def mean_kernels(seeds: Sequence[Mapping[str, Mapping[str, float]]]) -> dict[str, KernelResult]:
    """Average each kernel's concentration, settings and seconds over seeds."""
    return {
        name: KernelResult(**{key: fmean(seed[name][key] for seed in seeds) for key in keys})
        for name, keys in seeds[0].items()
    }


def _measure(trial: Trial, method: str, efficiency: float) -> dict[str, Any]:
    test = curve(trial.test.labels, trial.test.scores[method])
    return {
        "roc_auc": test.roc_auc(),
        "average_precision": test.average_precision(),
        "max_sic": test.max_sic(),
        "val_roc_auc": curve(trial.val.labels, trial.val.scores[method]).roc_auc(),
        "background_efficiency": test.false_alarm_rate_at(efficiency),
    }


def _average(rows: list[dict[str, Any]]) -> MethodResult:
    column = {key: [row[key] for row in rows] for key in rows[0]}
    return MethodResult(
        roc_auc=fmean(column["roc_auc"]),
        roc_auc_std=stdev(column["roc_auc"]) if len(rows) > 1 else None,
        average_precision=fmean(column["average_precision"]),
        max_sic=None if None in column["max_sic"] else fmean(column["max_sic"]),
        val_roc_auc=fmean(column["val_roc_auc"]),
        background_rejection=rejection(column["background_efficiency"]),
    )


def _gap(trials: list[Trial], quantum: str, twin: str) -> TwinGap:
    gap = paired_difference(trials, [quantum] * len(trials), [twin] * len(trials))
    return TwinGap(difference=gap.mean, interval=gap.interval)


def _data_used(job: Job, trials: list[Trial], probe: Probe) -> DataUsed:
    distinct_rows, columns = job.table.values.shape
    return DataUsed(
        name=job.spec.data.title,
        **job.spec.data.model_dump(
            include={"n_train", "n_val", "n_test", "signal_efficiency", "n_labelled"}
        ),
        distinct_rows=distinct_rows,
        duplicate_rows=job.table.n_source_rows - distinct_rows,
        columns=columns,
        anomalies=len(job.table.anomaly_index),
        test_anomalies=int(trials[0].test.labels.sum()),
        notes=(
            *job.spec.data.notes(job.table),
            *circuit_notes(job, trials[0]),
            *blind_spot_notes(probe),
            *learning_notes(job),
        ),
    )


def _simulation(job: Job, results: tuple[SeedResult, ...], plan: KernelPlan) -> Simulation:
    data, measurement = job.spec.data, job.measurement(plan.circuit)
    n_train, n_query = data.gram_shape
    pairs = n_train * (n_train - 1) // 2 + n_train * n_query
    facts = [own for r in results for name, own in r.kernels.items() if name.startswith("quantum:")]
    main = [result.kernels[job.quantum_prefix] for result in results]
    return Simulation(
        qubits=plan.circuit.n_qubits,
        kernel=plan.kernel,
        method=plan.method,
        device=plan.device,
        bond=plan.bond,
        precision=plan.precision,
        kernel_values=pairs * len(facts),
        seconds=sum(own.get("exact_seconds", own["seconds"]) for own in facts),
        peak_bytes=int(plan.peak_bytes) + int(measurement.cost.peak_bytes if measurement else 0),
        measured=describe(job.spec, measurement, main) if measurement else None,
    )
