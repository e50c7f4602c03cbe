"""The classical kernels that a discovery searches: a function of weighted sums of terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.stored import stored
from qad_core.encoders.angles import TanhAngles
from qad_core.numerics.distances import squared_euclidean
from qad_core.pipeline.kernel_steps import KernelStep
from qad_core.pipeline.kernels import Kernel


def _gaussian(squared: Floats) -> Floats:
    return np.exp(squared / -4)


# Of the squared distance d². At a weight of 1, each is about as wide as an RY rotation's kernel.
KERNEL_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "rbf": _gaussian,
    "laplace": lambda squared: np.exp(np.sqrt(squared) / -2),
    "cauchy": lambda squared: 4 / (4 + squared),
    "periodic": _gaussian,  # with each sum as a point on a circle
}


@stored("mixed-kernel")
@dataclass(frozen=True)
class MixedKernel(Kernel, KernelStep):
    """It has nothing to fit, so it is its own step."""

    shape: str
    terms: tuple[tuple[int, float, tuple[int, ...]], ...]
    """Each is (the sum that it is part of, a weight, the latent values that it multiplies)."""
    limit: float
    """Latent values are squeezed into ±this, as a circuit's angles are."""

    def fit(self, typical: Floats, anomalies: Floats | None = None, seed: int = 0) -> "MixedKernel":
        return self

    def between(self, rows: Floats, others: Floats) -> Floats:
        return KERNEL_SHAPES[self.shape](squared_euclidean(self._sums(rows), self._sums(others)))

    def _sums(self, latents: Floats) -> Floats:
        squeeze = TanhAngles(1.0, self.limit).transform
        sums: dict[int, Floats] = {}
        for part, weight, columns in self.terms:
            sums[part] = sums.get(part, 0) + weight * squeeze(latents.T[list(columns)]).prod(axis=0)
        found = np.array(list(sums.values())).T
        return np.hstack([np.cos(found), np.sin(found)]) if self.shape == "periodic" else found
