"""Zero-noise extrapolation (Giurgica-Tiron et al. 2020, arXiv:2005.10921), of many values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats
from qad_core.base.errors import unknown_name
from qad_core.noise.settings import EXTRAPOLATIONS
from qad_core.numerics.threads import in_pieces

_RATE_SPREAD = 0.15  # of one value's decay rate about the common one, as a share of that
_MOST_RATE = 2.0  # times the common one
_EXACT_SHOTS = 1e100  # resolves the tiny chances of a wide circuit too
_CHUNK = 1 << 13  # values whose temporaries stay in cache


def extrapolate(
    values: ArrayLike,
    scales: Sequence[float],
    method: str,
    asymptote: float = 0.0,
    shots: int | None = None,
    common: int | None = None,
) -> Floats:
    """Take probabilities, with one scale after another along the first axis, to scale 0.

    `exponential` decays towards `asymptote`, and weighs each value by the `shots` behind it. The
    first `common` values, or all, set the rate that uncertain values lean on.
    """
    measured = np.asarray(values, dtype=np.float64)
    if method != "exponential":
        return np.tensordot(weights(scales, method), measured, axes=1)
    flat = measured.reshape(len(scales), -1)
    at = np.array(scales, dtype=np.float64)[:, None]
    fitted = _exponential(flat, at, asymptote, shots or _EXACT_SHOTS, common)
    return fitted.reshape(measured.shape[1:])


def weights(scales: Sequence[float], method: str) -> Floats:
    """Return w such that Σ wⱼE(sⱼ) is the least-squares polynomial's value at 0."""
    degrees = {"linear": 1, "richardson": len(scales) - 1}
    if method not in degrees:
        raise unknown_name("extrapolation", method, EXTRAPOLATIONS[1:])
    powers = np.vander(np.divide(scales, max(scales)), degrees[method] + 1, increasing=True)
    return np.linalg.pinv(powers)[0]


def _exponential(
    values: Floats, scales: Floats, asymptote: float, shots: float, common: int | None
) -> Floats:
    """Fit asymptote + b·exp(−c·s) to each column.

    A value near the asymptote says little about its own rate c, and shot noise there would explode
    a free fit. So each rate is drawn towards the common one, as far as its own is uncertain.
    """
    # Projections on the least noisy scale: unlike logarithms, shot noise leaves them unbiased.
    first, second = values[:2, :common] - asymptote
    resolved = np.sqrt(first**2 @ _variance(values[1, :common], shots))
    whole, left = first @ first, max(second @ first, resolved)
    if left >= whole:
        return values[0].copy()  # Folding added no noise that these shots can see.
    rate = np.log(whole / left) / (scales[1, 0] - scales[0, 0])
    fitted = np.empty(values.shape[1])

    def fit(start: int, stop: int) -> None:
        fitted[start:stop] = _decay_fit(values[:, start:stop], scales, asymptote, shots, rate)

    in_pieces(fit, len(fitted), 5e-8, most=_CHUNK)
    return fitted


def _decay_fit(
    values: Floats, scales: Floats, asymptote: float, shots: float, common_rate: float
) -> Floats:
    signal = values - asymptote
    usable = signal * signal[0] > 0
    weight = usable * signal**2 / _variance(values, shots)  # 1 / variance of the logarithm
    centred = scales - (weight * scales).sum(axis=0) / (weight.sum(axis=0) + 1e-300)
    logs = np.log(np.divide(signal, signal[0], out=np.ones_like(signal), where=usable))
    weight *= centred
    prior = (_RATE_SPREAD * common_rate) ** -2
    rate = prior * common_rate - (weight * logs).sum(axis=0)
    rate /= prior + (weight * centred).sum(axis=0)
    decay = np.exp(-rate.clip(0.0, _MOST_RATE * common_rate) * scales)
    return asymptote + (signal * decay).sum(axis=0) / (decay**2).sum(axis=0)


def _variance(values: Floats, shots: float) -> Floats:
    return np.maximum(values * (1 - values), 1 / shots) / shots
