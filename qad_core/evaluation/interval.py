"""The 95% interval of a paired difference in test ROC-AUC, over seeds that share rows.

The mean of S differences with mean covariance c has variance E[s²]/S + c, where s² is their
sample variance. More seeds shrink the first term only; c is what the finite pool of rows leaves
open. It is estimated from the rows that recur, with DeLong's influence of each row on a seed's
ROC-AUC, so no resampling is needed and the cost is linear in seeds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.evaluation.metrics import placements
from qad_core.evaluation.trials import ScoredRows, Trial

# Without it, benchmarks/verdicts.py finds false winners in about 5% of trials, as often just over
# as just under. The promise is at most 5%.
SAFETY = 1.1
# With fewer distinct rows of a class, nothing shows how much others of that class would differ.
FEWEST_PER_CLASS = 5
LEVEL = 0.95


@dataclass(frozen=True)
class Difference:
    first_roc_auc: float
    second_roc_auc: float
    half_width: float | None  # None for one seed, or too few rows of a class
    anomalies: int = 0  # distinct ones, among the test rows of all seeds
    normal: int = 0  # likewise
    seed_variance: float = 0.0  # of one seed's difference, as far as seeds are independent
    floor: float = 0.0  # the half-width that no number of seeds gets below
    highest_floor: float = 0.0  # the same, if each row pulls the same way in every seed
    level: float = LEVEL
    in_blocks: bool = False  # whether `anomalies` and `normal` count blocks of rows

    @property
    def mean(self) -> float:
        return self.first_roc_auc - self.second_roc_auc

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.half_width is None:
            return None
        return max(self.mean - self.half_width, -1.0), min(self.mean + self.half_width, 1.0)

    def seeds_for(self, half_width: float) -> float:
        """Return how many seeds would narrow the interval to this, which may be infinitely many."""
        room = half_width**2 - max(self.floor, self.highest_floor) ** 2
        return self.seed_variance * (SAFETY * 1.96) ** 2 / room if room > 0 else inf


def row_influence(rows: ScoredRows, method: str) -> tuple[float, Floats]:
    """Return the ROC-AUC and each row's pull on it; the pulls' squares sum to DeLong's variance."""
    placed, anomalous = placements(rows.labels, rows.scores[method]), rows.labels == 1
    roc_auc = float(placed[anomalous].mean())
    class_size = np.where(anomalous, anomalous.sum(), (~anomalous).sum())
    return roc_auc, (placed - roc_auc) / np.sqrt(class_size * np.maximum(class_size - 1, 1))


def paired_difference(
    trials: Sequence[Trial], first: Sequence[str], second: Sequence[str], level: float = LEVEL
) -> Difference:
    """Compare the methods that `first` and `second` name for each seed."""
    from scipy.special import stdtrit

    n_seeds = len(trials)
    roc_aucs, units = np.empty((2, n_seeds)), []
    for seed, (trial, a, b) in enumerate(zip(trials, first, second, strict=True)):
        roc_aucs[0, seed], pull_a = row_influence(trial.test, a)
        roc_aucs[1, seed], pull_b = row_influence(trial.test, b)
        units.append(_by_block(trial.test, pull_a - pull_b))
    means = roc_aucs.mean(axis=1).tolist()
    indexes, classes, pulls = zip(*units, strict=True)
    labels, index = np.concatenate(classes), np.concatenate(indexes)
    _, first_seen, row = np.unique(index, return_index=True, return_inverse=True)
    normal, anomalies = np.bincount(labels[first_seen], minlength=2).tolist()
    in_blocks = trials[0].test.blocks is not None
    found = Difference(
        means[0], means[1], None, anomalies, normal, level=level, in_blocks=in_blocks
    )
    if n_seeds == 1 or min(normal, anomalies) < FEWEST_PER_CLASS:
        return found

    # A seed's only row of a class has no others to stand out from, so it is held against all seeds.
    for own_labels, own, gap in zip(classes, pulls, roc_aucs[0] - roc_aucs[1], strict=True):
        alone = np.bincount(own_labels)[own_labels] == 1
        own[alone] = gap - found.mean
    pull = np.concatenate(pulls)
    per_row = np.bincount(row, pull) ** 2
    within_seed = pull @ pull / n_seeds
    shared_tests = max((per_row.sum() - pull @ pull) / (n_seeds * (n_seeds - 1)), 0.0)

    # What the test rows do not explain of the spread over seeds comes from the training rows,
    # and seeds that share a fraction of those rows share that fraction of it.
    spread = float(np.var(roc_aucs[0] - roc_aucs[1], ddof=1))
    from_tests = max(float(within_seed - shared_tests), 0.0)
    # A few labelled anomalies can cause most of that spread, so the larger fraction counts.
    labelled = [t.labelled_index for t in trials if t.labelled_index is not None]
    overlap = max(_overlap([t.train_index for t in trials]), _overlap(labelled) if labelled else 0)
    shared_training = max(spread - from_tests, 0.0) * overlap / (1 - overlap)

    # A few seeds can agree by luck, but they cannot vary less than their test rows imply.
    from_seeds = max(spread, from_tests) / n_seeds
    variance = from_seeds + shared_training + shared_tests
    if variance == 0:
        return replace(found, half_width=0.0)

    # Satterthwaite's degrees of freedom; the rows count as few when a few of them dominate.
    rows_freedom = per_row.sum() ** 2 / (per_row @ per_row) if per_row.any() else 1.0
    freedom = variance**2 / (
        (from_seeds + shared_training) ** 2 / (n_seeds - 1) + shared_tests**2 / rows_freedom
    )
    half_width = float(SAFETY * stdtrit(freedom, (1 + level) / 2) * np.sqrt(variance))
    # On a small pool `shared_tests` is often far too low by luck, so advice takes the worst case.
    recurring = _overlap([own[kind == 1] for own, kind in zip(indexes, classes, strict=True)])
    lasting = shared_training + np.array([shared_tests, max(spread, within_seed) * recurring])
    floors = (SAFETY * stdtrit(rows_freedom, (1 + level) / 2) * np.sqrt(lasting)).tolist()
    return replace(
        found,
        half_width=half_width,
        seed_variance=from_seeds * n_seeds,
        floor=floors[0],
        highest_floor=floors[1],
    )


def roc_auc_interval(
    trials: Sequence[Trial], method: str, level: float = LEVEL
) -> tuple[float, tuple[float, float] | None]:
    """Return one method's mean test ROC-AUC and its interval: the gap to guessing, plus a half."""
    guessing = [
        replace(t, test=replace(t.test, scores={**t.test.scores, "": np.zeros(len(t.test.index))}))
        for t in trials
    ]
    gap = paired_difference(guessing, [method] * len(trials), [""] * len(trials), level)
    if gap.half_width is None:
        return gap.first_roc_auc, None
    mean, most = gap.first_roc_auc, provable_roc_auc(min(gap.anomalies, gap.normal), level)
    return mean, (float(np.clip(mean - gap.half_width, 0, most)), min(mean + gap.half_width, 1.0))


def provable_roc_auc(n_rows: int, level: float = LEVEL) -> float:
    """Return the highest ROC-AUC that this many rows of a class can vouch for.

    Even if all are ranked rightly, a share may go unseen (the exact binomial bound), and those
    could be ranked by chance.
    """
    return 0.5 + 0.5 * ((1 - level) / 2) ** (1 / max(n_rows, 1))


def _by_block(rows: ScoredRows, pulls: Floats) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Return the identity, label and pull of each row or, if rows come in blocks, of each block."""
    if rows.blocks is None:
        return rows.index, rows.labels, pulls
    blocks, first, which = np.unique(rows.blocks, return_index=True, return_inverse=True)
    labels = rows.labels[first]
    count = np.bincount(labels)[labels]
    return blocks, labels, np.bincount(which, pulls) * np.sqrt(count / np.maximum(count - 1, 1))


def _overlap(seeds: Sequence[np.ndarray]) -> float:
    """Return the mean fraction of their rows that two seeds share, kept below 1."""
    _, uses = np.unique(np.concatenate(seeds), return_counts=True)
    return float(uses @ (uses - 1) / (uses.sum() * (len(seeds) - 1) + 1))
