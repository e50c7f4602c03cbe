"""The verdict on detectors that are fitted already, from one set of labelled rows.

The rows are cut into folds. An anomaly and a normal row are ranked by the classical method that
does best outside both their folds, so every pair counts and none takes part in its own choice.
The interval is DeLong's: it counts the rows, and takes the training rows as given. A choice among
methods that the rows cannot tell apart adds noise of its own, so the interval's level is shared
among them (Bonferroni).
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.evaluation.interval import SAFETY, Difference
from qad_core.evaluation.metrics import placements
from qad_core.evaluation.verdict import Side, Verdict, word_verdict

_FOLDS = 10


def decide_fitted(
    labels: np.ndarray,
    scores: Mapping[str, Floats],
    quantum: str,
    classical: Sequence[str],
    unentangled: str | None = None,
    blocks: np.ndarray | None = None,
) -> Verdict:
    """Compare one quantum method with the best classical one, on distinct rows in random order.

    Rows with one number in `blocks`, which are of one class, count as one in the interval.
    """
    difference = partial(_paired, blocks=np.arange(len(labels)) if blocks is None else blocks)
    anomalous = labels == 1
    own = placements(labels, scores[quantum])
    rival, chosen = _best_placements(anomalous, [scores[name] for name in classical])
    rivals = [placements(labels, scores[name]) for name in classical]
    leader = max(rivals, key=lambda placed: placed[anomalous].mean())
    leads = [difference(anomalous, leader, placed) for placed in rivals]
    contenders = sum(lead.mean <= (lead.half_width or 0) for lead in leads)
    gap = difference(anomalous, own, rival, contenders)
    # The choices do not belong to seeds, but the record counts them in the same place.
    counts = dict(Counter(classical[number] for number in chosen).most_common())
    sides = (
        Side(method=quantum, seeds_chosen={quantum: len(chosen)}, roc_auc=gap.first_roc_auc),
        Side(method=next(iter(counts)), seeds_chosen=counts, roc_auc=gap.second_roc_auc),
    )

    def ablation() -> Difference:
        return difference(anomalous, own, placements(labels, scores[str(unentangled)]))

    advice = "it takes more labelled rows, above all of the rarer class, to settle it"
    return word_verdict(gap, sides, lambda: advice, ablation if unentangled else None)


def fitted_difference(labels: np.ndarray, first: Floats, second: Floats) -> Difference:
    """Compare two methods' scores of the same rows."""
    return _paired(
        labels == 1,
        placements(labels, first),
        placements(labels, second),
        blocks=np.arange(len(labels)),
    )


def _best_placements(anomalous: np.ndarray, methods: list[Floats]) -> tuple[Floats, np.ndarray]:
    """Return each row's placement by the chosen methods, and the choice for each pair of folds."""
    sides = np.flatnonzero(anomalous), np.flatnonzero(~anomalous)
    k = min(_FOLDS, *map(len, sides))
    # Per class, (methods, rows, folds): how many of the other class in a fold a row is right on.
    right = [
        np.array([_right_by_fold(sign * s[own], sign * s[other], k) for s in methods])
        for sign, own, other in ((1, *sides), (-1, *sides[::-1]))
    ]
    pairs = np.stack([right[0][:, fold::k].sum(axis=1) for fold in range(k)], axis=1)
    outside = (np.arange(k) != np.arange(k)[:, None]).astype(float)
    chosen = np.einsum("mab,ia,jb->mij", pairs, outside, outside).argmax(axis=0)
    placed = np.empty(len(anomalous))
    for own, other, counts, choice in zip(
        sides, sides[::-1], right, (chosen, chosen.T), strict=True
    ):
        picked = np.take_along_axis(counts, choice[None, np.arange(len(own)) % k], axis=0)
        placed[own] = picked[0].sum(axis=1) / len(other)
    return placed, chosen.ravel()


def _right_by_fold(own: Floats, others: Floats, k: int) -> Floats:
    folds = (np.sort(others[fold::k]) for fold in range(k))
    return (
        np.array([f.searchsorted(own, "left") + f.searchsorted(own, "right") for f in folds]).T / 2
    )


def _paired(
    anomalous: np.ndarray, first: Floats, second: Floats, tries: int = 1, *, blocks: np.ndarray
) -> Difference:
    from scipy.special import stdtrit

    def squared_pulls(side: np.ndarray) -> Floats:
        gaps, which = (first - second)[side], np.unique(blocks[side], return_inverse=True)[1]
        pulls = np.bincount(which, gaps - gaps.mean()) / len(gaps)
        return pulls**2 * len(pulls) / (len(pulls) - 1)

    squares = np.concatenate([squared_pulls(anomalous), squared_pulls(~anomalous)])
    half_width = 0.0
    if squares.sum() > 1e-24:
        # The rows count as few when a few of them dominate, as in the interval over seeds.
        freedom = squares.sum() ** 2 / (squares @ squares)
        half_width = float(SAFETY * stdtrit(freedom, 1 - 0.025 / tries) * np.sqrt(squares.sum()))
    # Rounded, so that equal methods do not differ by the order of a sum.
    means = [round(float(placed[anomalous].mean()), 12) for placed in (first, second)]
    return Difference(means[0], means[1], half_width)
