"""What the variational classifiers share as scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.encoders.rows import are_records


class TableClassifier(ClassifierMixin, BaseEstimator):
    """Takes arrays, frames and lists of dicts. A subclass gives `fit` and `predict_log_proba`."""

    class_weight: Mapping[Any, float] | str | None
    classes_: NDArray[Any]

    def predict_log_proba(self, X: Any) -> Floats:
        raise NotImplementedError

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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _training_rows(self, X: Any, y: Any) -> tuple[Any, NDArray[Any], Integers, Floats]:
        """Return the checked rows, the classes, each row's place among them, and their weights."""
        X, y = self._rows(X, reset=True), checked_labels(X, y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise QadError(f"A classifier needs two classes or more, got one class: {y[0]!r}.")
        class_weights = compute_class_weight(self.class_weight, classes=classes, y=y)
        if not (np.isfinite(class_weights).all() and 0 <= class_weights.min() < sum(class_weights)):
            raise QadError(f"Class weights must be finite and positive, got {self.class_weight}.")
        return X, classes, labels, class_weights

    def _rows(self, X: Any, reset: bool = False) -> Any:
        """Frames and dicts are matched by name, by the column encoder; arrays are checked here."""
        if isinstance(X, pd.DataFrame) or are_records(X):
            return X
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite="allow-nan")


def checked_labels(X: Any, y: Any) -> NDArray[Any]:
    if y is None:
        raise QadError("A classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if pd.isna(y).any():
        raise QadError(f"Input y contains NaN: row {pd.isna(y).argmax()} has no label.")
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    check_consistent_length(X, y)
    check_classification_targets(y)
    return y
