"""How many shots a kernel needs (after Thanasilp et al. 2024, arXiv:2208.11060)."""

from math import ceil, inf

import numpy as np

from qad_core.noise.source import Floats

TOLERANCE = 0.1


def shots_for_value(value: float, tolerance: float = TOLERANCE) -> float:
    """Return the shots at which one value's standard error is `tolerance` times the value."""
    return _whole((1 - value) / (value * tolerance**2)) if value > 0 else inf


def shots_needed(
    gram: Floats, tolerance: float = TOLERANCE, noisy: Floats | None = None, n_qubits: int = 0
) -> float:
    """Return the shots at which shot noise is `tolerance` times the spread of an exact Gram.

    Given the same Gram as `n_qubits` noisy qubits measure it, the spread shrinks as its diagonal
    does. A kernel with no spread needs infinitely many.
    """
    pairs = ~np.tri(len(gram), dtype=bool)
    values = measured = gram[pairs]
    spread = float(values.var())
    if noisy is not None:
        mixed, measured = 0.5**n_qubits, noisy[pairs]
        spread *= (max(noisy.diagonal().mean() - mixed, 0.0) / (1 - mixed)) ** 2
    shot_variance = float(np.mean(measured * (1 - measured)))
    return _whole(shot_variance / (tolerance**2 * spread)) if spread > 1e-280 else inf


def _whole(shots: float) -> float:
    return max(ceil(shots * (1 - 1e-12)), 1)
