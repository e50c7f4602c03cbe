"""The kernels that a spec compares: its quantum kernel, and that kernel's twins."""

from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Literal

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.encoders.angles import Scaling, TanhAngles, fit_angles, sensitivity
from qad_core.noise.measurement import Measurement
from qad_core.noise.mitigation import Repaired, deficit
from qad_core.noise.source import Blocks, OverlapSource
from qad_core.numerics.distances import default_gamma, rbf_gram
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import KernelPlan, plan
from qad_core.quantum.projected import Gamma, projected_grams
from qad_core.runs.measurement import plan_measurement
from qad_core.runs.spec import RunSpec


@dataclass(frozen=True, eq=False)
class Grams:
    """(n_train, n_train) and (n_query, n_train) kernel values."""

    train: Floats
    query: Floats
    seconds: float
    settings: dict[str, float]  # the values that `auto` took, and what measuring showed
    query_diagonal: Floats | None = None  # k(x, x) of the query rows, if that need not be 1
    deficit: float = 0.0  # how far the least eigenvalue of `train` is, or was, below 0
    measured_values: np.ndarray | None = None  # as in `Estimate`

    @classmethod
    def from_blocks(cls, blocks: Blocks, repaired: bool = False) -> "Grams":
        """Prepare a measured kernel for the `score` stage. `repaired` vouches for its spectrum."""
        if isinstance(blocks, Repaired):
            below = blocks.removed
        else:
            below = 0.0 if repaired else deficit(blocks.train)
        return cls(blocks.train, blocks.query, 0.0, {}, blocks.query_diagonal, below)


@dataclass(frozen=True)
class CircuitKernel:
    """A feature map with its angles. Two that compare equal give the same Grams for a seed."""

    circuit: Circuit
    plan: KernelPlan = field(compare=False)
    backend: str
    precision: str
    scaling: Scaling
    bandwidth: float | Literal["auto"] = "auto"
    max_angle: float | Literal["auto"] = "auto"
    kind: str = "fidelity"
    gamma: Gamma = "auto"  # of the projected kernel
    measurement: Measurement | None = None

    def grams(self, train: Floats, query: Floats, seed: int = 0) -> Grams:
        scaling = self.scaling, self.bandwidth, self.max_angle
        angles = fit_angles(train, self.circuit, *scaling, self.kind)
        settings = {"max_angle": angles.max_angle}
        if isinstance(angles, TanhAngles):
            settings["bandwidth"] = angles.bandwidth
        start = perf_counter()
        rows = angles.transform(train), angles.transform(query)
        if self.kind == "projected":
            train_gram, query_gram, settings["gamma"] = projected_grams(
                self.plan, *rows, self.gamma
            )
        else:
            train_gram, query_gram = grams(self.plan, *rows)
        seconds = perf_counter() - start
        if self.measurement is None:
            return Grams(train_gram, query_gram, seconds, settings)

        exact = Blocks(train_gram, query_gram, np.ones(len(query)))
        blocks, facts, values = self.measurement.estimate(self.plan, *rows, exact, seed, self.gamma)
        ready = Grams.from_blocks(blocks, repaired=self.kind == "projected")
        settings |= facts | {"exact_seconds": seconds}
        return replace(
            ready, seconds=perf_counter() - start, settings=settings, measured_values=values
        )


@dataclass(frozen=True)
class RbfKernel:
    gamma: float | Literal["auto"] = "auto"
    scale: float = 1.0  # of the automatic gamma

    def grams(self, train: Floats, query: Floats, seed: int = 0) -> Grams:
        gamma = self.scale * default_gamma(train) if self.gamma == "auto" else self.gamma
        start = perf_counter()
        blocks = rbf_gram(train, train, gamma), rbf_gram(query, train, gamma)
        return Grams(*blocks, perf_counter() - start, {"gamma": gamma})


Kernel = CircuitKernel | RbfKernel


def quantum_kernel(
    spec: RunSpec, width: int, executor: OverlapSource | None = None
) -> CircuitKernel:
    """Plan the spec's kernel on `width` latent values, or refuse a job that cannot run."""
    q = spec.quantum
    circuit = feature_circuit(q.feature_map, width, q.reps, q.entanglement)
    measurement = plan_measurement(spec, circuit, executor)
    chosen = _plan(spec, circuit, q.backend)
    angles = q.angles, q.bandwidth, q.max_angle
    return CircuitKernel(
        circuit, chosen, q.backend, q.precision, *angles, q.kernel, measurement=measurement
    )


def twin_kernels(
    spec: RunSpec, quantum: CircuitKernel, rbf_scale: float = 1.0
) -> dict[str, Kernel]:
    """Return the twins by the prefix of their methods' names."""
    twins: dict[str, Kernel] = {"twin:rbf": RbfKernel()}
    if rbf_scale != 1:
        twins["twin:rbf-tuned"] = RbfKernel(scale=rbf_scale)
    if quantum.bandwidth != "auto":
        # A bandwidth set by hand is one tuning trial, so the classical side gets the same one.
        twins["twin:rbf-matched"] = RbfKernel(quantum.bandwidth**2 * sensitivity(quantum.circuit))
    product = quantum.circuit.without_entanglers()
    # A map that puts its data only into entanglers has a constant twin, whatever its angles.
    angles: float | Literal["auto"] = "auto" if sensitivity(product) else 1.0
    # It meets the same shots and noise, so that entanglers are the only difference. No money is
    # spent on it, though: beside a device it is exact.
    on_device = quantum.measurement is not None and quantum.measurement.on_device
    twins["twin:product"] = replace(
        quantum,
        circuit=product,
        plan=_plan(spec, product, "auto"),
        backend="auto",
        bandwidth=angles,
        max_angle=angles,
        gamma=angles,
        measurement=None if on_device else plan_measurement(spec, product),
    )
    return twins


def _plan(spec: RunSpec, circuit: Circuit, backend: str) -> KernelPlan:
    data, q = spec.data, spec.quantum
    n_query = data.n_val + data.n_test
    return plan(circuit, data.n_train, n_query, backend, q.precision, kernel=q.kernel)
