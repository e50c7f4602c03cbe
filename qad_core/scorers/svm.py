"""The one-class SVM's dual problem (Schölkopf et al. 2001), scaled as in libsvm.

    minimise ½ αᵀKα  subject to  0 ≤ α ≤ 1 and Σα = νN

It is solved here because importing scikit-learn takes longer than a whole small run, and because
libsvm's fixed tolerance is too coarse for a wide kernel, whose entries are all close to 1.
"""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.numerics.compiling import njit

_TOLERANCE = 1e-5  # as a share of the rows' spread in feature space
_MAX_STEPS = 10_000_000


def solve_one_class(gram: Floats, nu: float) -> tuple[Floats, float]:
    """Return the weights α, and the offset ρ that Kα equals on the boundary."""
    diagonal, total = gram.diagonal().copy(), nu * len(gram)
    weights = np.clip(total - np.arange(len(gram)), 0.0, 1.0)
    gradient = gram @ weights
    rounding = 1e-13 * total * diagonal.max()
    tolerance = max(_TOLERANCE * (diagonal.mean() - gram.mean()), rounding)
    if not _descend(np.ascontiguousarray(gram), diagonal, weights, gradient, tolerance, _MAX_STEPS):
        raise QadError(f"The one-class SVM did not converge in {_MAX_STEPS:,} steps.")
    weights = weights.round(12)  # A weight that is at a bound, but for rounding, is not free.
    free = (weights > 0) & (weights < 1)
    if free.any():
        return weights, float(gradient[free].mean())
    outside, inside = gradient[weights == 1], gradient[weights == 0]
    return weights, float(outside.max() + inside.min(initial=gradient.max())) / 2


@njit(nogil=True)
def _descend(
    gram: Floats, diagonal: Floats, weights: Floats, gradient: Floats, tolerance: float, steps: int
) -> bool:
    """Move weight between two rows at a time, chosen as by Fan, Chen and Lin (JMLR 6, 2005)."""
    n_rows = len(weights)
    for _ in range(steps):
        rise, lowest = 0, np.inf
        for row in range(n_rows):
            if weights[row] < 1 and gradient[row] < lowest:
                rise, lowest = row, gradient[row]
        fall, best_gain, step, violation = 0, 0.0, 0.0, 0.0
        for row in range(n_rows):
            slope = gradient[row] - lowest
            if weights[row] > 0 and slope > 0:
                violation = max(violation, slope)
                curvature = max(diagonal[rise] + diagonal[row] - 2 * gram[rise, row], 1e-15)
                if slope * slope / curvature > best_gain:
                    fall, best_gain, step = row, slope * slope / curvature, slope / curvature
        if violation <= tolerance:
            return True
        step = min(step, 1 - weights[rise], weights[fall])
        weights[rise] += step
        weights[fall] -= step
        for row in range(n_rows):
            gradient[row] += step * (gram[rise, row] - gram[fall, row])
    return False
