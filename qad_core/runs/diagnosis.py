"""Why a run's kernels behave as they do, from a sample of its first seed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.diagnostics.diagnose import diagnose_circuit, diagnose_kernel
from qad_core.diagnostics.records import Diagnostics
from qad_core.diagnostics.spectrum import eigenspectrum
from qad_core.encoders.angles import fit_angles
from qad_core.numerics.blas import blas_threads
from qad_core.numerics.distances import rbf_gram
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.projected import bloch_vectors, projected_block
from qad_core.runs.kernels import Kernel, RbfKernel

SAMPLED_ROWS = 100  # of training rows, and of validation rows; the cost is cubic in them


@dataclass(frozen=True, eq=False)
class Probe:
    """A seed's latent training and validation rows, with the latter's labels."""

    train: Floats
    val: Floats
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Diagnosis:
    summary: Diagnostics
    spectra: Floats  # (n_kernels, train_rows)


def diagnose(
    probe: Probe, compared: Mapping[str, Kernel], settings: Mapping[str, Mapping[str, float]]
) -> Diagnosis:
    """`compared` starts with the quantum kernel, and `settings` holds the γ that each took."""
    # A split's rows are shuffled, so the first ones are a random sample.
    train, picked = probe.train[:SAMPLED_ROWS], _both_classes(probe.labels)
    n, rows = len(train), np.vstack([train, probe.val[picked]])
    kernels, spectra, circuits = {}, [], []
    with blas_threads(n):
        for name, kernel in compared.items():
            gamma = settings[name].get("gamma", 0.0)
            if isinstance(kernel, RbfKernel):
                gram = rbf_gram(rows, rows, gamma)
            else:
                circuit, kind = kernel.circuit, kernel.plan.kernel
                scaling = kernel.scaling, kernel.bandwidth, kernel.max_angle
                angles = fit_angles(probe.train, circuit, *scaling, kind).transform(rows)
                if kind == "projected":
                    vectors = bloch_vectors(circuit, angles)
                    gram = projected_block(vectors, vectors, gamma)
                else:
                    gram = circuit_gram(circuit, angles, angles, "auto", "float64")
                circuits.append((circuit, angles[:n], gram[:n, :n], kind))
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
