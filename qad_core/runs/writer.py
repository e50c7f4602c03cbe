"""The report stage: write a run's folder, whole or not at all."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from qad_core.runs.diagnosis import Probe
from qad_core.runs.execution import PageWriter
from qad_core.runs.folders import data_origin, new_manifest, result_folder, write_records
from qad_core.runs.kernel_notes import sampled_tests
from qad_core.runs.records import Evaluation, Job, SeedResult
from qad_core.runs.summary import Summary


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
    manifest = new_manifest(job.spec.data.name, flow_run_id) | _provenance(job, evaluation.probe)
    manifest["seconds"] = dict(seconds)
    target = out.absolute() / manifest["run_id"]
    identity = {"run_id": target.name, "flow_run_id": flow_run_id, "folder": str(target)}
    summary = evaluation.summary.model_copy(update=identity)
    with result_folder(target, "run") as folder:
        write_records(folder, manifest, summary)
        np.savez(
            folder / "scores.npz",
            spectra=evaluation.spectra,
            **_arrays(job, results, evaluation.probe),
        )
        with (folder / "metrics.csv").open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, list(evaluation.metrics[0]))
            writer.writeheader()
            writer.writerows(evaluation.metrics)
        write_pages(folder)
    return summary


def _provenance(job: Job, probe: Probe) -> dict[str, Any]:
    plan, circuit = probe.plan, probe.plan.circuit
    measurement = job.measurement(circuit)
    return {
        "spec": job.spec.stored(),
        "spec_hash": job.spec.digest(),
        **data_origin(job.spec.data.path, job.table.digest),
        "columns": job.table.columns,
        "categories": dict(job.table.categories),
        "dates": job.table.dates,
        "width": job.width,
        "circuit": json.loads(circuit.to_json()),
        "circuit_hash": circuit.digest(),
        "backend": {"method": plan.method, "device": plan.device, "bond": plan.bond},
        "device": getattr(measurement and measurement.source, "facts", None),
    }


def _arrays(job: Job, results: tuple[SeedResult, ...], probe: Probe) -> dict[str, Any]:
    """Stack the seeds along the first axis. Rows are numbered as in the source, from 1."""
    table, trials = job.table, [result.trial for result in results]
    methods = list(trials[0].test.scores)
    unusual = np.array([result.unusual_columns for result in results])
    test_index = np.array([trial.test.index for trial in trials])
    latents = [result.test_latent for result in results]
    width = max(latent.shape[1] for latent in latents)
    arrays = {
        "methods": methods,
        "seeds": [result.seed for result in results],
        "train_rows": [table.source_rows[trial.train_index] + 1 for trial in trials],
        # With a qubit per encoded column, seeds can differ in width.
        "test_latent": [np.pad(z, [(0, 0), (0, width - z.shape[1])]) for z in latents],
        "unusual_columns": unusual,
        "unusual_values": table.values[test_index[:, :, None], unusual],
        "unusual_deviations": [result.unusual_deviations for result in results],
        "gram_kernels": list(probe.gram_samples),
        "gram_samples": list(probe.gram_samples.values()),
        "gram_labels": trials[0].test.labels[sampled_tests(trials[0].test.labels)],
    }
    if job.spec.labelled:
        arrays["labelled_rows"] = [table.source_rows[trial.labelled_index] + 1 for trial in trials]
    if probe.measured_values is not None:
        arrays["measured_values"] = probe.measured_values
    for name in ("val", "test"):
        parts = [getattr(trial, name) for trial in trials]
        arrays[f"{name}_rows"] = [table.source_rows[part.index] + 1 for part in parts]
        arrays[f"{name}_labels"] = [part.labels.astype(np.int8) for part in parts]
        arrays[f"{name}_scores"] = [[part.scores[method] for method in methods] for part in parts]
    return arrays
