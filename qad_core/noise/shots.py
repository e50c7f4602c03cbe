"""How many shots a kernel needs (after Thanasilp et al. 2024, arXiv:2208.11060)."""

from math import ceil

import numpy as np

from qad_core.base.arrays import Floats

TOLERANCE = 0.1
MOST = 10**18  # stands for any larger number


def shots_needed(
    gram: Floats, tolerance: float = TOLERANCE, noisy: Floats | None = None, n_qubits: int = 0
) -> int:
    """Return the shots at which shot noise is `tolerance` times the spread of an exact Gram.

    Given the same Gram as `n_qubits` noisy qubits measure it, the spread shrinks as its diagonal
    does. A kernel with no spread needs `MOST`.
    """
    mean, spread = concentration(gram)
    variance = spread
    if noisy is not None:
        mixed, (mean, variance) = 0.5**n_qubits, concentration(noisy)
        spread *= (max(noisy.diagonal().mean() - mixed, 0.0) / (1 - mixed)) ** 2
    return shots_for_moments(mean * (1 - mean) - variance, spread, tolerance)


def shots_for_moments(shot_variance: float, spread: float, tolerance: float = TOLERANCE) -> int:
    """The same, from the mean of k(1 − k) and the variance of k."""
    return _whole(shot_variance / (tolerance**2 * spread)) if spread > 1e-280 else MOST


def _whole(shots: float) -> int:
    return max(ceil(min(shots * (1 - 1e-12), MOST)), 1)


def concentration(gram: Floats) -> tuple[float, float]:
    """Return the mean and variance of a training Gram's off-diagonal entries."""
    n = len(gram)
    # Dropping the first entry lines the diagonal up as the last column.
    off_diagonal = gram.ravel()[1:].reshape(n - 1, n + 1)[:, :-1]
    return float(off_diagonal.mean(dtype=np.float64)), float(off_diagonal.var(dtype=np.float64))
