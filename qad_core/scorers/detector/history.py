"""The term for a number outside its entity's own range. Only rows with a context have one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.context.histories import BEYOND
from qad_core.encoders.columns import ColumnEncoder

_LEAST_SLOPE = 5.0


@dataclass(frozen=True)
class HistoryTerm:
    """One such column among many is faint to the kernel, though `by` asks for just that.

    A row as far beyond its history as 1% of training rows are scores at their 90th percentile,
    and one standard deviation further, well above their 99th.
    """

    columns: tuple[int, ...]
    """Among the encoded ones."""
    knee: float
    level: float
    slope: float

    @classmethod
    def fit(cls, encoded: Floats, columns: ColumnEncoder, scores: Floats) -> Self | None:
        """`scores` are the other terms', of some of these training rows."""
        own = [name.rstrip("'").endswith(f" ({BEYOND})") for name in columns.names]
        if not len(places := columns.starts[own]):
            return None
        knee = max(np.quantile(np.abs(encoded[:, places]).max(axis=1), 0.99), 1.0)
        level, high = np.quantile(scores, [0.9, 0.99])
        return cls(tuple(places.tolist()), knee, level, max(2.5 * (high - level), _LEAST_SLOPE))

    def raised(self, encoded: Floats, scores: Floats, blame: Floats) -> Floats:
        """Return the higher of each score and this term, and add to `blame` where that leads."""
        sizes = np.abs(encoded[:, self.columns])
        lifts = self.level + self.slope * (sizes.max(axis=1) - self.knee)
        leads = np.flatnonzero(lifts > np.maximum(scores, self.level))
        blame[leads] *= (scores[leads] / lifts[leads]).clip(0, 1)[:, None] ** 2
        blame[leads, np.array(self.columns)[sizes[leads].argmax(axis=1)]] += np.abs(lifts[leads])
        return np.maximum(scores, lifts)
