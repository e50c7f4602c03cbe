"""A quantum kernel as a scikit-learn transformer."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qad_core.base.errors import QadError
from qad_core.base.fields import AutoOrPositive, Section
from qad_core.base.trees import validated
from qad_core.encoders.angles import MinMaxAngles, TanhAngles, fit_angles
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Block, Rows
from qad_core.quantum.kernel import circuit_gram, is_projected
from qad_core.quantum.maps import FeatureMap, feature_circuit
from qad_core.quantum.planner import plan
from qad_core.quantum.projected import Gamma, bloch_vectors, projected_block, projected_gamma
from qad_core.variational.kernels.training import train_circuit, untrained
from qad_core.variational.settings import KernelTraining


class QuantumKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Maps rows of angles to their kernel values with the training rows.

    Put it before an estimator with `kernel="precomputed"`. The parameters are those of `gram`,
    and `bandwidth`. By default the rows are the angles. With a bandwidth they are centred and
    squeezed into angles as in a run, and `"auto"` chooses it from the training rows as a run does.

    `train` takes the values of the key `quantum.train`, such as True. It fits the circuit's weights
    and a scale per feature: to the two classes of `y` if there is one, and else to the rows alone.
    `random_state` draws its batches.

    Attributes
    ----------
    circuit_ : Circuit
        The feature map's circuit, fixed at `fit`. It holds what was trained.
    rows_ : ndarray of shape (n_train, n_features)
        The training rows; for the projected kernel their Bloch vectors, 3 columns per qubit.
    angles_ : TanhAngles or None
        The `bandwidth` and `max_angle` in use.
    gamma_ : float or None
        The projected kernel's γ.
    """

    def __init__(
        self,
        feature_map: FeatureMap = "dense",
        *,
        reps: int | None = None,
        entanglement: str | None = None,
        backend: str = "auto",
        precision: str = "float64",
        kernel: str = "fidelity",
        gamma: Gamma = "auto",
        bandwidth: float | Literal["auto"] | None = None,
        train: Any = False,
        random_state: int = 0,
    ) -> None:
        self.feature_map = feature_map
        self.reps = reps
        self.entanglement = entanglement
        self.backend = backend
        self.precision = precision
        self.kernel = kernel
        self.gamma = gamma
        self.bandwidth = bandwidth
        self.train = train
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Keep the training rows. A circuit or back end that cannot run is refused here."""
        rows = validate_data(self, X, dtype=np.float64, copy=True)
        given = feature_circuit(self.feature_map, rows.shape[1], self.reps, self.entanglement)
        settings = validated(_Trained, {"train": self.train}).train
        circuit = untrained(given) if settings.active else given
        self.mean_, self.angles_, gamma = rows.mean(axis=0), self._fit_angles(rows, circuit), None
        rows = angles = self._as_angles(rows)
        if is_projected(self.kernel, self.gamma):
            rows = bloch_vectors(circuit, angles, self.backend, self.precision)
            gamma = projected_gamma(rows, self.gamma, self.precision)
        else:
            plan(circuit, len(rows), 1, self.backend, self.precision, train_gram=False)
        if settings.active:
            rare = _rarer_class(y, len(rows))
            classes = angles[~rare], angles[rare]
            circuit = train_circuit(given, *classes, settings, self.random_state, gamma)
            if gamma is not None:
                rows = bloch_vectors(circuit, angles, self.backend, self.precision)
        self.gamma_ = gamma
        self.circuit_, self.rows_, self._n_features_out = circuit, rows, len(rows)
        return self

    def transform(self, X: ArrayLike) -> Block:
        """Return the (n_rows, n_train) kernel values."""
        check_is_fitted(self)
        rows = self._as_angles(validate_data(self, X, dtype=np.float64, reset=False))
        if self.gamma_ is not None:
            rows = bloch_vectors(self.circuit_, rows, self.backend, self.precision)
        return self._block(rows)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Block:
        """Return the training Gram, at half the cost of `fit` and `transform`."""
        return self.fit(X, y)._block(self.rows_)

    def _fit_angles(self, rows: Rows, circuit: Circuit) -> TanhAngles | MinMaxAngles | None:
        if self.bandwidth is None:
            return None
        try:
            bandwidth = TypeAdapter(AutoOrPositive).validate_python(self.bandwidth)
        except ValidationError:
            raise QadError(
                f"bandwidth must be None, auto or a positive number, got {self.bandwidth!r}."
            ) from None
        return fit_angles(rows, circuit, "tanh", bandwidth, "auto", self.kernel)

    def _as_angles(self, rows: Rows) -> Rows:
        return rows if self.angles_ is None else self.angles_.transform(rows - self.mean_)

    def _block(self, rows: Rows) -> Block:
        if self.gamma_ is not None:
            return projected_block(rows, self.rows_, self.gamma_)
        return circuit_gram(self.circuit_, rows, self.rows_, self.backend, self.precision)


class _Trained(Section):
    train: KernelTraining = KernelTraining()


def _rarer_class(y: Any, n_rows: int) -> NDArray[np.bool_]:
    """Mark no row if there are no labels, or only one class."""
    labels = np.zeros(n_rows) if y is None else np.asarray(y).ravel()
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(labels) != n_rows or len(counts) > 2:
        raise QadError(
            f"Training takes a label of one of two classes for each of the {n_rows:,} rows, and "
            f"got {len(labels):,} labels of {len(counts):,} classes."
        )
    return (classes == counts.argmin()) & (len(counts) == 2)
