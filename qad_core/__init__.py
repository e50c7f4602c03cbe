"""The science of qad: data, encoders, quantum kernels, scorers and verdicts."""

from importlib import import_module
from typing import Any

# Exports are lazy, so that `qad --help` and a bare GPU image import nothing they do not use.
_EXPORTS = {
    "BayesianLearner": "qad_core.variational.learner.estimator",
    "QadError": "qad_core.base.errors",
    "QuantumClassifier": "qad_core.variational.classifier",
    "QuantumDetector": "qad_core.detector.estimator",
    "QuantumKernel": "qad_core.pipeline.transformer",
    "RunSpec": "qad_core.runs.spec",
    "discover": "qad_core.experiments",
    "benchmark": "qad_core.experiments",
    "gram": "qad_core.quantum.kernel",
    "run": "qad_core.experiments",
    "study": "qad_core.experiments",
    "sweep": "qad_core.experiments",
    "confirm_search": "qad_core.experiments",
}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
