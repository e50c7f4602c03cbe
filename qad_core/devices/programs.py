"""Tasks as what a device runs: one circuit, many rows of angles, and how to read its bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.devices.tasks import Task
from qad_core.devices.transpiling import Compiled, folded, in_basis, undone
from qad_core.noise.source import OverlapRequest, n_pairs
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.expressions import Evaluator


@dataclass(frozen=True, eq=False)
class DeviceProgram:
    """Runs `stages` one after the other, `size` times, each stage on the row that `picks` names."""

    stages: tuple[Circuit, ...]
    qubits: tuple[int, ...]
    measured: tuple[int, ...]  # the wire of each bit
    rows: Floats
    picks: Callable[[], Sequence[Any]]
    size: int
    parities: Sequence[str] | None = None  # observables; None reads the shares of 0, ≤ 1, … ones

    def to_qiskit(self, width: int) -> Any:
        """Return the circuit on a device of `width` qubits. Its parameters are `angles`."""
        from qiskit.circuit import ParameterVector, QuantumCircuit

        circuit = QuantumCircuit(width, len(self.measured))
        parameters = iter(ParameterVector("angle", sum(map(len, map(_varying, self.stages)))))
        for stage in self.stages:
            for gate in stage.gates:
                node = None if gate.angle is None else stage.nodes[gate.angle]
                angle = (
                    [] if node is None else [node[1] if node[0] == "const" else next(parameters)]
                )
                getattr(circuit, gate.name)(*angle, *(self.qubits[wire] for wire in gate.wires))
            circuit.barrier(self.qubits)
        circuit.measure([self.qubits[wire] for wire in self.measured], circuit.clbits)
        return circuit

    def angles(self, start: int, stop: int) -> Floats:
        """Return (stop − start, n_parameters)."""
        parts = (
            Evaluator(stage.nodes, _varying(stage))(self.rows[picked[start:stop]])
            for stage, picked in zip(self.stages, self.picks(), strict=True)
        )
        return np.vstack(list(parts)).T

    def read(self, bits: Any) -> Floats:
        """Reduce a sampler's (n,) `BitArray` to (n, n_values)."""
        if self.parities is None:
            n_counts, ones = len(self.measured) + 1, np.bitwise_count(bits.array).sum(-1, np.int64)
            counts = np.array([np.bincount(shots, minlength=n_counts) for shots in ones])
            return counts.cumsum(axis=1) / bits.num_shots
        ones = bits.to_bool_array(order="little")
        odd = (np.logical_xor.reduce(ones[..., support(p)], axis=-1) for p in self.parities)
        return np.column_stack([1 - 2 * each.mean(axis=-1) for each in odd])


def programs(task: Task, compiled: Compiled) -> list[DeviceProgram]:
    """Return one program per scale of an overlap, or per basis of observables."""
    rows, qubits = task.rows, compiled.qubits
    if isinstance(task, OverlapRequest):
        size = n_pairs(len(task.train), len(task.query))
        return [
            DeviceProgram(halves(compiled, scale), qubits, compiled.inputs, rows, task.pairs, size)
            for scale in task.scales
        ]
    return [
        DeviceProgram(
            (in_basis(folded(compiled.circuit, task.scale), compiled.outputs, basis),),
            *(qubits, compiled.outputs, rows, lambda: [np.arange(len(rows))], len(rows)),
            parities=[task.paulis[member] for member in members],
        )
        for basis, members in task.bases.items()
    ]


def assemble(task: Task, values: Sequence[Floats]) -> Floats:
    """Join what a task's programs have read."""
    if isinstance(task, OverlapRequest):
        return np.array(values)
    return np.hstack(values)[:, np.argsort(np.concatenate(list(task.bases.values())))]


def halves(compiled: Compiled, scale: int) -> tuple[Circuit, Circuit]:
    """The second half undoes the first's routing too, so the qubits end where they started."""
    return folded(compiled.circuit, scale), folded(undone(compiled.circuit), scale)


def support(pauli: str) -> list[int]:
    return [wire for wire, letter in enumerate(pauli) if letter != "I"]


def _varying(stage: Circuit) -> list[int]:
    angles = (gate.angle for gate in stage.gates if gate.angle is not None)
    return [angle for angle in angles if stage.nodes[angle][0] != "const"]
