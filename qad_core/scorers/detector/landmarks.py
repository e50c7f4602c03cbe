"""The kernel term: how badly the training rows nearest to a row explain it.

Distances are r = √(1 − k), which for a fidelity is the trace distance between the two states.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.numerics.threads import in_pieces
from qad_core.scorers.detector.nearest import SAME, local_variance, mean_distance
from qad_core.scorers.settings import MOST_LANDMARKS


class Process(NamedTuple):
    covariance: Floats  # (1, m, m) among all the landmarks, or (n, k, k) among each row's own
    decay: float  # 1/ℓ


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Distinct training rows, with how often each was seen.

    Among rows that are known to be normal, the term is the variance of a Gaussian process with
    the covariance exp(−r/ℓ), given the nearest landmarks. That covariance is a mixture of RBF
    kernels of every width, so no width has to be chosen. Anomalies among the training rows would
    explain each other, so otherwise the term is the mean distance to the nearest 5% of the rows.

    A row that is itself a landmark counts as seen once less, so training rows get leave-one-out
    scores.
    """

    rows: Floats
    """(m, columns), standardised."""
    counts: Floats
    known_normal: bool
    neighbours: int = 12
    noise: float = 0.01
    """Of a landmark that was seen once."""
    decay: float = 0.3
    """Of the process's correlation, over the typical distance between two landmarks."""
    near_share: float = 0.05
    rate: float | None = None
    """1/ℓ, for landmarks that are searched. Otherwise it follows from their kernel matrix."""

    def __post_init__(self) -> None:
        m = len(self.rows)
        check_floats(self, rows=(m, self.rows.shape[1]), counts=(m,))
        if m < 2 or self.counts.min() < 1:
            raise ValueError("it needs two landmarks, each seen at least once")
        if self.rate is not None and not (self.known_normal and 0 < self.rate < np.inf):
            raise ValueError("a search needs rows that are known to be normal, and a rate")
        # Their kernel matrix would be far larger than the file.
        if m > MOST_LANDMARKS and self.rate is None:
            raise ValueError(f"it has more than {MOST_LANDMARKS:,} landmarks")
        if self.neighbours < 2 or not 0 <= self.near_share <= 1:
            raise ValueError("it needs two neighbours, and a share from 0 to 1")

    def rate_among(self, gram: Floats) -> float:
        """Return 1/ℓ, given the kernel's values among the landmarks or a sample of them."""
        return float(self.decay / np.sqrt(max(_squared_distances(gram).mean() / 2, SAME)))

    def process(self, gram: Floats) -> Process:
        """Take the kernel's values among all the landmarks, or among each row's own."""
        rate = self.rate_among(gram) if self.rate is None else self.rate
        squared = _squared_distances(gram).reshape(-1, *gram.shape[-2:])
        distances = np.sqrt(squared, out=squared)
        distances *= -rate
        return Process(np.exp(distances, out=distances), rate)

    def explain(
        self, gram: Floats, process: Process | None, places: Integers | None = None
    ) -> tuple[Floats, Floats]:
        """Return each row's term, and the blend of nearby landmarks that it was held against.

        `gram` is (rows, landmarks), or for each row's own `places` among them. Rows that are known
        to be normal need the `process`.
        """
        candidates = np.arange(len(self.rows))[None] if places is None else places
        if gram.shape[1] != candidates.shape[1] or (places is None) != (self.rate is None):
            raise ValueError("its kernel does not match its landmarks")
        if candidates.max() >= len(self.rows):
            raise ValueError("its search does not match its landmarks")
        gram = np.ascontiguousarray(gram)
        terms, blends = np.empty(len(gram)), np.zeros((len(gram), self.rows.shape[1]))

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            own = slice(None) if places is None else part
            arrays = gram[part], candidates[own], self.rows, self.counts, terms[part], blends[part]
            if process:
                # Searched rows calibrate while they are landmarks, so all get as many neighbours.
                sizes = self.neighbours, int(places is not None)
                local_variance(*arrays, process.covariance[own], process.decay, *sizes, self.noise)
            else:
                mean_distance(*arrays, self.neighbours, self.near_share)

        in_pieces(work, len(gram), 2e-6 + 2e-9 * gram.shape[1])
        return terms, blends


def _squared_distances(gram: Floats) -> Floats:
    squared = 1 - gram
    squared[squared < SAME] = 0
    return squared
