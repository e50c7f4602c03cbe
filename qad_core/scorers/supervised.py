"""Scorers and baselines that also learn from labelled anomalies.

scikit-learn fits them, with both classes weighted equally. What it learned is then copied into
plain arrays, which a model file can hold.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, check_floats
from qad_core.base.stored import stored
from qad_core.encoders.scaling import Standardiser
from qad_core.numerics.distances import default_gamma, rbf_gram
from qad_core.scorers.baselines import RbfSvm, RowScorer
from qad_core.scorers.kernel import OneClassSvm
from qad_core.scorers.settings import ScoringSpec
from qad_core.scorers.trees import TreeSum, as_float32

Labels = NDArray[np.bool_]
"""True for an anomaly."""


@dataclass(frozen=True)
class Supervised:
    fit: Callable[[Floats, Labels, ScoringSpec, int], Any]
    """Takes the rows of both classes or, for a scorer, their Gram."""
    by_distance: bool = True
    """As for a `Baseline`: a labelled anomaly may set an indicator that no normal row does."""


@stored("two-class-svm")
@dataclass(frozen=True, eq=False)
class TwoClassSvm(OneClassSvm):
    """scikit-learn's `decision_function`. A normal row's weight is positive."""

    @property
    def unit(self) -> float:
        return 1.0


@stored("linear")
@dataclass(frozen=True, eq=False)
class LogOdds:
    weights: Floats
    offset: float

    def __post_init__(self) -> None:
        check_floats(self, weights=(len(self.weights),))

    def anomaly_scores(self, rows: Floats) -> Floats:
        return rows @ self.weights + self.offset


def fit_two_class_svm(
    gram: Floats, labels: Labels, settings: ScoringSpec, seed: int
) -> TwoClassSvm:
    from sklearn.svm import SVC

    # At the default tolerance, a Gram's rounding errors would move the scores by 0.001.
    svm = SVC(C=settings.svm_c, kernel="precomputed", class_weight="balanced", tol=1e-6)
    svm.fit(gram, labels)
    weights = np.zeros(len(gram))
    weights[svm.support_] = -svm.dual_coef_[0]
    return TwoClassSvm(weights, float(svm.intercept_[0]))


def fit_rbf_svm(rows: Floats, labels: Labels, settings: ScoringSpec, seed: int) -> RowScorer:
    gamma = default_gamma(rows[~labels])
    return RbfSvm(rows, gamma, fit_two_class_svm(rbf_gram(rows, rows, gamma), labels, settings, 0))


def fit_logistic(rows: Floats, labels: Labels, settings: ScoringSpec, seed: int) -> LogOdds:
    from sklearn.linear_model import LogisticRegression

    # On the normal rows' scale an anomaly can be millions out, and the solver would stall.
    scaler = Standardiser.fit(rows)
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    weights = model.fit(scaler.transform(rows), labels).coef_[0] / scaler.scale
    return LogOdds(weights, float(model.intercept_[0] - scaler.mean @ weights))


def fit_extra_trees(rows: Floats, labels: Labels, settings: ScoringSpec, seed: int) -> TreeSum:
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(class_weight="balanced", random_state=seed)
    trees = [each.tree_ for each in forest.fit(as_float32(rows), labels).estimators_]
    return TreeSum.of(trees, [tree.value[:, 0, 1] / len(trees) for tree in trees])


def fit_boosting(rows: Floats, labels: Labels, settings: ScoringSpec, seed: int) -> TreeSum:
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.utils.class_weight import compute_sample_weight

    # With all columns at each split, a few anomalies are fitted by the first that parts them.
    model = GradientBoostingClassifier(max_features="sqrt", init="zero", random_state=seed)
    model.fit(as_float32(rows), labels, compute_sample_weight("balanced", labels))
    trees = [each.tree_ for each in model.estimators_[:, 0]]
    return TreeSum.of(trees, [model.learning_rate * tree.value[:, 0, 0] for tree in trees])


SUPERVISED_SCORERS = {"svm": Supervised(fit_two_class_svm)}
SUPERVISED_BASELINES = {
    "logistic": Supervised(fit_logistic),
    "rbf_svm": Supervised(fit_rbf_svm),
    "extra_trees": Supervised(fit_extra_trees),
    "gradient_boosting": Supervised(fit_boosting),
}
