"""The detector as a scikit-learn estimator."""

import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.trees import validated
from qad_core.data.reading import ContextOptions
from qad_core.detector import conformal
from qad_core.detector.choice import MethodChoice
from qad_core.detector.detection import Detection
from qad_core.detector.in_context import ContextModel, fit_detector, load_detector
from qad_core.detector.incidents import within_budget
from qad_core.detector.model import DetectorModel
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.rows import are_records, as_rows
from qad_core.quantum.maps import MAPS, FeatureMap
from qad_core.quantum.own_circuits import OwnCircuit


class QuantumDetector(OutlierMixin, BaseEstimator):
    """Finds rows that are unlike the training rows, with a quantum fidelity kernel.

    It takes arrays, data frames and lists of dicts, with numbers, categories, dates and empty
    cells. Columns that have names are matched by name. `anomaly_scores` is higher for a more
    anomalous row; `score_samples`, `decision_function` and `predict` keep scikit-learn's signs.

    Parameters
    ----------
    false_alarm_rate : float
        Rows with a p-value of at most this are flagged.
    false_discovery_rate : float or None
        If set, `detect` flags by Benjamini–Hochberg instead. A flag then depends on the whole
        batch, so `predict`, which judges each row by itself, keeps to the false-alarm rate.
    known_normal : bool
        False if the training rows are only mostly normal.
    feature_map, reps, entanglement
        The circuit, as for `gram`. Your own gets as many latent values as it reads.
    max_qubits : int
        Each encoded column that varies gets a qubit up to this width; beyond it, PCA reduces them.
    n_landmarks : int or None
        Compare a row with a sample of this many training rows. By default a search finds its
        neighbours among all of them.
    by : str or None
        A column of entities, such as customers. A row is judged against its entity's history.
    time : str or None
        The column that orders the rows. Without `by`, steady readings also get `window="auto"`.
    window : int, str or None
        Judge a row with the rows before it: so many, "auto", or a time such as "15min".
    adapt : bool
        Scored rows join the reference, so each call goes on from the last, and `save` keeps that.
        The same rows twice in a row get the same answer.
    random_state : int, RandomState or None
        Draws the landmarks and the calibration rows.

    Attributes
    ----------
    model_ : DetectorModel
        All that was learned, which is what `save` writes.
    columns_ : ColumnEncoder
    left_out_ : dict
        The columns that are not used, such as identifiers, with the reason.
    n_qubits_ : int
    offset_ : float
        `score_samples` below this is flagged at the false-alarm rate.
    """

    n_features_in_: int
    model_: DetectorModel
    _before: ContextModel | None

    def __init__(
        self,
        *,
        false_alarm_rate: float = 0.01,
        false_discovery_rate: float | None = None,
        known_normal: bool = True,
        feature_map: FeatureMap = "dense",
        reps: int | None = None,
        entanglement: str | None = "linear",
        max_qubits: int = 128,
        n_landmarks: int | None = None,
        by: str | None = None,
        time: str | None = None,
        window: int | str | None = None,
        adapt: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.false_discovery_rate = false_discovery_rate
        self.known_normal = known_normal
        self.feature_map = feature_map
        self.reps = reps
        self.entanglement = entanglement
        self.max_qubits = max_qubits
        self.n_landmarks = n_landmarks
        self.by = by
        self.time = time
        self.window = window
        self.adapt = adapt
        self.random_state = random_state

    def fit(
        self, X: Any, y: object = None, *, anomalies: Any = None, confirmed: Any = None
    ) -> Self:
        """Learn from normal rows, and calibrate on held-out ones. `y` is not used.

        `anomalies` holds known ones. Their like scores higher, and other kinds are still found.
        `confirmed` holds rows that alerted and turned out normal. Their like stops alerting.
        """
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31 - 1)
        given = self.get_params() | {"random_state": seed}
        options = validated(
            ContextOptions, {key: given.pop(key) for key in ContextOptions.model_fields}
        )
        settings = DetectorSettings.of(**given)
        choice = MethodChoice.of(settings)
        if anomalies is not None:
            choice = choice.knowing(as_rows(_checked(anomalies)), options)
        return self._adopt(fit_detector(_checked(X), settings, choice, options, confirmed))

    def anomaly_scores(self, X: Any) -> Floats:
        """Return one score per row; higher is more anomalous, and a typical row gets about 0."""
        if self.adapt:
            return self.detect(X).scores
        return self._model.anomaly_scores(self._matched(X))

    def p_values(self, X: Any) -> Floats:
        """Return the share of held-out normal rows that score at least as high as each row."""
        return conformal.p_values(self._model.calibration, self.anomaly_scores(X))

    def detect(
        self,
        X: Any,
        *,
        false_alarm_rate: float | None = None,
        false_discovery_rate: float | None = None,
        budget: int | None = None,
    ) -> Detection:
        """Return scores, p-values, flags and their reasons, at the detector's rate or this.

        `budget` keeps the flags of only so many incidents a day.
        """
        model, rows = self._model, self._matched(X)
        rates = {"false_alarm_rate": false_alarm_rate, "false_discovery_rate": false_discovery_rate}
        if not (isinstance(model, ContextModel) and model.context.options.adapt):
            return within_budget(model.detect(rows, **rates), budget)
        # So that `predict` after `anomaly_scores` does not hold the rows against themselves.
        before = self._before if self._before and model.has_just_scored(rows) else model
        found, after, *_ = before.advance(rows, **rates)
        found = within_budget(found, budget)
        self.model_, self._before = after, before
        return found

    def score_samples(self, X: Any) -> Floats:
        """Return the negated anomaly scores: lower is more anomalous."""
        return -self.anomaly_scores(X)

    def decision_function(self, X: Any) -> Floats:
        """Return `score_samples` less `offset_`, which is negative for a flagged row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return −1 for a row that is flagged at the false-alarm rate, and 1 for the others."""
        flagged, m = self.decision_function(X) < 0, len(self._model.calibration)
        if (rate := self._model.settings.false_alarm_rate) < 1 / (m + 1):
            warnings.warn(
                f"{m} calibration rows are too few for a false-alarm rate of {rate:g}. `predict` "
                f"flags the rows that outscore them all, at a rate of about {1 / (m + 1):.2g}.",
                stacklevel=2,
            )
        return np.where(flagged, -1, 1)

    def save(self, path: Path | str) -> None:
        """Write the model file, which `load`, `qad score` and `qad serve` read."""
        self._model.save(path)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a model of any method, which `model_.name` names. `fit` would fit the detector."""
        model = load_detector(path)
        parameters = dict(model.settings)
        if isinstance(model, ContextModel):
            parameters |= dict(model.context.options)
        if model.circuit and parameters["feature_map"] not in MAPS:
            own = OwnCircuit(parameters["feature_map"], model.circuit)
            parameters |= {"feature_map": own, "reps": None}
        return cls(**parameters)._adopt(model)

    def _adopt(self, model: DetectorModel) -> Self:
        self.model_, self.columns_, self.n_qubits_ = model, model.columns, model.n_qubits
        self._before = None
        self.left_out_ = model.columns.left_out
        rate = model.settings.false_alarm_rate
        self.offset_ = -conformal.score_threshold(model.calibration, rate)
        model.columns.describe_inputs(self)
        return self

    @property
    def _model(self) -> DetectorModel:
        if "model_" not in vars(self):
            raise NotFittedError("This QuantumDetector is not fitted yet. Call `fit` first.")
        return self.model_

    def _matched(self, X: Any) -> Any:
        rows = _checked(X)
        if isinstance(rows, np.ndarray) and rows.shape[1] != self.n_features_in_:
            raise QadError(
                f"X has {rows.shape[1]} features, but QuantumDetector is expecting "
                f"{self.n_features_in_} features as input."
            )
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def _checked(rows: Any) -> Any:
    """Refuse what scikit-learn refuses: complex, empty or not two-dimensional arrays."""
    if isinstance(rows, pd.DataFrame) or are_records(rows):
        return rows
    try:
        plain = as_rows(rows) if isinstance(rows, list) or issparse(rows) else rows
        return check_array(plain, dtype=None, ensure_all_finite=False)
    except ValueError as error:
        raise QadError(str(error)) from error
