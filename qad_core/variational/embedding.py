"""From a row's encoded columns to one angle per qubit, fitted on training rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.encoders.angles import TanhAngles
from qad_core.encoders.pca import principal_axes
from qad_core.encoders.scaling import Standardiser
from qad_core.variational.settings import Scaling

_FEWEST_QUBITS, _MOST_QUBITS = 4, 8  # unless the user chooses
_QUANTILES = 101
# The root mean square length of a row of angles. Near 1, the circuit is too smooth to learn much.
_SPREAD = 2.5
_FAR = 1e9  # standard deviations; beyond it, sums could overflow


@dataclass(frozen=True, eq=False)
class Embedding:
    """More columns than qubits are reduced by PCA; fewer are repeated along the wires."""

    kept: np.ndarray  # the columns that vary in training
    knots: tuple[np.ndarray, ...]  # per kept column, (2, n) values and their quantiles; or none
    standard: Standardiser
    axes: np.ndarray  # (n_kept, n_qubits)
    angles: TanhAngles | Standardiser

    @classmethod
    def fit(
        cls,
        values: NDArray[np.float64],
        qubits: int | None,
        scaling: Scaling,
        indicator: NDArray[np.bool_] | None = None,
    ) -> Self:
        """`indicator` marks 0/1 columns, which keep their scale so that rare ones stay small."""
        kept = np.flatnonzero((values != values[0]).any(axis=0))
        if not len(kept):
            raise QadError("There is nothing to learn from: all training rows are the same.")
        n_qubits = qubits or min(max(len(kept), _FEWEST_QUBITS), _MOST_QUBITS)
        knots = tuple(_knots(values[:, i]) for i in kept) if scaling == "quantile" else ()
        ranked = _ranked(values[:, kept], knots)
        standard = Standardiser.fit(ranked)
        if indicator is not None:
            standard.scale[indicator[kept]] = np.ptp(ranked[:, indicator[kept]], axis=0) / 2
        centred = standard.transform(ranked)
        axes = np.eye(len(kept)) if len(kept) <= n_qubits else principal_axes(centred)
        axes = axes[:, np.arange(n_qubits) % axes.shape[1]]
        wires = centred @ axes
        if scaling == "minmax":  # Unclipped, so a later row may lie outside [0, π].
            span = Standardiser(wires.min(axis=0), np.ptp(wires, axis=0) / np.pi)
            return cls(kept, knots, standard, axes, span)
        bandwidth = float(_SPREAD / np.sqrt(wires.var(axis=0).sum()))
        return cls(kept, knots, standard, axes, TanhAngles(bandwidth, np.pi / 2))

    @property
    def n_qubits(self) -> int:
        return self.axes.shape[1]

    def transform(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            centred = self.standard.transform(_ranked(values[:, self.kept], self.knots))
        return self.angles.transform(centred.clip(-_FAR, _FAR) @ self.axes)


def _knots(column: NDArray[np.float64]) -> NDArray[np.float64]:
    """A value that fills several quantiles gets their mean."""
    levels = np.linspace(0, 1, _QUANTILES)
    values, which = np.unique(np.quantile(column, levels, method="nearest"), return_inverse=True)
    return np.array([values, np.bincount(which, levels) / np.bincount(which)])


def _ranked(values: NDArray[np.float64], knots: tuple[np.ndarray, ...]) -> NDArray[np.float64]:
    if not knots:
        return values
    return np.column_stack([np.interp(x, *pair) for x, pair in zip(values.T, knots, strict=True)])
