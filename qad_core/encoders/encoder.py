"""What every encoder is: standardise, reduce, standardise again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qad_core.base.errors import QadError
from qad_core.base.stored import stored
from qad_core.encoders.scaling import Standardiser

Matrix = NDArray[np.float64]
Reduction = Callable[[Matrix], Matrix]


@dataclass(frozen=True, eq=False)
class Encoder:
    """A map from a row's columns to latent values, fitted on training rows."""

    inputs: Standardiser
    reduce: Reduction
    latents: Standardiser

    @classmethod
    def fit(cls, train_values: ArrayLike, fit_reduction: Callable[[Matrix], Reduction]) -> Self:
        """Fit both standardisers around the reduction learned from the standardised rows."""
        inputs = Standardiser.fit(train_values)
        standard = inputs.transform(train_values)
        reduce = fit_reduction(standard)
        return cls(inputs, reduce, Standardiser.fit(reduce(standard)))

    @property
    def width(self) -> int:
        """The number of latent values per row, which is the number of qubits."""
        return len(self.latents.mean)

    def transform(self, values: ArrayLike) -> Matrix:
        """Map (n, d) rows to (n, width) latents; the training rows get mean 0 and variance 1."""
        return self.latents.transform(self.reduce(self.inputs.transform(values)))


@stored("unchanged")
@dataclass(frozen=True)
class Unchanged:
    def __call__(self, standard: Matrix) -> Matrix:
        return standard


def check_width(width: int) -> None:
    """Refuse a latent space without a dimension."""
    if width < 1:
        raise QadError(f"An encoder needs at least 1 qubit, got {width}.")


def fit_identity(train_values: ArrayLike, width: int, seed: int) -> Encoder:
    """Keep one standardised latent per column, whatever `width` is."""
    return Encoder.fit(train_values, lambda _: Unchanged())
