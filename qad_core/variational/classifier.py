"""The variational classifier as a scikit-learn estimator."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.base.progress import progress
from qad_core.base.trees import validated
from qad_core.encoders.columns import ColumnEncoder
from qad_core.variational.ansatz import layered_simulator
from qad_core.variational.embedding import Embedding
from qad_core.variational.estimator import TableClassifier, checked_labels
from qad_core.variational.model import ClassifierModel
from qad_core.variational.settings import MAX_LAYERS, MAX_QUBITS, Scaling, TrainingSettings
from qad_core.variational.training import EncodedExamples, initial_parameters, train

# The loss of fewer rows is too noisy to choose an epoch by.
_FEWEST_VALIDATION_ROWS = 20


class _ClassifierSettings(TrainingSettings):
    qubits: int | None = Field(ge=1, le=MAX_QUBITS)
    layers: int = Field(ge=1, le=MAX_LAYERS)
    scaling: Scaling
    validation_fraction: float = Field(ge=0, le=0.5)
    verbose: bool


class QuantumClassifier(TableClassifier):
    """Angle embedding, strongly entangling layers and a linear head on each wire's ⟨Z⟩.

    It takes arrays, frames and lists of dicts, with numbers, categories, dates and empty cells.
    docs/classifier.md describes the settings.

    After `fit`: `classes_`, `model_` (the saved record), `history_` (one line for each epoch),
    `best_epoch_` (whose parameters were kept) and `n_validation_rows_`.
    """

    def __init__(
        self,
        qubits: int | None = None,
        layers: int = 4,
        *,
        scaling: str = "standard",
        optimiser: str = "adam",
        learning_rate: float = 0.05,
        damping: float = 0.01,
        batch_size: int = 32,
        epochs: int = 100,
        patience: int | None = 20,
        validation_fraction: float = 0.15,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.qubits = qubits
        self.layers = layers
        self.scaling = scaling
        self.optimiser = optimiser
        self.learning_rate = learning_rate
        self.damping = damping
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train. `X_val` and `y_val` replace the random `validation_fraction` of the rows."""
        given = self.get_params()
        del given["class_weight"], given["random_state"]
        settings = validated(_ClassifierSettings, given)
        if (X_val is None) != (y_val is None):
            raise QadError("Give both X_val and y_val, or neither.")
        X, classes, labels, class_weights = self._training_rows(X, y)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        held = _held_out(labels, settings.validation_fraction if X_val is None else 0, rng)

        columns = ColumnEncoder.fit(X)
        values = columns.transform(X)
        embedding = Embedding.fit(
            values[~held], settings.qubits, settings.scaling, columns.indicator
        )
        simulator = layered_simulator(embedding.n_qubits, settings.layers)

        def examples(values: Floats, labels: Integers) -> EncodedExamples:
            encoded = simulator.encode(embedding.transform(values))
            return EncodedExamples(encoded, labels, class_weights[labels])

        validation = examples(values[held], labels[held]) if held.any() else None
        if X_val is not None:
            known = _positions(checked_labels(X_val, y_val), classes)
            validation = examples(columns.transform(self._rows(X_val)), known)
        seen = examples(values[~held], labels[~held])
        start = initial_parameters(simulator, len(classes), rng)
        bar = (
            progress("TrainingSettings", settings.epochs)
            if settings.verbose
            else nullcontext(float)
        )
        with bar as advance:
            trained = train(simulator, start, seen, validation, settings, rng, lambda: advance(1))
            advance(settings.epochs - len(trained.history))

        stored = settings.model_dump(exclude={"natural_variant"}) | {
            "class_weight": None if self.class_weight is None else class_weights.tolist(),
            "random_state": self.random_state if isinstance(self.random_state, int) else None,
        }
        names = tuple(classes.tolist())
        self._adopt(
            ClassifierModel(columns, embedding, settings.layers, trained.parameters, names, stored)
        )
        self.classes_ = classes
        self.history_, self.best_epoch_ = pd.DataFrame(trained.history), trained.epoch
        self.n_validation_rows_ = len(validation.labels) if validation else 0
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        return self.model_.log_probabilities(self._rows(X))

    def save(self, path: Path | str) -> None:
        """Write the model file that `qad score` and `qad serve` read."""
        check_is_fitted(self, "model_")
        self.model_.save(path)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a saved classifier. It predicts as before, but has no `history_`."""
        model = ClassifierModel.load(path)
        loaded = cls(**model.settings)
        if weights := model.settings.get("class_weight"):
            loaded.class_weight = dict(zip(model.classes, weights, strict=True))
        loaded._adopt(model)
        return loaded

    def _adopt(self, model: ClassifierModel) -> None:
        self.model_, self.classes_ = model, np.array(model.classes)
        model.columns.describe_inputs(self)


def _positions(y: NDArray[Any], classes: NDArray[Any]) -> Integers:
    positions = pd.Index(classes).get_indexer(y)
    if positions.min() < 0:
        raise QadError(f"y_val holds the class {y[positions.argmin()]!r}, which y does not.")
    return positions


def _held_out(labels: Integers, fraction: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Mark that fraction of each class, or no rows if they would be too few."""
    held = np.zeros(len(labels), dtype=bool)
    for label in range(labels.max() + 1):
        members = rng.permutation(np.flatnonzero(labels == label))
        held[members[: round(fraction * len(members))]] = True
    return held & (held.sum() >= _FEWEST_VALIDATION_ROWS)
