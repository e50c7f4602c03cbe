"""Scores of training rows by a method that did not see them."""

from collections.abc import Iterator

import numpy as np

from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows
from qad_core.numerics.distances import distinct_rows
from qad_core.pipeline.method import MethodSteps, Ranking

FOLDS = 5
FEWEST_ROWS = 5

# From this many rows on, the landmarks lose little if half are set aside for calibration.
_ROWS_TO_SPLIT = 6000
_MOST_CALIBRATION_ROWS = 20_000


def training_and_calibration(
    n_rows: int, steps: MethodSteps, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to fit on, and those set aside: none, if there are few."""
    order = _shuffled(n_rows, seed)
    few = n_rows < max(_ROWS_TO_SPLIT, 2 * (steps.encoder.most_rows or 0))
    n_held = 0 if few else min(n_rows // 2, _MOST_CALIBRATION_ROWS)
    return np.sort(order[n_held:]), np.sort(order[:n_held])


def folds(rows: TypedRows, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to fit on, and the rows to score with that fit.

    Copies of a row are scored where the first is held out, so that they all get one score.
    """
    own = np.argsort(_shuffled(len(rows), seed)) % FOLDS
    first, kinds = distinct_rows(rows.values)
    for fold in range(FOLDS):
        if len(scored := np.flatnonzero(own[first][kinds] == fold)):
            yield np.flatnonzero(own != fold), scored


def rank_out_of_fold(rows: TypedRows, steps: MethodSteps, seed: int) -> Ranking:
    """Score each row with a method that was fitted without it, in units of its scorer's `unit`."""
    ranking = Ranking.empty(len(rows))
    for kept, held in folds(rows, seed):
        method = steps.fit(rows[kept], seed)
        scores, leading = method.rank(rows[held])
        ranking.put(held, Ranking(scores / method.scorer.unit, leading))
    return ranking


def _shuffled(n_rows: int, seed: int) -> np.ndarray:
    if n_rows < FEWEST_ROWS:
        raise QadError(
            f"A detector needs at least {FEWEST_ROWS} rows to learn from, and got {n_rows} "
            "sample(s)."
        )
    return np.random.default_rng(seed).permutation(n_rows)
