"""The variational classifier as a scikit-learn estimator."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from qad_core.base.errors import QadError
from qad_core.base.trees import validated
from qad_core.data.progress import progress
from qad_core.encoders.columns import ColumnEncoder
from qad_core.variational.ansatz import layered_simulator
from qad_core.variational.embedding import Embedding
from qad_core.variational.model import ClassifierModel
from qad_core.variational.program import Floats, Integers
from qad_core.variational.settings import MAX_LAYERS, MAX_QUBITS, Scaling, Training
from qad_core.variational.training import Examples, initial_parameters, train

# The loss of fewer rows is too noisy to choose an epoch by.
_FEWEST_VALIDATION_ROWS = 20


class _Settings(Training):
    qubits: int | None = Field(ge=1, le=MAX_QUBITS)
    layers: int = Field(ge=1, le=MAX_LAYERS)
    scaling: Scaling
    validation_fraction: float = Field(ge=0, le=0.5)
    verbose: bool


class QuantumClassifier(ClassifierMixin, BaseEstimator):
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
        patience: int | None = 10,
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
        settings = validated(_Settings, given)
        if (X_val is None) != (y_val is None):
            raise QadError("Give both X_val and y_val, or neither.")
        X, y = self._rows(X, reset=True), _checked_labels(X, y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise QadError(f"A classifier needs two classes or more, got one class: {y[0]!r}.")
        class_weights = compute_class_weight(self.class_weight, classes=classes, y=y)
        if not (np.isfinite(class_weights).all() and 0 <= class_weights.min() < sum(class_weights)):
            raise QadError(f"Class weights must be finite and positive, got {self.class_weight}.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        held = _held_out(labels, settings.validation_fraction if X_val is None else 0, rng)

        columns = ColumnEncoder.fit(X)
        values = columns.transform(X)
        embedding = Embedding.fit(
            values[~held], settings.qubits, settings.scaling, columns.indicator
        )
        simulator = layered_simulator(embedding.n_qubits, settings.layers)

        def examples(values: Floats, labels: Integers) -> Examples:
            encoded = simulator.encode(embedding.transform(values))
            return Examples(encoded, labels, class_weights[labels])

        validation = examples(values[held], labels[held]) if held.any() else None
        if X_val is not None:
            known = _positions(_checked_labels(X_val, y_val), classes)
            validation = examples(columns.transform(self._rows(X_val)), known)
        bar = progress("Training", settings.epochs) if settings.verbose else nullcontext(float)
        with bar as advance:
            trained = train(
                *(simulator, initial_parameters(simulator, len(classes), rng)),
                *(examples(values[~held], labels[~held]), validation, settings, rng),
                on_epoch=lambda: advance(1),
            )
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

    def predict_proba(self, X: Any) -> Floats:
        """Return (n_rows, n_classes), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of `classes_[1]`, or with more classes each one's log-probability."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, model: ClassifierModel) -> None:
        self.model_, self.classes_ = model, np.array(model.classes)
        self.n_features_in_ = len(model.columns.inputs)
        vars(self).pop("feature_names_in_", None)
        if model.columns.named:
            self.feature_names_in_ = np.array(model.columns.inputs, dtype=object)

    def _rows(self, X: Any, reset: bool = False) -> Any:
        """Frames and dicts are matched by name, by the column encoder; arrays are checked here."""
        if isinstance(X, pd.DataFrame) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
            return X
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")


def _checked_labels(X: Any, y: Any) -> NDArray[Any]:
    if y is None:
        raise QadError("QuantumClassifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if pd.isna(y).any():
        raise QadError(f"Input y contains NaN: row {pd.isna(y).argmax()} has no label.")
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_consistent_length(X, y)
    check_classification_targets(y)
    return y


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
