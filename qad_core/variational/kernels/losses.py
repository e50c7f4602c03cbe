"""How well a Gram matrix tells two classes apart, with the slopes that training follows."""

import numpy as np

from qad_core.base.arrays import Floats


def alignment(gram: Floats, labels: Floats) -> tuple[float, Floats]:
    """Return the centred alignment (Cortes, Mohri & Rostamizadeh 2012) and its slopes by the Gram.

    >>> y = np.array([1, 1, 1, -1])
    >>> round(alignment(np.outer(y, y), y)[0], 6), round(alignment(np.eye(4), y)[0], 6)
    (1.0, 0.57735)
    """
    means = gram.mean(axis=1)
    centred = gram - means
    centred -= (means - means.mean())[:, None]
    unit = labels - labels.mean()
    unit = unit / np.linalg.norm(unit)
    target = np.outer(unit, unit)
    norm = max(float(np.linalg.norm(centred)), 1e-9)  # A constant kernel aligns with nothing.
    value = float(np.vdot(target, gram)) / norm
    centred *= value / norm
    target -= centred
    target /= norm
    return value, target
