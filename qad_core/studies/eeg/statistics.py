"""ROC-AUC over folds, with intervals that count subjects or videos and not rows.

Rows of one recording are far from independent. So an interval is the jackknife's over groups:
each is left out of the test rows in turn, and the spread of the results gives a t interval.

Where folds take turns, a chance likeness between two groups counts once when the first trains and
the second tests, and again the other way round. That can double the variance, unseen by the
jackknife, so it is doubled here. benchmarks/eeg_chance.py measures both on random labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from qad_core.base.arrays import Floats, Integers
from qad_core.evaluation.metrics import curve


class FoldScores(NamedTuple):
    """What one model made of its test rows."""

    labels: Integers
    scores: Floats
    groups: Integers

    def averaged(self, units: Integers) -> "FoldScores":
        """Return one row for each unit, such as a recording, with its mean score."""
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        # Centred, so that rounding cannot tell equal scores apart.
        means = np.bincount(unit, self.scores - self.scores[0]) / np.bincount(unit)
        return FoldScores(self.labels[first], means, self.groups[first])


@dataclass(frozen=True, eq=False)
class MetricEstimate:
    value: float
    left_out: Floats  # the value without each group
    crossed: bool  # whether the test rows of one model train another
    n_units: int  # the groups; or pairs of them, if no group holds both classes

    def __sub__(self, other: "MetricEstimate") -> "MetricEstimate":
        return replace(
            self, value=self.value - other.value, left_out=self.left_out - other.left_out
        )

    def interval(self, least: float = 0.0) -> tuple[float, float]:
        """Return the 95% interval, within [`least`, 1]: all of that if the groups are too few."""
        n = len(self.left_out)
        half = stdtrit(self.n_units - 1, 0.975) * np.sqrt(
            (1 + self.crossed) * (n - 1) * self.left_out.var()
        )
        if not np.isfinite(half):
            return least, 1.0
        return max(self.value - float(half), least), min(self.value + float(half), 1.0)


def roc_auc(models: Sequence[FoldScores], n_groups: int) -> MetricEstimate:
    """Rank a row only against others of its own model, since each model has its own offset."""
    right, pairs = np.zeros((2, n_groups + 1))
    for labels, scores, groups in models:
        whole = _ranked_pairs(labels, scores)
        counts = np.tile(whole, (n_groups + 1, 1))
        for group in np.unique(groups):
            counts[group] = _ranked_pairs(labels[groups != group], scores[groups != group])
        right, pairs = right + counts[:, 0], pairs + counts[:, 1]
    values = np.divide(right, pairs, out=np.full(len(pairs), np.nan), where=pairs > 0)
    seen = np.unique(np.concatenate([2 * m.groups.astype(np.int64) + m.labels for m in models]))
    n_units = n_groups if len(seen) > n_groups else n_groups // 2
    return MetricEstimate(float(values[-1]), values[:-1], len(models) > 1, n_units)


def _ranked_pairs(labels: Integers, scores: Floats) -> tuple[float, float]:
    """Return how many pairs of a 1 and a 0 are in the right order, and how many there are."""
    pairs = float(labels.sum() * (len(labels) - labels.sum()))
    return pairs and pairs * curve(labels, scores).roc_auc(), pairs
