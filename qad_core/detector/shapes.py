"""The check that lets compiled code trust the arrays of a record, which may come from a file."""

import numpy as np


def check_floats(record: object, **shapes: tuple[int, ...]) -> None:
    """Raise `ValueError` unless each named field holds finite float64 numbers of its shape."""
    for name, shape in shapes.items():
        value = np.asarray(getattr(record, name))
        if value.dtype != np.float64 or value.shape != shape or not np.isfinite(value).all():
            raise ValueError(f"{name} is not a finite array of shape {shape}")
