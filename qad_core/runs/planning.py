"""From a spec to its methods on this machine. What cannot run is refused before any work."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from qad_core.devices.tasks import Executor
from qad_core.noise.measurement import Measurement
from qad_core.pipeline.kernel_steps import CircuitStep
from qad_core.pipeline.methods import methods_of
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.planner import KernelPlan
from qad_core.runs.measurement import plan_measurement
from qad_core.runs.records import PlannedMethods
from qad_core.runs.spec import RunSpec


def plan_methods(
    spec: RunSpec, width: int, rbf_scale: float = 1.0, executor: Executor | None = None
) -> PlannedMethods:
    @cache
    def measure(step: CircuitStep, circuit: Circuit) -> Measurement | None:
        # The product twin meets the same shots and noise, so that entanglers are the only
        # difference. No money is spent on it, though: beside a device it is exact.
        return plan_measurement(spec, circuit, executor) if step.entangled or not executor else None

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
            yield replace(plan, seconds=plan.seconds + step.training_seconds(width))
