"""Zero-noise extrapolation (Giurgica-Tiron et al. 2020, arXiv:2005.10921), of many values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.errors import unknown_name
from qad_core.noise.settings import EXTRAPOLATIONS
from qad_core.noise.source import Floats

_RATE_SPREAD = 0.15  # of one value's decay rate about the common one, as a share of that
_MOST_RATE = 2.0  # times the common one
_EXACT_SHOTS = 1e18


def extrapolate(
    values: ArrayLike,
    scales: Sequence[float],
    method: str,
    asymptote: float = 0.0,
    shots: int | None = None,
) -> Floats:
    """Take probabilities, with one scale after another along the first axis, to scale 0.

    `exponential` decays towards `asymptote`, and weighs each value by the `shots` behind it.
    """
    measured = np.asarray(values, dtype=np.float64)
    if method != "exponential":
        return np.tensordot(weights(scales, method), measured, axes=1)
    flat = measured.reshape(len(scales), -1)
    at = np.array(scales, dtype=np.float64)[:, None]
    return _exponential(flat, at, asymptote, shots or _EXACT_SHOTS).reshape(measured.shape[1:])


def weights(scales: Sequence[float], method: str) -> Floats:
    """Return w such that Σ wⱼE(sⱼ) is the least-squares polynomial's value at 0."""
    degrees = {"linear": 1, "richardson": len(scales) - 1}
    if method not in degrees:
        raise unknown_name("extrapolation", method, EXTRAPOLATIONS[1:])
    powers = np.vander(np.divide(scales, max(scales)), degrees[method] + 1, increasing=True)
    return np.linalg.pinv(powers)[0]


def _exponential(values: Floats, scales: Floats, asymptote: float, shots: float) -> Floats:
    """Fit asymptote + b·exp(−c·s) to each column.

    A value near the asymptote says little about its own rate c, and shot noise there would explode
    a free fit. So each rate is drawn towards the common one, as far as its own is uncertain.
    """
    signal = values - asymptote
    precision = shots / np.maximum(values * (1 - values), 1 / shots)
    usable = signal * signal[0] > 0
    weight = np.where(usable, precision * signal**2, 0.0)  # 1 / variance of the logarithm
    total = weight.sum(axis=0)
    centred = scales - (weight * scales).sum(axis=0) / np.where(total > 0, total, 1.0)
    evidence = (weight * centred**2).sum(axis=0)  # 1 / variance of the fitted rate
    logs = np.log(np.divide(signal, signal[0], out=np.ones_like(signal), where=usable))
    moment = -(weight * centred * logs).sum(axis=0)

    # Projections on the least noisy scale: unlike logarithms, shot noise leaves them unbiased.
    whole, left = signal[0] @ signal[0], signal[1] @ signal[0]
    left = max(left, np.sqrt(signal[0] ** 2 @ (1 / precision[1])))  # Less cannot be resolved.
    if left >= whole:
        return values[0]  # Folding added no noise.
    common = np.log(whole / left) / (scales[1, 0] - scales[0, 0])
    prior = (_RATE_SPREAD * common) ** -2
    rate = ((moment + prior * common) / (evidence + prior)).clip(0.0, _MOST_RATE * common)
    decay = np.exp(-rate * scales)
    return asymptote + (signal * decay).sum(axis=0) / (decay**2).sum(axis=0)
