"""A trained network as arrays, so that a saved model needs no torch."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.stored import stored


@stored("network")
@dataclass(frozen=True, eq=False)
class Network:
    """Linear layers with an activation between them. In float64, far outliers do not overflow."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activation: Literal["relu", "gelu"]

    def __call__(self, values: Floats) -> Floats:
        from scipy.special import ndtr

        for depth, (weights, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                values = (
                    np.maximum(values, 0) if self.activation == "relu" else values * ndtr(values)
                )
            values = values @ weights + bias
        return values
