"""From a spec to its methods on this machine. What cannot run is refused before any work."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from qad_core.base.errors import QadError
from qad_core.base.text import count, duration
from qad_core.devices.tasks import Executor
from qad_core.noise.announcing import announce
from qad_core.noise.density import MAX_CONNECTED
from qad_core.noise.measurement import Measurement
from qad_core.noise.simulators import NoiseSimulator
from qad_core.pipeline.kernel_steps import CircuitStep
from qad_core.pipeline.methods import methods_of
from qad_core.pipeline.spec import QuantumSpec
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.maps import named_map
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.quantum.planner import KernelPlan
from qad_core.runs.measurement import plan_measurement
from qad_core.runs.records import PlannedMethods
from qad_core.runs.spec import RunSpec

# Under a calibration a wide ring costs about 100 times a line, which is too much for a default.
_DEFAULT_RING_SECONDS = 120


def plan_methods(
    spec: RunSpec, width: int, rbf_scale: float = 1.0, executor: Executor | None = None
) -> PlannedMethods:
    @cache
    def measure(step: CircuitStep, circuit: Circuit) -> Measurement | None:
        # The product twin meets the same shots and noise, so that entanglers are the only
        # difference. No money is spent on it, though: beside a device it is exact.
        if executor and not step.entangled:
            return None
        measurement = plan_measurement(spec, circuit, executor)
        if step.entangled and measurement and not executor:
            _check_time(spec, step.settings, circuit, measurement)
        return measurement

    methods = methods_of(spec, width, rbf_scale)
    for name, method in methods.items():
        if isinstance(method.kernel, CircuitStep):
            step = replace(
                method.kernel, measure=measure, measured_by=getattr(executor, "name", None)
            )
            methods[name] = replace(method, kernel=step)
        if n_values := method.encoder.widest(None):
            method.scorer.check_width(n_values)
    planned = PlannedMethods(spec, width, methods, rbf_scale)
    list(quantum_plans(planned))
    return planned


def quantum_plans(planned: PlannedMethods, n_columns: int | None = None) -> Iterator[KernelPlan]:
    """Plan each quantum kernel. Those whose width goes by the data need `n_columns`."""
    data = planned.spec.data
    for encoder, step in dict.fromkeys((m.encoder, m.kernel) for m in planned.methods.values()):
        if (
            isinstance(step, CircuitStep)
            and step.entangled
            and (width := encoder.widest(n_columns))
        ):
            circuit = step.circuit(width)
            step.measurement(circuit)
            plan = step.plan(circuit, *data.gram_shape)
            scorers = (m.scorer for m in planned.methods.values() if m.kernel == step)
            fitting = sum(scorer.training_seconds(width, data.n_train) for scorer in scorers)
            yield replace(plan, seconds=plan.seconds + step.training_seconds(width) + fitting)


def _check_time(spec: RunSpec, q: QuantumSpec, circuit: Circuit, measurement: Measurement) -> None:
    """State a long simulation's estimate, and refuse a long ring that nobody asked for."""
    if not isinstance(measurement.source, NoiseSimulator):
        return
    n_seeds = len(spec.seed_list)
    seconds = measurement.cost.total_seconds(n_seeds)
    work = f"{count(circuit.n_qubits, 'qubit')} for {count(n_seeds, 'seed')}"
    named = not isinstance(q.feature_map, OwnCircuit)
    pairs = named and (q.entanglement or named_map(q.feature_map).entanglement)
    default_ring = pairs == "ring" and q.entanglement is None and circuit.n_qubits > MAX_CONNECTED
    if q.device and default_ring and seconds > _DEFAULT_RING_SECONDS:
        raise QadError(
            f"The map {q.feature_map} joins its qubits in a ring, and simulating {q.device} on "
            f"{work} then takes about {duration(seconds)}. Set quantum.entanglement to `brick` or "
            "`linear`, which are about 100 times quicker, or to `ring` to wait for it."
        )
    advice = " or set quantum.entanglement=brick" * (pairs in ("ring", "full"))
    announce(work, seconds, f"To shorten it, use fewer rows or seeds{advice and ','}{advice}.")
