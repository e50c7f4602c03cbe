"""Pauli expectations of circuit records: exact, under a calibration, or from an IBM device."""

from collections.abc import Sequence

import numpy as np

from qad_core.base.errors import QadError, lookup, require
from qad_core.devices.cost import device_time
from qad_core.devices.sources import needs_approval
from qad_core.devices.tasks import Executor, Expectations, TaskResult
from qad_core.quantum.expressions import Evaluator
from qad_core.quantum.qiskit_io import with_angle_parameters

BACKENDS = dict.fromkeys(("exact", "noisy", "ibm"))


def expectations(
    tasks: Sequence[Expectations],
    backend: str = "exact",
    device: str = "fake_manila",
    seed: int = 0,
    executor: Executor | None = None,
) -> list[TaskResult]:
    """Measure each task. `exact` draws no shots, and `noisy` draws them from `seed`."""
    lookup(BACKENDS, backend, "back end")
    if backend == "exact":
        return [_exact(task) for task in tasks]
    if backend == "noisy":
        from qad_core.devices.calibration import Calibration

        return Calibration(device, seed).observe(tasks)
    if not all(task.shots for task in tasks):
        raise QadError(f"{device} gives no exact values, so every circuit needs shots.")
    if executor is None:
        circuits = sum(len(task.rows) * len(task.bases) for task in tasks)
        shots = max((task.shots or 1 for task in tasks), default=1)
        raise needs_approval(device, device_time(circuits, shots))
    return executor.observe(tasks)


def _exact(task: Expectations) -> TaskResult:
    info = require("qiskit.quantum_info", extra="qiskit", purpose="The back end exact")
    circuit, sources = with_angle_parameters(task.circuit)
    wanted = [sources[parameter] for parameter in circuit.parameters]
    paulis = [info.Pauli(pauli[::-1]) for pauli in task.paulis]  # Qiskit writes wire 0 last.
    states = (
        info.Statevector(circuit.assign_parameters(angles))
        for angles in Evaluator(task.circuit.nodes, wanted)(task.rows).T
    )
    return TaskResult(np.array([[s.expectation_value(p).real for p in paulis] for s in states]))
