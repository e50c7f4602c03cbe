"""Compiled loops over each row's nearest landmarks.

They take (n, m) kernel values with the landmarks' rows and counts, and fill n terms and n blends
of those rows. `candidates` says which m landmarks the values are for: in one line for all rows, or
in a line for each. A row's sums run in one order, so its result is the same in any batch.
"""

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.compiling import njit

SAME = 1e-13  # 1 − k of two rows that differ by rounding only
_HALVINGS = 24


@njit(nogil=True, error_model="numpy")
def local_variance(
    block: Floats,
    candidates: Integers,
    rows: Floats,
    counts: Floats,
    terms: Floats,
    blends: Floats,
    covariance: Floats,
    decay: float,
    neighbours: int,
    spare: int,
    noise: float,
) -> None:
    """The term is 1 − cᵀ(C + noise)⁻¹c; the blend takes the positive kriging weights.

    `covariance` has an (m, m) matrix for each line of `candidates`. The last `spare` (0 or 1) of
    the neighbours is used only in place of the row itself.
    """
    most = min(neighbours, block.shape[1])
    places, distances, sightings = np.empty(most, np.intp), np.empty(most), np.empty(most)
    factor, solved = np.empty((most, most)), np.empty(most)
    for row in range(len(block)):
        line = min(row, len(candidates) - 1)
        first = _nearest(block[row], candidates[line], counts, places, distances, sightings)
        k = most - spare * (1 - first)
        for i in range(first, k):  # These loads miss the cache, so they get a loop to themselves.
            for j in range(first, i + 1):
                factor[i, j] = covariance[line, places[i], places[j]]
        # Cholesky's factor line by line, with the forward substitution.
        terms[row] = 1.0
        for i in range(first, k):
            own, entry = 1 + noise / sightings[i], np.exp(-decay * distances[i])
            for j in range(first, i):
                value = factor[i, j]
                for inner in range(first, j):
                    value -= factor[i, inner] * factor[j, inner]
                factor[i, j] = value = value * factor[j, j]
                own -= value * value
                entry -= value * solved[j]
            factor[i, i] = 1 / np.sqrt(max(own, SAME))
            solved[i] = entry * factor[i, i]
            terms[row] -= solved[i] * solved[i]
        for i in range(k - 1, first - 1, -1):
            for j in range(i + 1, k):
                solved[i] -= factor[j, i] * solved[j]
            solved[i] *= factor[i, i]
        _blend(rows, candidates[line], places[first:k], solved[first:k], blends[row])


@njit(nogil=True, error_model="numpy")
def mean_distance(
    block: Floats,
    candidates: Integers,
    rows: Floats,
    counts: Floats,
    terms: Floats,
    blends: Floats,
    neighbours: int,
    near_share: float,
) -> None:
    """The term is the mean distance to a fixed number of training rows; the blend is their mean."""
    wanted = max(near_share * counts.sum(), 3.0)
    k = min(int(near_share * len(rows)) + neighbours, len(rows))
    places, distances, sightings = np.empty(k, np.intp), np.empty(k), np.empty(k)
    for row in range(len(block)):
        _nearest(block[row], candidates[0], counts, places, distances, sightings)
        left, total = wanted, 0.0
        for i in range(k):
            sightings[i] = min(sightings[i], left)
            left -= sightings[i]
            total += sightings[i] * distances[i]
        terms[row] = (total + left * distances[-1]) / wanted  # The rest are at least that far.
        _blend(rows, candidates[0], places, sightings, blends[row])


@njit(nogil=True)
def _nearest(
    values: Floats,
    candidates: Integers,
    counts: Floats,
    places: np.ndarray,
    distances: Floats,
    sightings: Floats,
) -> int:
    """Fill in the places among the candidates, nearest first.

    Return 1 if the first is only the row itself.
    """
    k, filled = len(places), 0
    for i in range(k):
        places[i], distances[i] = 0, -1.0
    least = _below_the_largest(values, k)
    for place in range(len(values)):
        if values[place] > least:
            slot, filled = min(filled, k - 1), filled + 1
            while slot and distances[slot - 1] < values[place]:
                distances[slot], places[slot] = distances[slot - 1], places[slot - 1]
                slot -= 1
            distances[slot], places[slot] = values[place], place
            least = max(least, distances[k - 1])
    for i in range(k):
        distances[i] = np.sqrt(1 - distances[i]) if 1 - distances[i] >= SAME else 0.0
        sightings[i] = counts[candidates[places[i]]]
    if distances[0] == 0:
        sightings[0] -= 1
    return int(sightings[0] == 0)


@njit(nogil=True)
def _below_the_largest(values: Floats, k: int) -> float:
    """Return a number just below the k largest kernel values, by bisection.

    Counting is far quicker than sorting in the many values that would drop out again.
    """
    low, high, n_above = -1.0, 1.0, len(values)
    for _ in range(_HALVINGS):
        if n_above <= k + k // 4:
            break
        middle, count = (low + high) / 2, 0
        for place in range(len(values)):
            count += values[place] > middle
        if count >= k:
            low, n_above = middle, count
        else:
            high = middle
    return low


@njit(nogil=True, error_model="numpy")
def _blend(
    rows: Floats, candidates: Integers, places: np.ndarray, weights: Floats, out: Floats
) -> None:
    total = 1e-100
    for weight in weights:
        total += max(weight, 0.0)
    for i in range(len(places)):
        if weights[i] > 0:
            share, line = weights[i] / total, rows[candidates[places[i]]]
            for column in range(len(out)):
                out[column] += share * line[column]
