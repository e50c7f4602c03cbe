"""The Bayesian learner as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.special import log_expit
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.fields import Section, among
from qad_core.base.trees import validated
from qad_core.variational.estimator import TableClassifier
from qad_core.variational.learner.ansatz import Ansatz, Mask
from qad_core.variational.learner.density import PRIORS, DensityModel
from qad_core.variational.learner.features import QubitFeatures
from qad_core.variational.learner.model import FittedWeights, WeightedRows, check_seconds
from qad_core.variational.learner.pruning import prune
from qad_core.variational.learner.pure import PureModel
from qad_core.variational.settings import MAX_LAYERS, MAX_QUBITS, Scaling


class _LearnerSettings(Section):
    qubits: int = Field(ge=1, le=MAX_QUBITS)
    layers: int = Field(ge=1, le=MAX_LAYERS)
    prior: Annotated[str, among("prior", PRIORS)] | None
    entanglement: str
    scaling: Scaling
    steps: int = Field(ge=1)
    retrain_steps: int = Field(ge=1)
    learning_rate: float = Field(gt=0, le=100)


class BayesianLearner(TableClassifier):
    """A two-class circuit whose entanglers can be masked or pruned.

    With a `prior`, "zero" or "mixed", it evolves density matrices from that state, with a filter
    and damping after each layer. docs/compression.md describes the settings.

    After `fit`: `classes_`, `terms_` (every entangler), `mask_` (which of them are kept),
    `circuit_` (the trained gates), `parameters_` and `loss_` (on the training rows).
    """

    def __init__(
        self,
        qubits: int = 2,
        layers: int = 4,
        *,
        prior: str | None = None,
        entanglement: str = "linear",
        mask: Sequence[bool] | None = None,
        scaling: str = "standard",
        steps: int = 600,
        retrain_steps: int = 300,
        learning_rate: float = 0.05,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.qubits = qubits
        self.layers = layers
        self.prior = prior
        self.entanglement = entanglement
        self.mask = mask
        self.scaling = scaling
        self.steps = steps
        self.retrain_steps = retrain_steps
        self.learning_rate = learning_rate
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Train with the terms that `mask` keeps, by default all."""
        self._fit(X, y, pruning=False)
        return self

    def prune(self, X: Any, y: ArrayLike) -> list[Self]:
        """Fit, prune greedily, and return fitted learners: the one at place k keeps k terms."""
        batch, settings = self._fit(X, y, pruning=True)
        whole, rate = FittedWeights(self.parameters_, self.mask_), settings.learning_rate
        fits = prune(self.model_, whole, batch, settings.retrain_steps, rate)
        learners = [copy(self)._adopt(fit, batch) for fit in fits]
        return [each.set_params(mask=each.mask_.tolist()) for each in reversed(learners)]

    def predict_log_proba(self, X: Any) -> Floats:
        encoded = self._encoded(X)
        return log_expit(np.outer(self.model_.logits(self.parameters_, encoded), [-1, 1]))

    def acceptance(self, X: Any) -> Floats:
        """Return each row's probability of passing every filter, which is 1 without a `prior`."""
        encoded = self._encoded(X)
        return self.model_.acceptance(self.parameters_, encoded)

    def features(self, X: Any) -> Floats:
        """Return the (n_rows, qubits) numbers in [0, 1] that `circuit_` takes."""
        check_is_fitted(self, "parameters_")
        return self._features.embed(self._features.columns.transform(self._rows(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _encoded(self, X: Any) -> Floats:
        features = self.features(X)
        return self.model_.encode(features)

    def _fit(self, X: Any, y: ArrayLike, pruning: bool) -> tuple[WeightedRows, _LearnerSettings]:
        settings = validated(
            _LearnerSettings, {key: getattr(self, key) for key in _LearnerSettings.model_fields}
        )
        ansatz = Ansatz(settings.qubits, settings.layers, settings.entanglement)
        mask = self._checked_mask(ansatz)
        X, classes, labels, class_weights = self._training_rows(X, y)
        if len(classes) != 2:
            raise QadError(f"Only binary classification is supported, got {len(classes)} classes.")
        model = DensityModel(ansatz, settings.prior) if settings.prior else PureModel(ansatz)
        steps = settings.steps + pruning * int(mask.sum()) * settings.retrain_steps
        check_seconds(steps * model.step_seconds(len(labels)))
        features = QubitFeatures.fit(X, settings.qubits, settings.scaling)
        rows = features.embed(features.columns.transform(X))
        batch = model.batch(rows, labels, class_weights[labels])
        start = model.start(check_random_state(self.random_state).randint(2**31), mask)
        fit = model.train(start, batch, settings.steps, settings.learning_rate)
        self.model_, self._features = model, features
        self.classes_, self.terms_ = classes, ansatz.terms
        features.columns.describe_inputs(self)
        self._adopt(fit, batch)
        return batch, settings

    def _checked_mask(self, ansatz: Ansatz) -> Mask:
        mask = ansatz.mask() if self.mask is None else np.asarray(self.mask)
        if mask.shape != (len(ansatz.terms),) or not np.isin(mask, (0, 1)).all():
            raise QadError(
                f"The mask needs a 0 or a 1 for each of {len(ansatz.terms)} terms: "
                f"{ansatz.layers} layers × {len(ansatz.pairs)} pairs × XX, YY, ZZ."
            )
        return mask.astype(bool)

    def _adopt(self, fit: FittedWeights, batch: WeightedRows) -> Self:
        self.parameters_, self.mask_ = fit
        self.circuit_ = self.model_.circuit(fit)
        _, self.loss_ = self.model_.score(fit.parameters, batch)
        return self
