"""The kernels that a spec compares: its quantum kernel, and that kernel's twins."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Literal

from qad_core.encoders.angles import Scaling, TanhAngles, fit_angles, sensitivity
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import grams
from qad_core.quantum.maps import feature_circuit
from qad_core.quantum.planner import Plan, plan
from qad_core.runs.spec import RunSpec
from qad_core.scorers.distances import Floats, default_gamma, rbf_gram


@dataclass(frozen=True, eq=False)
class Grams:
    """(n_train, n_train) and (n_query, n_train) kernel values, where k(x, x) = 1."""

    train: Floats
    query: Floats
    seconds: float
    settings: dict[str, float]  # the values that `auto` took


@dataclass(frozen=True)
class CircuitKernel:
    """A feature map with its angles. Two that compare equal give the same Grams."""

    circuit: Circuit
    plan: Plan = field(compare=False)
    backend: str
    precision: str
    scaling: Scaling
    bandwidth: float | Literal["auto"] = "auto"
    max_angle: float | Literal["auto"] = "auto"

    def grams(self, train: Floats, query: Floats) -> Grams:
        angles = fit_angles(train, self.circuit, self.scaling, self.bandwidth, self.max_angle)
        settings = {"max_angle": angles.max_angle}
        if isinstance(angles, TanhAngles):
            settings["bandwidth"] = angles.bandwidth
        start = perf_counter()
        blocks = grams(self.plan, angles.transform(train), angles.transform(query))
        return Grams(*blocks, perf_counter() - start, settings)


@dataclass(frozen=True)
class RbfKernel:
    gamma: float | Literal["auto"] = "auto"
    scale: float = 1.0  # of the automatic gamma

    def grams(self, train: Floats, query: Floats) -> Grams:
        gamma = self.scale * default_gamma(train) if self.gamma == "auto" else self.gamma
        start = perf_counter()
        blocks = rbf_gram(train, train, gamma), rbf_gram(query, train, gamma)
        return Grams(*blocks, perf_counter() - start, {"gamma": gamma})


Kernel = CircuitKernel | RbfKernel


def quantum_kernel(spec: RunSpec, width: int) -> CircuitKernel:
    """Plan the spec's kernel on `width` latent values, or refuse a job that cannot run."""
    q = spec.quantum
    circuit = feature_circuit(q.feature_map, width, q.reps, q.entanglement)
    chosen = _plan(spec, circuit, q.backend)
    return CircuitKernel(
        circuit, chosen, q.backend, q.precision, q.angles, q.bandwidth, q.max_angle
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
    chosen = _plan(spec, product, "auto")
    twins["twin:product"] = CircuitKernel(
        product, chosen, "auto", quantum.precision, quantum.scaling, angles, angles
    )
    return twins


def _plan(spec: RunSpec, circuit: Circuit, backend: str) -> Plan:
    n_query = spec.data.n_val + spec.data.n_test
    return plan(circuit, spec.data.n_train, n_query, backend, spec.quantum.precision)
