"""Autoencoders: the bottleneck is an encoder, and the reconstruction error a baseline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qad_core.base.errors import require
from qad_core.encoders.encoder import Encoder, check_width

if TYPE_CHECKING:
    from qad_core.encoders.network import Network


@dataclass(frozen=True, eq=False)
class Autoencoder(Encoder):
    """An encoder that can also rebuild its input."""

    reduce: "Network"

    def reconstruction_error(self, values: ArrayLike) -> NDArray[np.float64]:
        """Each row's mean squared error over standardised columns; higher is more anomalous."""
        standard = self.inputs.transform(values)
        return np.mean((self.reduce.reconstruct(standard) - standard) ** 2, axis=1)


def fit_autoencoder(
    train_values: ArrayLike, width: int, seed: int, jet: bool = False
) -> Autoencoder:
    """Train a symmetric MLP with a linear bottleneck of `width`, on CUDA if it is there.

    Hidden layers are Linear and ReLU, or with `jet` Linear, BatchNorm and GELU.
    """
    check_width(width)
    require("torch", extra="torch", purpose="The autoencoder")
    from qad_core.encoders.network import train_network

    return Autoencoder.fit(train_values, lambda rows: train_network(rows, width, seed, jet))
