"""A method's middle steps, angles → kernel: how they are fitted, and a seed's Grams from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import perf_counter

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.encoders.angles import fit_angles, sensitivity
from qad_core.noise.measurement import Measurement
from qad_core.noise.mitigation import Repaired, deficit
from qad_core.noise.source import Blocks
from qad_core.numerics.blas import blas_threads
from qad_core.numerics.distances import default_gamma
from qad_core.pipeline.kernels import CircuitKernel, CubicKernel, Kernel, RbfKernel, ScaledRbfKernel
from qad_core.pipeline.spec import QuantumSpec
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import NamedMap, feature_circuit
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.quantum.planner import KernelPlan, plan
from qad_core.quantum.projected import Gamma, projected_gamma, projected_grams
from qad_core.scorers.inputs import Training
from qad_core.variational.kernels.training import plan_training, train_circuit, train_rbf, untrained
from qad_core.variational.settings import KernelTraining


@dataclass(frozen=True, eq=False)
class Grams:
    """(n_train, n_train) and (n_query, n_train) kernel values. Labelled anomalies train last."""

    train: Floats
    query: Floats
    query_diagonal: Floats | float = 1.0  # k(x, x) of the query rows
    deficit: float = 0.0  # how far the least eigenvalue of `train` is, or was, below 0
    kernel: Kernel | None = None
    plan: KernelPlan | None = None
    facts: dict[str, float] = field(default_factory=dict)  # settings, seconds and errors
    measured_values: np.ndarray | None = None  # as in `Estimate`

    @classmethod
    def from_blocks(cls, blocks: Blocks, repaired: bool = False) -> "Grams":
        """Prepare a measured kernel for the `score` stage. `repaired` vouches for its spectrum."""
        if isinstance(blocks, Repaired):
            below = blocks.removed
        else:
            below = 0.0 if repaired else deficit(blocks.train)
        return cls(blocks.train, blocks.query, blocks.query_diagonal, below)

    def of_first(self, n_train: int) -> "Grams":
        """Leave out the later training rows."""
        if n_train >= len(self.train):
            return self
        return replace(self, train=self.train[:n_train, :n_train], query=self.query[:, :n_train])


class KernelStep(ABC):
    """What decides a kernel, apart from the training rows. Equal steps give equal Grams."""

    @abstractmethod
    def fit(self, typical: Floats, anomalies: Floats | None = None, seed: int = 0) -> Kernel:
        """Set the kernel's width from normal rows' latent values, and train it if it is to be."""

    def grams(self, training: Training, query: Floats, seed: int) -> Grams:
        kernel = self.fit(training.typical, training.labelled_latents, seed)
        train, start = training.both_classes, perf_counter()
        with blas_threads(len(train)):
            blocks = kernel.between(train, train), kernel.between(query, train)
        facts = kernel.facts | {"seconds": perf_counter() - start}
        return Grams(*blocks, kernel.diagonal(query), kernel=kernel, facts=facts)


@dataclass(frozen=True)
class CircuitStep(KernelStep):
    settings: QuantumSpec
    definition: NamedMap | None
    """Of a named map, so that a changed one is another step."""
    widening: float = 1.0
    """Multiplies an automatic bandwidth."""
    entangled: bool = True
    measured_by: str | None = None
    """The name of the executor of a paid device."""
    measure: Callable[["CircuitStep", Circuit], Measurement | None] | None = field(
        default=None, compare=False
    )
    """Says how the settings' shots and noise are met. Without it, the kernel is exact."""

    def circuit(self, width: int) -> Circuit:
        """Return the circuit before any training, which changes its angles and not its gates."""
        own = self._with_weights(width)
        return untrained(own) if self.settings.train.active else own

    def training_seconds(self, width: int) -> float:
        """Estimate the training for one seed, or refuse it."""
        if not (q := self.settings).train.active:
            return 0.0
        gamma = 1.0 if q.kernel == "projected" else None
        return plan_training(self._with_weights(width), q.train, gamma).seconds

    def fit(self, typical: Floats, anomalies: Floats | None = None, seed: int = 0) -> CircuitKernel:
        kernel, settings = self._untrained_kernel(typical), self.settings.train
        if not settings.active or not sensitivity(kernel.circuit):
            return kernel
        normal = kernel.angles_of(typical)
        rows = normal, normal[:0] if anomalies is None else kernel.angles_of(anomalies)
        circuit = self._with_weights(typical.shape[1])
        return replace(kernel, circuit=train_circuit(circuit, *rows, settings, seed, kernel.gamma))

    def _untrained_kernel(self, typical: Floats) -> CircuitKernel:
        q, circuit = self.settings, self.circuit(typical.shape[1])
        bandwidth, max_angle, gamma = q.bandwidth, q.max_angle, q.gamma
        if circuit.gates != self._whole_circuit(typical.shape[1]).gates:
            if not sensitivity(circuit):  # All of the data was in entanglers, so it is constant.
                bandwidth = max_angle = gamma = 1.0
            elif q.twin_angles == "auto":
                bandwidth = max_angle = "auto"
        angles = fit_angles(
            typical, circuit, q.angles, bandwidth, max_angle, q.kernel, self.widening
        )
        kernel = CircuitKernel(circuit, angles, None, q.precision)
        if q.kernel != "projected":
            return kernel
        if gamma == "auto":
            found = projected_gamma(kernel.bloch_vectors(typical), precision=q.precision)
            gamma = self.widening**2 * found
        return replace(kernel, gamma=gamma)

    def plan(self, circuit: Circuit, n_train: int, n_query: int) -> KernelPlan:
        """Plan for this machine, or refuse a job that cannot run."""
        q = self.settings
        backend = q.backend if self.entangled else "auto"
        return plan(circuit, n_train, n_query, backend, q.precision, kernel=q.kernel)

    def measurement(self, circuit: Circuit) -> Measurement | None:
        return self.measure(self, circuit) if self.measure else None

    def grams(self, training: Training, query: Floats, seed: int) -> Grams:
        with blas_threads(len(training.latents)):
            kernel = self.fit(training.typical, training.labelled_latents, seed)
        rows = kernel.angles_of(training.both_classes), kernel.angles_of(query)
        chosen = self.plan(kernel.circuit, len(rows[0]), len(rows[1]))
        measurement, start = self.measurement(kernel.circuit), perf_counter()
        planned = chosen.seconds + (measurement.cost.seconds if measurement else 0)
        with blas_threads(len(rows[0]), planned):
            if kernel.gamma is None:
                found = Grams(*grams(chosen, *rows))
            else:
                found = Grams(*projected_grams(chosen, *rows, kernel.gamma)[:2])
            facts = kernel.facts
            if measurement:
                facts["exact_seconds"] = perf_counter() - start
                # An automatic γ is set again from the measured values, as it would be on a device.
                again = self.settings.gamma == "auto" and self.widening == 1
                gamma: Gamma = kernel.gamma or "auto"
                if again and not self.settings.train.active and sensitivity(kernel.circuit):
                    gamma = "auto"
                exact = Blocks(found.train, found.query, np.ones(len(query)))
                blocks, errors, values = measurement.estimate(chosen, *rows, exact, seed, gamma)
                found = Grams.from_blocks(blocks, repaired=kernel.gamma is not None)
                found, facts = replace(found, measured_values=values), facts | errors
        facts["seconds"] = perf_counter() - start
        return replace(found, kernel=kernel, plan=chosen, facts=facts)

    def _with_weights(self, width: int) -> Circuit:
        whole = self._whole_circuit(width)
        return whole if self.entangled else whole.without_entanglers()

    def _whole_circuit(self, width: int) -> Circuit:
        q = self.settings
        if isinstance(q.feature_map, OwnCircuit):
            if width > (features := q.feature_map.circuit.n_features):
                raise QadError(f"The circuit takes {features} values a row, and got {width}.")
            width = features
        return feature_circuit(q.feature_map, width, q.reps, q.entanglement)


@dataclass(frozen=True)
class RbfStep(KernelStep):
    scale: float = 1.0
    """Of the automatic γ."""
    matching: CircuitStep | None = None
    """If given, γ makes it fall with distance as fast as this kernel, whose bandwidth is set."""
    sklearn_scale: bool = False
    """Take scikit-learn's gamma="scale", which differs where columns have different means."""
    train: KernelTraining = field(default_factory=KernelTraining)

    def fit(self, typical: Floats, anomalies: Floats | None = None, seed: int = 0) -> RbfKernel:
        gamma = self._gamma(typical)
        if not self.train.active:
            return RbfKernel(gamma)
        rows = typical, typical[:0] if anomalies is None else anomalies
        return ScaledRbfKernel(gamma, tuple(train_rbf(gamma, *rows, self.train, seed).tolist()))

    def _gamma(self, typical: Floats) -> float:
        if self.sklearn_scale:
            return _sklearn_gamma(typical)
        if self.matching is None:
            return self.scale * default_gamma(typical)
        slope = float(self.matching.settings.bandwidth)
        return slope**2 * sensitivity(self.matching.circuit(typical.shape[1]))


@dataclass(frozen=True)
class CubicStep(KernelStep):
    normalised: bool = True

    def fit(self, typical: Floats, anomalies: Floats | None = None, seed: int = 0) -> CubicKernel:
        return CubicKernel(_sklearn_gamma(typical), self.normalised)


def _sklearn_gamma(rows: Floats) -> float:
    return float(1 / (rows.shape[1] * rows.var()))
