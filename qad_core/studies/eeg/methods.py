"""Fit one method on one fold. All see the same angles, and are tuned on validation ROC-AUC."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from qad_core.base.arrays import Floats, Integers
from qad_core.evaluation.metrics import curve
from qad_core.studies.eeg.bundle import Svm
from qad_core.studies.eeg.folds import Fold
from qad_core.studies.eeg.recordings import Recordings
from qad_core.studies.eeg.spec import EegSpec
from qad_core.variational.ansatz import layered_simulator
from qad_core.variational.embedding import Embedding
from qad_core.variational.settings import TrainingSettings
from qad_core.variational.training import (
    EncodedExamples,
    Epoch,
    Trained,
    initial_parameters,
    measure,
    run_epochs,
    train,
)


class FoldRows(NamedTuple):
    angles: Floats
    labels: Integers
    weights: Floats


class Candidate(NamedTuple):
    setting: float | None  # the learning rate, or the SVM's C
    trained: Trained[Any]
    scores: Callable[[Floats], Floats]  # of angles; above zero means class 1
    device_circuits: int = 0


@dataclass(frozen=True, eq=False)
class FoldFit:
    method: str
    fold: Fold
    embedding: Embedding
    setting: float | None
    trained: Trained[Any]
    test_scores: Floats
    # These two count every setting that was tried.
    seconds: float
    device_circuits: int


def fit_method(method: str, fold: Fold, data: Recordings, spec: EegSpec) -> FoldFit:
    labels = data.labels[fold.label]
    embedding = Embedding.fit(data.features[fold.train], data.features.shape[1], spec.scaling)

    def part(rows: Integers) -> FoldRows:
        weights = np.where(labels[rows], spec.positive_weight, 1.0)
        return FoldRows(embedding.transform(data.features[rows]), labels[rows], weights)

    training, validation, start = part(fold.train), part(fold.validation), perf_counter()
    seed = [spec.seed, fold.repeat, fold.number]
    tried = list(_CANDIDATES[method.removesuffix("_all_rows")](training, validation, spec, seed))
    seconds = perf_counter() - start
    best = max(tried, key=lambda c: curve(validation.labels, c.scores(validation.angles)).roc_auc())
    scores, circuits = best.scores(part(fold.test).angles), sum(c.device_circuits for c in tried)
    return FoldFit(method, fold, embedding, best.setting, best.trained, scores, seconds, circuits)


def _settings(spec: EegSpec, optimiser: Any = "adam") -> Iterator[TrainingSettings]:
    shared = spec.model_dump(include=set(TrainingSettings.model_fields))
    return (
        TrainingSettings(optimiser=optimiser, learning_rate=r, **shared)
        for r in spec.learning_rates
    )


def _circuits(
    training: FoldRows, validation: FoldRows, spec: EegSpec, seed: list[int], natural: bool = False
) -> Iterator[Candidate]:
    """Both optimisers get the same start and the same batches, but in the published variant."""
    n_rows, n_qubits = training.angles.shape
    simulator = layered_simulator(n_qubits, spec.layers)
    n_weights, published = simulator.circuit.n_weights, spec.natural_variant == "published"
    seen, watched = (
        EncodedExamples(simulator.encode(p.angles), *p[1:]) for p in (training, validation)
    )
    # On a device, a row's gradient takes two shifted circuits for each weight, and its metric one
    # circuit for each block.
    n_metric_rows = natural * (1 if published else n_rows)
    per_epoch = n_rows * (2 * n_weights + 1) + n_metric_rows * 3 * spec.layers
    for settings in _settings(spec, "natural" if natural else "adam"):
        rng = np.random.default_rng(seed)
        start = initial_parameters(simulator, 2, rng)
        if natural and published:
            start = np.r_[start[:n_weights] - np.pi, rng.normal(0, 0.1, n_qubits), 0]
        trained = train(simulator, start, seen, watched, settings, rng)

        def scores(angles: Floats, parameters: Floats = trained.parameters) -> Floats:
            return simulator.logits(parameters, simulator.encode(angles))[:, 0]

        yield Candidate(settings.learning_rate, trained, scores, per_epoch * len(trained.history))


def _mlps(
    training: FoldRows, validation: FoldRows, spec: EegSpec, seed: list[int]
) -> Iterator[Candidate]:
    return (_mlp(training, validation, settings, seed) for settings in _settings(spec))


def _mlp(
    training: FoldRows, validation: FoldRows, settings: TrainingSettings, seed: list[int]
) -> Candidate:
    network = MLPClassifier(
        (18, 18),
        alpha=0,
        batch_size=min(settings.batch_size, len(training.labels)),
        learning_rate_init=settings.learning_rate,
        random_state=np.random.RandomState(seed),
    )

    def logs(fitted: MLPClassifier, angles: Floats) -> Floats:
        return np.log(fitted.predict_proba(angles).clip(1e-15))

    def run_epoch(epoch: int) -> Epoch:
        network.partial_fit(*training, classes=[0, 1])
        loss = network.loss_ * training.weights.mean()  # scikit-learn divides by the weights' sum.
        return Epoch(epoch, loss, *measure(logs(network, validation.angles), *validation[1:]))

    trained = run_epochs(run_epoch, lambda: deepcopy(network), settings)
    return Candidate(
        settings.learning_rate, trained, lambda angles: logs(trained.parameters, angles) @ [-1, 1]
    )


def _svms(training: FoldRows, _: FoldRows, spec: EegSpec, seed: list[int]) -> Iterator[Candidate]:
    gamma = 1 / (training.angles.shape[1] * training.angles.var())  # scikit-learn's `scale`
    for c in spec.svm_c:
        fitted = SVC(C=c, gamma=gamma).fit(training.angles, training.labels)
        svm = Svm(fitted.support_vectors_, fitted.dual_coef_[0], fitted.intercept_[0], gamma)
        yield Candidate(c, Trained(svm, [], 0), svm.scores)


def _constant(training: FoldRows, *_: object) -> Iterator[Candidate]:
    """The one answer with the least training loss."""
    zeros, ones = np.bincount(training.labels, training.weights)
    yield Candidate(
        None, Trained(None, [], 0), lambda rows: np.full(len(rows), np.log(ones / zeros))
    )


_CANDIDATES: dict[str, Callable[..., Iterator[Candidate]]] = {
    "circuit": _circuits,
    "circuit_natural": partial(_circuits, natural=True),
    "mlp": _mlps,
    "svm": _svms,
    "constant": _constant,
}
