"""The kernel term: how badly the training rows nearest to a row explain it.

Distances are r = √(1 − k), which for a fidelity is the trace distance between the two states.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, check_floats
from qad_core.numerics.threads import in_pieces
from qad_core.scorers.detector.nearest import SAME, local_variance, mean_distance
from qad_core.scorers.settings import MOST_LANDMARKS


class Process(NamedTuple):
    covariance: Floats  # among the landmarks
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

    def __post_init__(self) -> None:
        m = len(self.rows)
        check_floats(self, rows=(m, self.rows.shape[1]), counts=(m,))
        if m < 2 or self.counts.min() < 1:
            raise ValueError("it needs two landmarks, each seen at least once")
        if m > MOST_LANDMARKS:  # Their kernel matrix would be far larger than the file.
            raise ValueError(f"it has more than {MOST_LANDMARKS:,} landmarks")
        if self.neighbours < 2 or not 0 <= self.near_share <= 1:
            raise ValueError("it needs two neighbours, and a share from 0 to 1")

    def process(self, gram: Floats) -> Process:
        """Take the kernel's values among the landmarks."""
        squared = 1 - self._checked(gram)
        squared[squared < SAME] = 0
        decay = self.decay / np.sqrt(max(squared.mean() / 2, SAME))
        distances = np.sqrt(squared, out=squared)
        distances *= -decay
        return Process(np.exp(distances, out=distances), float(decay))

    def explain(self, gram: Floats, process: Process | None) -> tuple[Floats, Floats]:
        """Return each row's term, and the blend of nearby landmarks that it was held against.

        `gram` is (rows, landmarks). Rows that are known to be normal need the `process`.
        """
        gram = self._checked(gram)
        terms, blends = np.empty(len(gram)), np.zeros((len(gram), self.rows.shape[1]))

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            arrays = gram[part], self.rows, self.counts, terms[part], blends[part]
            if process:
                local_variance(*arrays, *process, self.neighbours, self.noise)
            else:
                mean_distance(*arrays, self.neighbours, self.near_share)

        in_pieces(work, len(gram), 4e-6 + 2e-9 * len(self.rows))
        return terms, blends

    def _checked(self, gram: Floats) -> Floats:
        if gram.shape[1] != len(self.rows):
            raise ValueError("its kernel does not match its landmarks")
        return np.ascontiguousarray(gram)
