"""The detector's kernel and its twins: each compares latent rows with a fixed set of landmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.angles import TanhAngles, default_bandwidth, default_max_angle
from qad_core.numerics.distances import default_gamma, rbf_gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Engine
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import options, plan

# The share of a run's automatic bandwidth. The scorer adds every narrower width by itself, and a
# wide kernel still tells distant rows apart.
_WIDENING = 0.35

Against = Callable[[Floats | None], Floats]
"""Gives the (rows, landmarks) kernel values; for None, those among the landmarks."""


@dataclass(frozen=True)
class FidelityKernel:
    circuit: Circuit
    angles: TanhAngles

    def against(self, landmarks: Floats) -> Against:
        engine = _engine(self.circuit, len(landmarks))
        kets = engine.embed(self.angles.transform(landmarks))

        def block(rows: Floats | None) -> Floats:
            bras = kets if rows is None else engine.embed(self.angles.transform(rows))
            out = np.empty((len(landmarks if rows is None else rows), len(landmarks)))
            engine.fill(bras, kets, out)
            return out

        return block


@dataclass(frozen=True)
class RbfKernel:
    gamma: float

    def against(self, landmarks: Floats) -> Against:
        return lambda rows: rbf_gram(landmarks if rows is None else rows, landmarks, self.gamma)


Kernel = FidelityKernel | RbfKernel
FitKernel = Callable[[Floats, DetectorSettings], Kernel]


def fit_fidelity(latents: Floats, settings: DetectorSettings) -> Kernel:
    return _with_angles(_circuit(latents, settings), latents)


def fit_product_twin(latents: Floats, settings: DetectorSettings) -> Kernel:
    return _with_angles(_circuit(latents, settings).without_entanglers(), latents)


def fit_rbf_twin(latents: Floats, settings: DetectorSettings) -> Kernel:
    return RbfKernel(_WIDENING**2 * default_gamma(latents))


def _circuit(latents: Floats, settings: DetectorSettings) -> Circuit:
    width = latents.shape[1]
    return feature_circuit(settings.feature_map, width, settings.reps, settings.entanglement)


def _with_angles(circuit: Circuit, latents: Floats) -> FidelityKernel:
    bandwidth = _WIDENING * default_bandwidth(latents, circuit)
    return FidelityKernel(circuit, TanhAngles(bandwidth, default_max_angle(circuit)))


@lru_cache(maxsize=64)
def _engine(circuit: Circuit, n_landmarks: int) -> Engine:
    """One engine for every batch. The fused MPS, which needs no BLAS, repeats to the last bit."""
    for option in options(circuit, n_landmarks, n_landmarks, "cpu", ["mps"]):
        if option.variant == "fused":
            return option.engine
    return plan(circuit, n_landmarks, n_landmarks).engine
