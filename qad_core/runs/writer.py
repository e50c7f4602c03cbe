"""The report stage: write a run's folder, whole or not at all."""

import csv
import json
import os
import platform
import secrets
import shutil
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_folder
from qad_core.runs.kernels import Grams
from qad_core.runs.records import Evaluation, Job, SeedResult
from qad_core.runs.summary import FORMAT_VERSION, Summary

_PACKAGES = ("qad", "numpy", "scipy", "numba", "scikit-learn", "pennylane", "torch")
_SAMPLED_TRAIN, _SAMPLED_PER_LABEL = 40, 20


def check_writable(out: Path) -> None:
    """Refuse, before any work and without creating it, a place where no run could be saved."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise QadError(
            f"Cannot save runs in {out}: {nearest} is not a writable folder. Choose another with "
            "--out."
        )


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
) -> Summary:
    """Save the run in a new folder under `out`, and return its summary with that folder named."""
    from qad_core.report.page import write_report

    created = datetime.now(UTC)
    run_id = f"{created:%Y%m%d-%H%M%S}-{job.spec.data.name}-{secrets.token_hex(3)}"
    target = out.absolute() / run_id
    identity = {"run_id": run_id, "flow_run_id": flow_run_id}
    summary = evaluation.summary.model_copy(update=identity | {"folder": str(target)})
    manifest = {
        "format_version": FORMAT_VERSION,
        **identity,
        "created": created.isoformat(),
        **_provenance(job),
        "seconds": dict(seconds),
    }
    try:
        with atomic_folder(target) as folder:
            (folder / "manifest.json").write_text(json.dumps(manifest, indent=2), "utf-8")
            (folder / "summary.json").write_text(summary.model_dump_json(indent=2), "utf-8")
            np.savez(folder / "scores.npz", **_arrays(job, results))
            with (folder / "metrics.csv").open("w", newline="", encoding="utf-8") as stream:
                writer = csv.DictWriter(stream, list(evaluation.metrics[0]))
                writer.writeheader()
                writer.writerows(evaluation.metrics)
            write_report(folder)
    except OSError as error:
        raise QadError(f"Cannot save the run in {out}: {error}.") from error
    return summary


def _provenance(job: Job) -> dict[str, Any]:
    plan, circuit = job.quantum.plan, job.quantum.circuit
    return {
        "spec": job.spec.model_dump(mode="json"),
        "spec_hash": job.spec.digest(),
        "data_hash": job.table.digest,
        "columns": job.table.columns,
        "categories": dict(job.table.categories),
        "circuit": json.loads(circuit.to_json()),
        "circuit_hash": circuit.digest(),
        "backend": {"method": plan.method, "device": plan.device, "bond": plan.bond},
        "versions": {"python": platform.python_version()}
        | {
            name: found.version for name in _PACKAGES for found in metadata.distributions(name=name)
        },
        "git_commit": _git_commit(),
    }


def _git_commit() -> str | None:
    """Return the commit of qad's own checkout, marked if it has changes, or None outside one."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    return done.stdout.strip() or None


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
    for name in ("val", "test"):
        parts = [getattr(trial, name) for trial in trials]
        arrays[f"{name}_rows"] = [table.source_rows[part.index] + 1 for part in parts]
        arrays[f"{name}_labels"] = [part.labels.astype(np.int8) for part in parts]
        arrays[f"{name}_scores"] = [[part.scores[method] for method in methods] for part in parts]
    return arrays
