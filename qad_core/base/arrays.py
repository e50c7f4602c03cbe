"""The array types of annotations, and a check for arrays that may come from a file."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def check_floats(record: object, **shapes: tuple[int, ...]) -> None:
    """Raise `ValueError` unless each named field holds finite float64 numbers of its shape.

    Compiled code checks no bounds, so a record that it reads must pass this.
    """
    for name, shape in shapes.items():
        value = np.asarray(getattr(record, name))
        if value.dtype != np.float64 or value.shape != shape or not np.isfinite(value).all():
            raise ValueError(f"{name} is not a finite array of shape {shape}")
