"""The kernel term: how badly the training rows nearest to a row explain it.

Distances are r = √(1 − k), which for a fidelity is the trace distance between the two states.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.detector.kernels import Against, FidelityKernel, Kernel
from qad_core.detector.nearest import SAME, local_variance, mean_distance
from qad_core.detector.settings import MOST_LANDMARKS
from qad_core.detector.shapes import check_floats
from qad_core.numerics.threads import in_pieces

_DECAY = 0.3  # of the process's correlation, over the typical distance between two landmarks
_BLOCK_ENTRIES = 1 << 20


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

    kernel: Kernel
    rows: Floats
    """(m, columns), standardised."""
    latents: Floats
    """(m, qubits)"""
    counts: Floats
    known_normal: bool

    def __post_init__(self) -> None:
        m, width = self.latents.shape
        check_floats(self, rows=(m, self.rows.shape[1]), latents=(m, width), counts=(m,))
        if m < 2 or self.counts.min() < 1:
            raise ValueError("it needs two landmarks, each seen at least once")
        if m > MOST_LANDMARKS:  # Their kernel matrix would be far larger than the file.
            raise ValueError(f"it has more than {MOST_LANDMARKS:,} landmarks")
        if isinstance(self.kernel, FidelityKernel):
            circuit = self.kernel.circuit
            wires = {wire for gate in circuit.gates for wire in gate.wires}
            if not circuit.n_qubits == circuit.n_features == width or wires - set(range(width)):
                raise ValueError("its circuit does not match its landmarks")

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """Leave out of a pickle what is cached, which holds addresses of compiled code."""
        return type(self), (self.kernel, self.rows, self.latents, self.counts, self.known_normal)

    @cached_property
    def _against(self) -> Against:
        return self.kernel.against(self.latents)

    @cached_property
    def _process(self) -> tuple[Floats, float]:
        """Return the covariance among the landmarks, and 1/ℓ."""
        squared = self._against(None)
        np.subtract(1, squared, out=squared)
        squared[squared < SAME] = 0
        decay = _DECAY / np.sqrt(max(squared.mean() / 2, SAME))
        distances = np.sqrt(squared, out=squared)
        distances *= -decay
        return np.exp(distances, out=distances), float(decay)

    def explain(self, latents: Floats) -> tuple[Floats, Floats]:
        """Return each row's term, and the blend of nearby landmarks that it was held against."""
        terms, blends = np.empty(len(latents)), np.zeros((len(latents), self.rows.shape[1]))
        step = 16 * max(1, _BLOCK_ENTRIES // (16 * len(self.rows)))
        for top in range(0, len(latents), step):
            part = slice(top, top + step)
            self._fill(self._against(latents[part]), terms[part], blends[part])
        return terms, blends

    def _fill(self, block: Floats, terms: Floats, blends: Floats) -> None:
        process = self._process if self.known_normal else None

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            arrays = block[part], self.rows, self.counts, terms[part], blends[part]
            if process:
                local_variance(*arrays, *process)
            else:
                mean_distance(*arrays)

        in_pieces(work, len(block), 4e-6 + 2e-9 * len(self.rows))
