"""The report stage: write a run's folder, whole or not at all."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from qad_core.runs.execution import PageWriter
from qad_core.runs.folders import new_manifest, result_folder, write_records
from qad_core.runs.kernels import Grams
from qad_core.runs.records import Evaluation, Job, SeedResult
from qad_core.runs.summary import Summary

_SAMPLED_TRAIN, _SAMPLED_PER_LABEL = 40, 20


def gram_sample(grams: Grams, latent_train: np.ndarray, test_labels: np.ndarray) -> np.ndarray:
    """Cut the corner of a kernel that the report draws as a heat map.

    Its columns are training rows, sorted by their first latent value. Its rows are those same
    rows, then normal test rows, then anomalies.
    """
    train = np.argsort(latent_train[:_SAMPLED_TRAIN, 0])
    tests = grams.query[-len(test_labels) :][np.ix_(_sampled_tests(test_labels), train)]
    return np.vstack([grams.train[np.ix_(train, train)], tests]).astype(np.float32)


def _sampled_tests(labels: np.ndarray) -> np.ndarray:
    # A split's rows are shuffled, so the first ones are a random sample.
    return np.hstack([np.flatnonzero(labels == label)[:_SAMPLED_PER_LABEL] for label in (0, 1)])


def report(
    job: Job,
    results: tuple[SeedResult, ...],
    evaluation: Evaluation,
    out: Path,
    seconds: tuple[tuple[str, float], ...],
    flow_run_id: str | None,
    write_pages: PageWriter,
) -> Summary:
    """Save the run in a new folder under `out`, and return its summary with that folder named."""
    manifest = new_manifest(job.spec.data.name, flow_run_id) | _provenance(job)
    manifest["seconds"] = dict(seconds)
    target = out.absolute() / manifest["run_id"]
    identity = {"run_id": target.name, "flow_run_id": flow_run_id, "folder": str(target)}
    summary = evaluation.summary.model_copy(update=identity)
    with result_folder(target, "run") as folder:
        write_records(folder, manifest, summary)
        np.savez(folder / "scores.npz", spectra=evaluation.spectra, **_arrays(job, results))
        with (folder / "metrics.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, list(evaluation.metrics[0]))
            writer.writeheader()
            writer.writerows(evaluation.metrics)
        write_pages(folder)
    return summary


def _provenance(job: Job) -> dict[str, Any]:
    plan, circuit, measurement = job.quantum.plan, job.quantum.circuit, job.quantum.measurement
    return {
        "spec": job.spec.model_dump(mode="json"),
        "spec_hash": job.spec.digest(),
        "data_hash": job.table.digest,
        "columns": job.table.columns,
        "categories": dict(job.table.categories),
        "circuit": json.loads(circuit.to_json()),
        "circuit_hash": circuit.digest(),
        "backend": {"method": plan.method, "device": plan.device, "bond": plan.bond},
        "device": getattr(measurement and measurement.source, "facts", None),
    }


def _arrays(job: Job, results: tuple[SeedResult, ...]) -> dict[str, Any]:
    """Stack the seeds along the first axis. Rows are numbered as in the source, from 1."""
    table, trials = job.table, [result.trial for result in results]
    methods = list(trials[0].test.scores)
    unusual = np.array([result.unusual_columns for result in results])
    test_index = np.array([trial.test.index for trial in trials])
    arrays = {
        "methods": methods,
        "seeds": [result.seed for result in results],
        "train_rows": [table.source_rows[trial.train_index] + 1 for trial in trials],
        "test_latent": [result.test_latent for result in results],
        "unusual_columns": unusual,
        "unusual_values": table.values[test_index[:, :, None], unusual],
        "unusual_deviations": [result.unusual_deviations for result in results],
        "gram_kernels": list(results[0].gram_samples),
        "gram_samples": list(results[0].gram_samples.values()),
        "gram_labels": trials[0].test.labels[_sampled_tests(trials[0].test.labels)],
    }
    if results[0].measured_values is not None:
        arrays["measured_values"] = results[0].measured_values
    for name in ("val", "test"):
        parts = [getattr(trial, name) for trial in trials]
        arrays[f"{name}_rows"] = [table.source_rows[part.index] + 1 for part in parts]
        arrays[f"{name}_labels"] = [part.labels.astype(np.int8) for part in parts]
        arrays[f"{name}_scores"] = [[part.scores[method] for method in methods] for part in parts]
    return arrays
