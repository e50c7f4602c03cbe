"""From latent values to the angles of a feature map.

The automatic settings are measured on the circuit itself, so they suit any map, entanglement and
number of reps, a user's own function included.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.numerics.distances import default_gamma
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import circuit_gram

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

    @classmethod
    def fit(cls, train: Floats, max_angle: float) -> "MinMaxAngles":
        span = np.ptp(train, axis=0)
        return cls(train.min(axis=0), np.where(span > 0, span, 1.0), max_angle)

    def transform(self, latent: Floats) -> Floats:
        return self.max_angle * np.clip((latent - self.low) / self.span, 0.0, 1.0)


def fit_angles(
    train: Floats,
    circuit: Circuit,
    scaling: Scaling = "tanh",
    bandwidth: float | Literal["auto"] = "auto",
    max_angle: float | Literal["auto"] = "auto",
    kernel: str = "fidelity",
    widening: float = 1.0,
) -> TanhAngles | MinMaxAngles:
    """Fit the scaling on (n, qubits) training latents.

    `widening` multiplies an automatic bandwidth. `minmax` has none.
    """
    if scaling == "minmax":
        # Its range is one-sided, so it can be twice as long before it wraps.
        largest = 2 * default_max_angle(circuit) if max_angle == "auto" else max_angle
        return MinMaxAngles.fit(train, largest)
    return TanhAngles(
        widening * default_bandwidth(train, circuit, kernel) if bandwidth == "auto" else bandwidth,
        default_max_angle(circuit) if max_angle == "auto" else max_angle,
    )


def default_bandwidth(train: Floats, circuit: Circuit, kernel: str = "fidelity") -> float:
    """Return the slope at which the kernel falls with distance as fast as the RBF twin does.

    The fidelities between training rows then vary most (`benchmarks/bandwidth.py`). The projected
    kernel gets its width from γ, and half this slope keeps its expectations from folding back.
    """
    slope = float(np.sqrt(default_gamma(train) / _nonzero_sensitivity(circuit)))
    return slope / 2 if kernel == "projected" else slope


@lru_cache(maxsize=256)
def default_max_angle(circuit: Circuit) -> float:
    """Return the angle at which a feature's opposite tails are the most different states.

    A rotation repeated r times has the kernel cos²(rΔ/2) and g = r²/4, so its tails are orthogonal
    at π/(4√g) = π/(2r), and wrap beyond it. Entanglers keep repeated rotations from adding up,
    which leaves more room: up to twice that angle is tried, and the worst of a few features counts.
    """
    candidates = np.pi / 4 * np.sqrt(np.array([1, 1.5, 2, 3, 4]) / _nonzero_sensitivity(circuit))
    n = circuit.n_features
    axes = np.arange(n) == np.unique([0, n // 3, 2 * n // 3, n - 1])[:, None]
    tails = np.vstack([angle * axes for angle in candidates])
    overlaps = _overlaps(circuit, tails, -tails).reshape(len(candidates), -1).max(axis=1)
    return float(candidates[overlaps.round(6).argmin()])


@lru_cache(maxsize=256)
def sensitivity(circuit: Circuit) -> float:
    """Return g in k(θ, θ + Δ) ≈ 1 − g‖Δ‖², averaged over fixed small angles and directions."""
    rng, step = np.random.default_rng(0), 1e-3
    shape = _PROBE_PAIRS, circuit.n_features
    angles = rng.normal(scale=0.2, size=shape)
    moved = angles + rng.choice([-step, step], size=shape) / np.sqrt(circuit.n_features)
    slope = float(1 - _overlaps(circuit, angles, moved).mean()) / step**2
    # Rounded, so that the angles do not depend on which method ran the probe.
    return float(f"{slope:.4g}") if slope > 1e-6 else 0.0


def _nonzero_sensitivity(circuit: Circuit) -> float:
    if not sensitivity(circuit):
        raise QadError(
            "The circuit's state does not change with its features, so every row gets the same "
            "score. Rotate each feature out of |0…0⟩, with RY for instance."
        )
    return sensitivity(circuit)


def _overlaps(circuit: Circuit, first: Floats, second: Floats) -> Floats:
    """Return k(first[i], second[i]), in float64 whatever the run's own back end and precision."""
    return circuit_gram(circuit, first, second, "auto", "float64", uses=1).diagonal()
