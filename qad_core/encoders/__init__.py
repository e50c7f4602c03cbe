"""Encoders: from a row's columns to one standardised latent value per qubit."""

from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike

from qad_core.base.errors import lookup
from qad_core.encoders.autoencoder import fit_autoencoder
from qad_core.encoders.detector import fit_detector_encoder
from qad_core.encoders.encoder import Encoder, fit_identity
from qad_core.encoders.pca import fit_pca

__all__ = ["ENCODERS", "Encoder", "fit_encoder"]

ENCODERS: dict[str, Callable[[ArrayLike, int, int], Encoder]] = {
    "pca": fit_pca,
    "autoencoder": fit_autoencoder,
    "jet_autoencoder": partial(fit_autoencoder, jet=True),
    "detector": fit_detector_encoder,
    "none": fit_identity,
}


def fit_encoder(kind: str, train_values: ArrayLike, width: int, seed: int) -> Encoder:
    """Fit the encoder named `kind` on (n, d) training rows, to give `width` latents per row."""
    return lookup(ENCODERS, kind, "encoder")(train_values, width, seed)
