"""Principal components of the standardised training rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.errors import QadError
from qad_core.base.stored import stored
from qad_core.encoders.encoder import Encoder, Matrix, check_width
from qad_core.encoders.scaling import Standardiser

# A direction this much weaker than the first is the rounding of a column that others determine
# (files keep six or seven digits). Standardising it would blow that noise up to a whole qubit.
_RANK_TOLERANCE = 1e-6


@stored("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """A linear reduction onto the columns of the (d, width) `axes`."""

    axes: Matrix

    def __call__(self, standard: Matrix) -> Matrix:
        return standard @ self.axes


def fit_pca(train_values: ArrayLike, width: int, seed: int) -> Encoder:
    """Fit an encoder onto the `width` leading components. It is exact, so `seed` is unused."""
    check_width(width)
    return Encoder.fit(train_values, lambda standard: _leading_axes(standard, width))


def count_directions(train_values: ArrayLike) -> int:
    """Return the most qubits that PCA can fill from these rows."""
    return principal_axes(Standardiser.fit(train_values).transform(train_values)).shape[1]


def principal_axes(standard: Matrix) -> Matrix:
    """Return the (d, rank) directions in which centred rows vary, the strongest first."""
    # R has the singular values and axes of the rows, and spares an (n, d) left factor.
    _, strengths, axes = np.linalg.svd(np.linalg.qr(standard, mode="r"), full_matrices=False)
    axes = axes[strengths > _RANK_TOLERANCE * max(strengths[0], 1.0)]
    # An axis's sign is arbitrary but changes a quantum kernel: make its largest loading positive.
    return axes.T * np.sign(axes[np.arange(len(axes)), np.abs(axes).round(9).argmax(axis=1)])


def _leading_axes(standard: Matrix, width: int) -> Projection:
    axes = principal_axes(standard)
    if width > axes.shape[1]:
        raise _too_wide(width, axes.shape[1], *standard.shape)
    return Projection(axes[:, :width])


def _too_wide(width: int, rank: int, n_rows: int, n_columns: int) -> QadError:
    if rank == 0:
        return QadError(f"PCA has nothing to fit: all {n_rows:,} training rows are the same.")
    if rank == n_columns:
        cause, remedy = f"the data has {n_columns} columns", ""
    else:
        cause = f"the {n_rows:,} training rows of {n_columns} columns vary in {rank} directions"
        remedy = ", or try a larger data.n_train" if width <= n_columns else ""
    return QadError(
        f"PCA can give at most {rank} qubits here, not {width}: {cause}. "
        f"Set quantum.qubits to {rank} or fewer{remedy}."
    )
