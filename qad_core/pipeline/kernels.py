"""Fitted kernels on latent rows: a circuit with its angles, and the classical ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.stored import stored
from qad_core.encoders.angles import MinMaxAngles, TanhAngles
from qad_core.numerics.distances import rbf_gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import HOST_BYTES, Engine
from qad_core.quantum.kernel import circuit_gram
from qad_core.quantum.mps.fused import FusedMps
from qad_core.quantum.mps.groups import KeptStates
from qad_core.quantum.planner import block_rows, options, plan
from qad_core.quantum.projected import bloch_vectors, projected_block
from qad_core.scorers.settings import LANDMARKS

Against = Callable[[Floats | None], Floats]
"""Gives the (rows, landmarks) kernel values; for None, those among the landmarks."""
Among = Callable[[Floats, Integers], Floats]
"""Takes n rows with k landmarks each. Gives (n, k + 1, k): the values among those, and its own."""

_GROUPS_AT_ONCE = 8


class Kernel(ABC):
    @abstractmethod
    def between(self, rows: Floats, others: Floats) -> Floats:
        """Return the exact (len(rows), len(others)) values."""

    def against(self, landmarks: Floats) -> Against:
        """Prepare to compare many batches with the same rows."""
        return lambda rows: self.between(landmarks if rows is None else rows, landmarks)

    def among(self, landmarks: Floats) -> Among:
        """Prepare to compare each row with a few of the landmarks, and those with each other."""

        def grams(rows: Floats, places: Integers) -> Floats:
            n, k = places.shape
            out = np.empty((n, k + 1, k))
            for top in range(0, n, _GROUPS_AT_ONCE):
                part = slice(top, top + _GROUPS_AT_ONCE)
                groups = np.concatenate([landmarks[places[part]], rows[part, None]], axis=1)
                members = np.concatenate(groups)
                every = self.between(members, members).reshape(2 * groups.shape[:2])
                out[part] = np.einsum("gigj->gij", every)[:, :, :k]
            return out

        return grams

    def diagonal(self, rows: Floats) -> Floats | float:
        return 1.0

    @property
    def facts(self) -> dict[str, float]:
        """The values that `auto` took."""
        return {}


@stored("circuit-kernel")
@dataclass(frozen=True, eq=False)
class CircuitKernel(Kernel):
    circuit: Circuit
    angles: TanhAngles | MinMaxAngles
    gamma: float | None = None
    """Of the projected kernel. None stands for the fidelity."""
    precision: str = "float64"

    def __post_init__(self) -> None:
        self.circuit.checked()

    @property
    def kind(self) -> str:
        return "fidelity" if self.gamma is None else "projected"

    @property
    def facts(self) -> dict[str, float]:
        facts = {
            "max_angle": self.angles.max_angle,
            "bandwidth": getattr(self.angles, "bandwidth", None),
            "gamma": self.gamma,
        }
        return {key: value for key, value in facts.items() if value is not None}

    def angles_of(self, latents: Floats) -> Floats:
        """A user's circuit may take more features than the rows fill. The others are 0."""
        spare = self.circuit.n_features - latents.shape[1]
        angles = self.angles.transform(latents)
        return np.pad(angles, [(0, 0), (0, spare)]) if spare else angles

    def between(self, rows: Floats, others: Floats) -> Floats:
        if self.gamma is not None:
            return self.against(others)(None if rows is others else rows)
        kets = self.angles_of(others)
        bras = kets if rows is others else self.angles_of(rows)
        return circuit_gram(self.circuit, bras, kets, "auto", self.precision)

    def against(self, landmarks: Floats) -> Against:
        if (gamma := self.gamma) is not None:
            held = self.bloch_vectors(landmarks)
            return lambda rows: projected_block(
                held if rows is None else self.bloch_vectors(rows), held, gamma
            )
        n, engine = len(landmarks), _engine(self.circuit, len(landmarks), self.precision)
        n_held, step = block_rows(engine, n, 1 << 20)
        if n_held < n:  # The landmarks' states do not fit in memory together.
            return super().against(landmarks)
        kets = engine.embed(self.angles_of(landmarks))

        def block(rows: Floats | None) -> Floats:
            out = np.empty((n if rows is None else len(rows), n))
            if rows is None:
                engine.fill(kets, kets, out)
                return out
            for top in range(0, len(rows), step):
                part = slice(top, top + step)
                engine.fill(engine.embed(self.angles_of(rows[part])), kets, out[part])
            return out

        return block

    def among(self, landmarks: Floats) -> Among:
        if self.gamma is None:
            engine = _engine(self.circuit, LANDMARKS, self.precision)
            if isinstance(engine, FusedMps):
                states = KeptStates(engine, self.circuit.n_features)
                if states.row_bytes * len(landmarks) <= HOST_BYTES:
                    states.keep(self.angles_of(landmarks))
                    return lambda rows, places: states.grams(self.angles_of(rows), places)
        return super().among(landmarks)

    def bloch_vectors(self, latents: Floats) -> Floats:
        return bloch_vectors(self.circuit, self.angles_of(latents), "auto", self.precision)


@stored("rbf-kernel")
@dataclass(frozen=True)
class RbfKernel(Kernel):
    gamma: float

    @property
    def facts(self) -> dict[str, float]:
        return {"gamma": self.gamma}

    def between(self, rows: Floats, others: Floats) -> Floats:
        return rbf_gram(rows, others, self.gamma)


@stored("scaled-rbf-kernel")
@dataclass(frozen=True)
class ScaledRbfKernel(RbfKernel):
    """A trained one, with a width for each feature."""

    scales: tuple[float, ...]

    def between(self, rows: Floats, others: Floats) -> Floats:
        return super().between(rows * self.scales, others * self.scales)


@stored("cubic-kernel")
@dataclass(frozen=True)
class CubicKernel(Kernel):
    """(γ⟨x, y⟩ + 1)³, or that divided by √(k(x, x)·k(y, y))."""

    gamma: float
    normalised: bool

    def between(self, rows: Floats, others: Floats) -> Floats:
        return (self._lifted(rows) @ self._lifted(others).T) ** 3

    def diagonal(self, rows: Floats) -> Floats | float:
        return (self._lifted(rows) ** 2).sum(axis=1) ** 3

    def _lifted(self, rows: Floats) -> Floats:
        lifted = np.column_stack([np.sqrt(self.gamma) * rows, np.ones(len(rows))])
        return lifted / np.linalg.norm(lifted, axis=1)[:, None] if self.normalised else lifted


@lru_cache(maxsize=64)
def _engine(circuit: Circuit, n_landmarks: int, precision: str) -> Engine:
    """One engine for every batch. The fused MPS, which needs no BLAS, repeats to the last bit."""
    for option in options(circuit, n_landmarks, n_landmarks, "cpu", ["mps"], precision):
        if option.variant == "fused":
            return option.engine
    return plan(circuit, n_landmarks, n_landmarks, precision=precision).engine
