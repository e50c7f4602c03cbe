"""Classical methods on the same rows. Each is tuned, if at all, on the rows for choices."""

import warnings
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from qad_core.base.arrays import Floats
from qad_core.encoders.scaling import Standardiser
from qad_core.studies.compression.samples import Sample, SampleRows
from qad_core.studies.compression.trials import Record
from qad_core.variational.learner.model import accuracy

TWIN = "Fourier SVM"


def baselines(sample: Sample, layers: int, published: bool) -> Iterator[Record]:
    parts = sample.train, sample.choice, sample.test
    standard = Standardiser.fit(sample.train.columns)
    columns = [standard.transform(part.columns) for part in parts]
    for name, (method, grid) in _methods(sample, published).items():
        yield {"method": name} | _tuned(method, grid, parts, columns)
    if not published:
        # Each layer that encodes adds two harmonics: one through RY, and one through RZ.
        waves = [_waves(part.features, layers + layers % 2) for part in parts]
        grams: list[Any] = [prod(map(np.matmul, each, waves[0].mT)) for each in waves]
        grid = {"C": [1, 10, 100, 1000]}
        yield {"method": TWIN} | _tuned(SVC(kernel="precomputed"), grid, parts, grams)


def _methods(sample: Sample, published: bool) -> dict[str, tuple[Any, Record]]:
    mlp = MLPClassifier((32, 32), max_iter=2000, random_state=sample.repeat)
    if published:
        return {
            "logistic": (LogisticRegression(), {}),
            "RBF SVM": (SVC(C=10), {}),
            "MLP": (mlp, {}),
        }
    width = max(1, int(np.count_nonzero(np.ptp(sample.train.columns, axis=0))))
    return {
        "constant": (DummyClassifier(), {}),
        "logistic": (LogisticRegression(), {"C": [0.1, 10]}),
        "RBF SVM": (SVC(), {"C": [1, 10, 100], "gamma": [g / width for g in (0.25, 1, 4, 16)]}),
        "MLP": (mlp.set_params(solver="lbfgs", max_iter=300), {"alpha": [0.01]}),
        "extra trees": (ExtraTreesClassifier(50, random_state=sample.repeat), {}),
    }


def _waves(features: Floats, harmonics: int) -> Floats:
    """Return (n_qubits, n_rows, n_waves), of length 1: products of these span the pure learner."""
    angles = np.pi * features.T[..., None] * np.arange(harmonics + 1)
    return np.concatenate([np.cos(angles), np.sin(angles)], axis=-1) / np.sqrt(harmonics + 1)


def _tuned(
    method: Any, grid: Record, parts: tuple[SampleRows, ...], inputs: list[Floats]
) -> Record:
    def score(fitted: Any, at: int) -> float:
        return accuracy(fitted.predict(inputs[at]), parts[at].labels, parts[at].shares)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # A set budget.
        fits = [
            clone(method).set_params(**setting).fit(inputs[0], parts[0].labels, parts[0].shares)
            for setting in ParameterGrid(grid)
        ]
    scores = [score(fitted, 1) for fitted in fits]
    best = fits[np.argmax(scores)]
    setting = ", ".join(f"{key}={getattr(best, key):g}" for key in grid)
    return {"setting": setting, "choice_accuracy": max(scores), "accuracy": score(best, 2)}
