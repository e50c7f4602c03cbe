"""Choose a method for each seed on validation rows that are not among that seed's test rows.

One seed's validation rows alone make a noisy choice, which handicaps the side with more methods.
All seeds' validation rows together include, on a small pool, the very rows that are scored. So
each seed pools the validation rows of the seeds after it, and leaves its own test rows out of them.
Its own validation rows stay out too, unless it is the only seed: they share its training rows, so
they would pick a lucky fit and not a good method, which favours the side with more methods.
"""

from collections.abc import Sequence

import numpy as np

from qad_core.evaluation.trials import ScoredRows, Trial

# A fixed number of seeds per choice keeps the cost linear in seeds.
SEEDS_PER_CHOICE = 20


def choose(trials: Sequence[Trial], methods: Sequence[str]) -> list[str]:
    """Return, per seed, the method that ranks the most validation pairs correctly."""
    if len(methods) == 1:
        return [methods[0]] * len(trials)
    wins = np.zeros((len(trials), len(methods)))
    offsets = 1 + np.arange(np.clip(len(trials) - 1, 1, SEEDS_PER_CHOICE))
    untested = np.ones(1 + max(max(t.val.index.max(), t.test.index.max()) for t in trials), bool)
    for position, trial in enumerate(trials):
        served = (position - offsets) % len(trials)
        usable = np.empty((len(trial.val.index), len(served)), dtype=bool)
        for column, other in enumerate(served):
            untested[trials[other].test.index] = False
            usable[:, column] = untested[trial.val.index]
            untested[trials[other].test.index] = True
        wins[served] += np.stack([_wins(trial.val, name, usable) for name in methods], axis=1)
    return [methods[best] for best in wins.argmax(axis=1)]


def _wins(rows: ScoredRows, method: str, usable: np.ndarray) -> np.ndarray:
    """Count correctly ranked (anomaly, normal) pairs twice and ties once, per mask of rows."""
    scores, anomalous = rows.scores[method], rows.labels == 1
    normal = np.flatnonzero(~anomalous)
    normal = normal[np.argsort(scores[normal])]
    below = np.zeros((len(normal) + 1, usable.shape[1]), dtype=np.int64)
    np.cumsum(usable[normal], axis=0, out=below[1:])
    ranked, own = scores[normal], scores[anomalous]
    beaten = below[ranked.searchsorted(own, "left")] + below[ranked.searchsorted(own, "right")]
    return (beaten * usable[anomalous]).sum(axis=0)
