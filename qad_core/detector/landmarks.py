"""Scores from kernel values alone: how well the landmarks explain a row, and how remote it is.

Both use r = √(1 − k), which for a fidelity is the trace distance between the two states.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from qad_core.detector.kernels import Against, Kernel
from qad_core.detector.shapes import check_floats
from qad_core.quantum.threads import in_pieces
from qad_core.scorers.distances import Floats

NEIGHBOURS = 16

_DECAY = 0.3  # of the process's correlation, over the typical distance between two landmarks
_NOISE = 0.01  # of a landmark that was seen once
_NEAR_SHARE = 0.05  # Remoteness is measured at the scale that holds this share of the landmarks.
_SAME = 1e-13  # 1 − k of two rows that differ by rounding only
_BLOCK_ENTRIES = 1 << 20


class Fit(NamedTuple):
    variance: Floats
    """(n,), of a Gaussian process with the covariance exp(−r/ℓ), given the nearest landmarks."""
    remoteness: Floats
    """(n,), a mean of the distances to all landmarks in which the near ones count most."""
    nearest: np.ndarray
    """(n, k) landmarks, and"""
    weights: Floats
    """(n, k) the weights, which sum to 1, by which the process blends them."""


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Distinct training rows as latents, with how often each was seen.

    A row that is itself a landmark is scored with one sighting less, so training rows get
    leave-one-out scores.
    """

    kernel: Kernel
    latents: Floats
    counts: Floats

    def __post_init__(self) -> None:
        check_floats(self, counts=(len(self.latents),), latents=self.latents.shape[:2])
        if len(self.counts) < 2 or self.counts.min() < 1:
            raise ValueError("it needs two landmarks, each seen at least once")

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """Leave out of a pickle what is cached, which holds addresses of compiled code."""
        return type(self), (self.kernel, self.latents, self.counts)

    @cached_property
    def _against(self) -> Against:
        return self.kernel.against(self.latents)

    @cached_property
    def _process(self) -> tuple[Floats, float, float]:
        """Return the landmarks' covariance, 1/ℓ, and the squared radius of a neighbourhood."""
        squared = self._against(None)
        np.subtract(1, squared, out=squared)
        squared[squared < _SAME] = 0
        decay = _DECAY / np.sqrt(max(squared.mean() / 2, _SAME))
        rank = max(1, int(_NEAR_SHARE * len(squared)))
        near = np.median(np.partition(squared[:: 1 + len(squared) // 200], rank)[:, rank])
        distances = np.sqrt(squared, out=squared)
        distances *= -decay
        return np.exp(distances, out=distances), float(decay), max(float(near), _SAME)

    def explain(self, latents: Floats) -> Fit:
        n, k = len(latents), min(NEIGHBOURS, len(self.counts))
        fit = Fit(np.empty(n), np.empty(n), np.zeros((n, k), np.intp), np.zeros((n, k)))
        step = 16 * max(1, _BLOCK_ENTRIES // (16 * len(self.counts)))
        for top in range(0, n, step):
            self._fill(latents[top : top + step], [part[top : top + step] for part in fit])
        return fit

    def _fill(self, latents: Floats, out: list[np.ndarray]) -> None:
        process, block = self._process, self._against(latents)

        def work(start: int, stop: int) -> None:
            parts = (part[start:stop] for part in out)
            _condition(block[start:stop], self.counts, *process, *parts)

        in_pieces(work, len(block), 4e-6 + 2e-9 * len(self.counts))


@njit(cache=True, nogil=True, error_model="numpy")
def _condition(
    block: Floats,
    counts: Floats,
    covariance: Floats,
    decay: float,
    near: float,
    variance: Floats,
    remoteness: Floats,
    nearest: np.ndarray,
    weights: Floats,
) -> None:
    """Fill the parts of a `Fit` from (rows, landmarks) kernel values, one row at a time."""
    most = nearest.shape[1]
    closeness, solved, factor = np.empty(most), np.empty(most), np.empty((most, most))
    total = counts.sum()
    for row in range(len(block)):
        values, chosen, blend = block[row], nearest[row], weights[row]
        _largest(values, chosen, closeness)
        own = 1.0 if 1 - closeness[0] < _SAME else 0.0
        crowd = (_crowding(values, counts, near) - own) / (total - own)
        remoteness[row] = np.sqrt(near / np.sqrt(max(crowd, 1e-300)))

        # A Cholesky factor, row by row, with its forward substitution.
        first = 1 if own and counts[chosen[0]] == 1 else 0
        variance[row] = 1.0
        for i in range(first, most):
            for j in range(first, i + 1):
                entry = covariance[chosen[i], chosen[j]]
                for inner in range(first, j):
                    entry -= factor[i, inner] * factor[j, inner]
                if j < i:
                    factor[i, j] = entry / factor[j, j]
                else:
                    sightings = counts[chosen[i]] - (own if i == 0 else 0.0)
                    factor[i, i] = np.sqrt(max(entry, 0.0) + _NOISE / sightings)
            gap = 1 - closeness[i]
            entry = np.exp(-decay * np.sqrt(gap)) if gap >= _SAME else 1.0
            for inner in range(first, i):
                entry -= factor[i, inner] * solved[inner]
            solved[i] = entry / factor[i, i]
            variance[row] -= solved[i] ** 2
        summed = 0.0
        for i in range(most - 1, first - 1, -1):
            entry = solved[i]
            for inner in range(i + 1, most):
                entry -= factor[inner, i] * blend[inner]
            blend[i] = entry / factor[i, i]
            summed += blend[i]
        for i in range(first, most):
            blend[i] = blend[i] / summed if summed > 1e-6 else 1 / (most - first)


@njit(cache=True, nogil=True)
def _largest(values: Floats, places: np.ndarray, kept: Floats) -> None:
    """Write the largest values in falling order, with their places; of equals, the first."""
    kept[:] = least = -1.0
    for place in range(len(values)):
        if values[place] > least:
            slot = len(kept) - 1
            while slot and kept[slot - 1] < values[place]:
                kept[slot], places[slot] = kept[slot - 1], places[slot - 1]
                slot -= 1
            kept[slot], places[slot] = values[place], place
            least = kept[-1]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _crowding(values: Floats, counts: Floats, near: float) -> float:
    """Count the training rows, each by a weight that falls from 1 as the distance's 4th power."""
    total = 0.0
    for place in range(len(values)):
        total += counts[place] * (near / (near + 1 - values[place])) ** 2
    return total
