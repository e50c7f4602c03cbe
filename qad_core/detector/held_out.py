"""Scores of training rows by a method that did not see them."""

from collections.abc import Iterator

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows
from qad_core.numerics.distances import distinct_rows
from qad_core.pipeline.encoding import MOST_SET_ASIDE
from qad_core.pipeline.method import Method, MethodSteps, Ranking
from qad_core.scorers.inputs import Training

FOLDS = 5
FEWEST_ROWS = 5

_STRETCHES = 30
_BURST_WINDOWS, _FAR_OUT = 4, 3


def training_and_calibration(
    rows: TypedRows, steps: MethodSteps, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows to fit on, and those set aside: none, if there are few.

    Steps that search get all the rows, and set the same ones aside themselves.
    """
    order, held = _shuffled(n_rows := len(rows), seed), steps.encoder.set_aside(len(rows), seed)
    if rows.gap and len(held):
        # Stretches that differ in length, so that no cycle has the same phase in all held ones.
        ends = np.sort(order[: min(_STRETCHES, n_rows // (_STRETCHES * rows.gap) + 3)])
        held = np.flatnonzero(ends.searchsorted(np.arange(n_rows)) % 2)
        return _apart_from(held, rows), held[:: len(held) // MOST_SET_ASIDE + 1]
    return np.setdiff1d(order, held[:0] if steps.encoder.searches else held), held


def scores_set_aside(
    method: Method, training: Training, rows: TypedRows, held: np.ndarray
) -> Floats:
    """Score these rows, in no particular order, as new ones would be."""
    if training.searched is None:
        return method.rank(rows[held]).scores
    parts = training.searched.apart(held)
    return np.concatenate([method.without(hide).rank(rows[held[i]]).scores for i, hide in parts])


def folds(rows: TypedRows, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to fit on, and the rows to score with that fit.

    Copies of a row are scored where the first is held out, so that they all get one score.
    """
    if rows.gap:
        stretches = np.array_split(np.arange(len(rows)), FOLDS)
        yield from ((_apart_from(held, rows), held) for held in stretches)
        return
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


def with_one_burst_less(scores: Floats, gap: int) -> Floats:
    """Count the worst burst among a series' held-out scores as one row, if it is far out.

    One upset in training, such as a start-up, fills several windows, and would alone set the
    threshold of a few hundred rows.
    """
    middle, high = np.quantile(scores, [0.5, 0.9])
    apart = np.abs(np.arange(len(scores)) - scores.argmax())
    burst = (apart > 0) & (apart <= _BURST_WINDOWS * gap)
    return np.where(burst, np.minimum(scores, middle + _FAR_OUT * (high - middle)), scores)


def _apart_from(held: np.ndarray, rows: TypedRows) -> np.ndarray:
    """Return the rows of a series that share no window with any of these."""
    everyone = np.arange(len(rows))
    first, last = held.searchsorted([everyone - rows.gap, everyone + rows.gap + 1])
    return everyone[first == last]


def check_rows(n_rows: int) -> None:
    if n_rows < FEWEST_ROWS:
        raise QadError(
            f"A detector needs at least {FEWEST_ROWS} rows to learn from, and got {n_rows} "
            "sample(s)."
        )


def _shuffled(n_rows: int, seed: int) -> np.ndarray:
    check_rows(n_rows)
    return np.random.default_rng(seed).permutation(n_rows)
