"""From latent values to the angles of a feature map.

Both automatic settings follow from one number, the circuit's `sensitivity`, so they suit any map,
entanglement and number of reps, a user's own function included.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import Circuit
from qad_core.scorers.distances import Floats, default_gamma

Scaling = Literal["tanh", "minmax"]

_PROBE_PAIRS = 8


@dataclass(frozen=True)
class TanhAngles:
    """θ = m·tanh(b·z/m): linear with slope b near zero, and never beyond ±m."""

    bandwidth: float
    max_angle: float

    def transform(self, latent: Floats) -> Floats:
        return self.max_angle * np.tanh(latent * (self.bandwidth / self.max_angle))


@dataclass(frozen=True, eq=False)
class MinMaxAngles:
    """Each column's training range becomes [0, max_angle]; values outside it are clipped."""

    low: Floats
    span: Floats
    max_angle: float

    def transform(self, latent: Floats) -> Floats:
        return self.max_angle * np.clip((latent - self.low) / self.span, 0.0, 1.0)


def fit_angles(
    train: Floats,
    circuit: Circuit,
    scaling: Scaling = "tanh",
    bandwidth: float | Literal["auto"] = "auto",
    max_angle: float | Literal["auto"] = "auto",
) -> TanhAngles | MinMaxAngles:
    """Fit the scaling on (n, qubits) training latents. `minmax` has no bandwidth."""
    if scaling == "minmax":
        span = np.ptp(train, axis=0)
        # Its range is one-sided, so it can be twice as long before it wraps.
        largest = 2 * default_max_angle(circuit) if max_angle == "auto" else max_angle
        return MinMaxAngles(train.min(axis=0), np.where(span > 0, span, 1.0), largest)
    return TanhAngles(
        default_bandwidth(train, circuit) if bandwidth == "auto" else bandwidth,
        default_max_angle(circuit) if max_angle == "auto" else max_angle,
    )


def default_bandwidth(train: Floats, circuit: Circuit) -> float:
    """Return the slope at which the kernel falls with distance as fast as the RBF twin does."""
    return float(np.sqrt(default_gamma(train) / sensitivity(circuit)))


def default_max_angle(circuit: Circuit) -> float:
    """Return the angle at which one feature's opposite tails become orthogonal states.

    That is exact for a rotation repeated r times, whose kernel is cos²(rΔ/2): it gives π/(2r).
    """
    return float(np.pi / (4 * np.sqrt(sensitivity(circuit))))


@lru_cache(maxsize=256)
def sensitivity(circuit: Circuit) -> float:
    """Return g in k(θ, θ + Δ) ≈ 1 − g‖Δ‖², averaged over fixed small angles and directions."""
    from qad_core.quantum.kernel import grams
    from qad_core.quantum.planner import plan

    rng, step = np.random.default_rng(0), 1e-3
    shape = _PROBE_PAIRS, circuit.n_features
    angles = rng.normal(scale=0.2, size=shape)
    moved = angles + rng.choice([-step, step], size=shape) / np.sqrt(circuit.n_features)
    _, overlaps = grams(plan(circuit, _PROBE_PAIRS, _PROBE_PAIRS), angles, moved)
    slope = float(1 - overlaps.diagonal().mean()) / step**2
    if slope < 1e-6:
        raise QadError(
            "The circuit's state does not change with its features, so every row gets the same "
            "score. Rotate each feature out of |0…0⟩, with RY for instance."
        )
    # Rounded, so that the angles do not depend on which method ran the probe.
    return float(f"{slope:.4g}")
