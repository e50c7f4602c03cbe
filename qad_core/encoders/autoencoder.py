"""Autoencoders: the bottleneck is an encoder, and the reconstruction error a baseline."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qad_core.base.errors import require
from qad_core.base.stored import stored
from qad_core.encoders.encoder import Encoder, check_width
from qad_core.encoders.layers import Network
from qad_core.encoders.scaling import Standardiser


@stored("autoencoder")
@dataclass(frozen=True, eq=False)
class Autoencoder(Encoder):
    """An encoder that can also rebuild its input."""

    rebuild: Network

    def anomaly_scores(self, values: ArrayLike) -> NDArray[np.float64]:
        """Return each row's mean squared reconstruction error over standardised columns."""
        standard = self.inputs.transform(values)
        return np.mean((self.rebuild(self.reduce(standard)) - standard) ** 2, axis=1)


def fit_autoencoder(
    train_values: ArrayLike, width: int, seed: int, jet: bool = False
) -> Autoencoder:
    """Train a symmetric MLP with a linear bottleneck of `width`, on CUDA if it is there.

    Hidden layers are Linear and ReLU, or with `jet` Linear, BatchNorm and GELU.
    """
    check_width(width)
    require("torch", extra="torch", purpose="The autoencoder")
    from qad_core.encoders.network import train_network

    inputs = Standardiser.fit(train_values)
    standard = inputs.transform(train_values)
    reduce, rebuild = train_network(standard, width, seed, jet)
    return Autoencoder(inputs, reduce, Standardiser.fit(reduce(standard)), rebuild)
