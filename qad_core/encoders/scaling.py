"""The one standardiser."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A spread this small beside a column's size is rounding error, not variation.
_ROUNDING = 64 * np.finfo(np.float64).eps
_FARTHEST = 1e100  # in standard deviations, so that squares stay finite


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Gives each column mean 0 and variance 1 on the rows it was fitted on.

    A column that was constant there is only centred, so a later change stays in its own units.
    """

    mean: NDArray[np.float64]
    scale: NDArray[np.float64]

    @classmethod
    def fit(cls, values: ArrayLike) -> "Standardiser":
        """Learn from (n, d) finite rows."""
        values = np.asarray(values, dtype=np.float64)
        size = np.abs(values).max(axis=0)
        size[size == 0] = 1.0
        # Within [-1, 1] squares cannot overflow, and a constant column's mean is exact.
        unit = values / size
        spread = unit.std(axis=0)
        return cls(unit.mean(axis=0) * size, np.where(spread > _ROUNDING, spread * size, 1.0))

    @classmethod
    def unchanged(cls, width: int) -> "Standardiser":
        return cls(np.zeros(width), np.ones(width))

    def transform(self, values: ArrayLike) -> NDArray[np.float64]:
        """Standardise (n, d) rows."""
        with np.errstate(over="ignore"):
            standard = (np.asarray(values, dtype=np.float64) - self.mean) / self.scale
        return standard.clip(-_FARTHEST, _FARTHEST, out=standard)


def changed(values: NDArray[np.float64], usual: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Tell a change from the rounding of a number that was written out and read again."""
    margin = 1e-14 * np.abs(usual)
    return (values > usual + margin) | (values < usual - margin)


def varying_columns(rows: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.flatnonzero(changed(rows, rows[0]).any(axis=0))
