"""Optimisers that update a flat array of parameters in place."""

from math import sqrt

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.variational.sweeps import compiled


@compiled
def adam_update(
    parameters: Floats, gradient: Floats, moments: Floats, step: int, rate: float
) -> None:
    """Take Adam's step number `step`, from 1 (Kingma & Ba 2015). `moments` is (2, n), from 0."""
    mean_scale, square_scale = 1 - 0.9**step, 1 - 0.999**step
    for i in range(len(parameters)):
        moments[0, i] = mean = 0.9 * moments[0, i] + 0.1 * gradient[i]
        moments[1, i] = square = 0.999 * moments[1, i] + 0.001 * gradient[i] ** 2
        parameters[i] -= rate * (mean / mean_scale) / (sqrt(square / square_scale) + 1e-8)


class Adam:
    def __init__(self, parameters: Floats, rate: float) -> None:
        self._parameters, self._rate = parameters, float(rate)
        self._moments, self._steps = np.zeros((2, len(parameters))), 0

    def step(self, gradient: Floats, share: float = 1.0) -> None:
        """Take a step with this `share` of the learning rate."""
        self._steps += 1
        adam_update(self._parameters, gradient, self._moments, self._steps, share * self._rate)


def natural_direction(metric: Floats, blocks: Integers, gradient: Floats, damping: float) -> Floats:
    """Return (metric + damping · I)⁻¹ gradient. Each line of `blocks` lists one block's weights."""
    damped = metric[blocks[:, :, None], blocks[:, None, :]] + damping * np.eye(blocks.shape[1])
    direction = np.empty(len(metric))
    direction[blocks] = np.linalg.solve(damped, gradient[blocks, None])[..., 0]
    return direction
