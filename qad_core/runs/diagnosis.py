"""Why a run's kernels behave as they do, from a sample of its first seed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.diagnostics.diagnose import diagnose_circuit, diagnose_kernel
from qad_core.diagnostics.records import Diagnostics
from qad_core.diagnostics.spectrum import eigenspectrum
from qad_core.numerics.blas import blas_threads
from qad_core.pipeline.kernels import CircuitKernel, Kernel
from qad_core.quantum.planner import KernelPlan

SAMPLED_ROWS = 100  # of training rows, and of validation rows; the cost is cubic in them


@dataclass(frozen=True, eq=False)
class Probe:
    """The first seed's main quantum kernel and its twins, with the latent rows that they got."""

    train: Floats
    val: Floats
    labels: np.ndarray  # of the validation rows
    kernels: Mapping[str, Kernel]  # the quantum one first
    plan: KernelPlan
    gram_samples: Mapping[str, np.ndarray]
    measured_values: np.ndarray | None  # as in `Estimate`


@dataclass(frozen=True, eq=False)
class Diagnosis:
    summary: Diagnostics
    spectra: Floats  # (n_kernels, train_rows)


def diagnose(probe: Probe) -> Diagnosis:
    # A split's rows are shuffled, so the first ones are a random sample.
    train, picked = probe.train[:SAMPLED_ROWS], _both_classes(probe.labels)
    n, rows = len(train), np.vstack([train, probe.val[picked]])
    kernels, spectra, circuits = {}, [], []
    with blas_threads(n):
        for name, kernel in probe.kernels.items():
            gram = kernel.between(rows, rows)
            if isinstance(kernel, CircuitKernel):
                circuits.append(
                    (kernel.circuit, kernel.angles_of(train), gram[:n, :n], kernel.kind)
                )
            spectra.append(eigenspectrum(gram[:n, :n]))
            kernels[name] = diagnose_kernel(spectra[-1], gram[n:, n:], probe.labels[picked])
        quantum = diagnose_circuit(*circuits[0])
    summary = Diagnostics(train_rows=n, val_rows=len(picked), kernels=kernels, circuit=quantum)
    return Diagnosis(summary, np.array(spectra))


def _both_classes(labels: np.ndarray) -> np.ndarray:
    """Pick the first rows of each class, in the classes' proportion but at least one of each."""
    total = min(SAMPLED_ROWS, len(labels))
    anomalies = int(np.clip(round(total * labels.mean()), 1, total - 1))
    counts = {0: total - anomalies, 1: anomalies}
    return np.hstack([np.flatnonzero(labels == label)[:count] for label, count in counts.items()])
