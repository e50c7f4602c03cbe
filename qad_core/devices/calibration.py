"""A stored calibration as noise: the errors of each gate, wait and readout on the device."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.devices.layout import longest_line
from qad_core.devices.programs import DeviceProgram, assemble, halves, programs, support
from qad_core.devices.snapshots import calibrated_on, decay_times, snapshot
from qad_core.devices.tasks import LEVEL, Expectations, Observer, TaskResult
from qad_core.devices.transpiling import Compiled, compile_for, count_two_qubit
from qad_core.noise.channels import (
    Channel,
    NoisyCircuit,
    NoisyOverlap,
    Step,
    depolarising,
    gate_transfer,
    relaxation,
)
from qad_core.noise.expectations import sample_expectations
from qad_core.noise.planner import NoisyCost, plan_pauli_values
from qad_core.noise.scheduling import IdleTime, scheduled
from qad_core.noise.settings import MitigationSpec
from qad_core.noise.simulators import NoiseSimulator
from qad_core.quantum.circuit import Circuit, Gate


@dataclass(unsafe_hash=True)
class Calibration(Observer, NoiseSimulator):
    """Holds only names, so that it can travel to a worker."""

    device: str
    seed: int = field(default=0, compare=False)
    facts: dict[str, Any] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        backend = snapshot(self.device)
        self.device = backend.name
        self.facts = {"device": backend.name, "calibrated": calibrated_on(backend)}

    @property
    def name(self) -> str:
        return f"{self.device} of {self.facts['calibrated']}"

    def check_fits(
        self,
        circuit: Circuit,
        n_train: int,
        n_query: int,
        how: MitigationSpec,
        kernel: str = "fidelity",
    ) -> NoisyCost:
        compiled = _compiled(circuit, self.device, LEVEL)
        self.facts["qubits"] = list(compiled.qubits)
        self.facts["two_qubit_gates"] = 2 * count_two_qubit(compiled.circuit)
        try:
            return super().check_fits(circuit, n_train, n_query, how, kernel)
        except QadError as error:
            longest = longest_line(snapshot(self.device).target, circuit.n_qubits)
            if longest < circuit.n_qubits:
                cause = (
                    f"The longest path of working qubits on {self.device} has {longest}, and a "
                    "longer line needs swaps."
                )
            elif len(compiled.qubits) > circuit.n_qubits:
                cause = (
                    f"The gates of the {circuit.n_qubits} qubits do not fit the couplings of "
                    f"{self.device}, so swaps spread them over {len(compiled.qubits)}."
                )
            else:
                raise
            raise QadError(f"{error} {cause}") from error

    def noisy_overlap(self, circuit: Circuit, scale: int) -> NoisyOverlap:
        compiled = _compiled(circuit, self.device, LEVEL)
        readout = np.ones((len(compiled.qubits), 2))
        for wire in compiled.inputs:
            readout[wire] = _reads_zero(self.device)[compiled.qubits[wire]]
        prepare, undo = (self._noisy(half, compiled.qubits) for half in halves(compiled, scale))
        return NoisyOverlap(prepare, undo, readout)

    def observe(self, tasks: Sequence[Expectations]) -> list[TaskResult]:
        """Each observable's shots are drawn by themselves, even where a device would share them."""
        found = []
        for position, task in enumerate(tasks):
            compiled = _compiled(task.circuit, self.device, task.level)
            values = assemble(task, [self._parities(each) for each in programs(task, compiled)])
            seed = np.random.SeedSequence([self.seed, task.repeat, position]).generate_state(1)
            values = sample_expectations(values, task.shots, int(seed[0]))
            found.append(TaskResult(values, count_two_qubit(compiled.circuit)))
        return found

    def _parities(self, program: DeviceProgram) -> Floats:
        state = self._noisy(program.stages[0], program.qubits)
        misread = []
        for wire in program.measured:
            from_zero, from_one = _reads_zero(self.device)[program.qubits[wire]]
            transfer = np.diag([1, 0, 0, from_zero - from_one])
            transfer[3, 0] = from_zero + from_one - 1
            misread.append(Channel((wire,), transfer))
        read = ({program.measured[bit] for bit in support(p)} for p in program.parities or ())
        words = ["".join("IZ"[w in wires] for w in range(state.n_qubits)) for wires in read]
        measured = NoisyCircuit(state.n_qubits, state.nodes, (*state.steps, *misread))
        return plan_pauli_values(measured, len(program.rows))[0](program.rows, words)

    def _noisy(self, circuit: Circuit, qubits: Sequence[int]) -> NoisyCircuit:
        target = snapshot(self.device).target

        def where(gate: Gate) -> tuple[int, ...]:
            return tuple(qubits[wire] for wire in gate.wires)

        def duration(gate: Gate) -> float:
            return (
                0.0 if gate.name in ("rz", "barrier") else target[gate.name][where(gate)].duration
            )

        steps: list[Step] = []
        for gate in scheduled(circuit.gates, duration, circuit.n_qubits):
            if isinstance(gate, IdleTime):
                decay = relaxation(gate.duration, *decay_times(target, qubits[gate.wire]))
                steps.append(Channel((gate.wire,), decay))
            elif gate.angle is not None:  # RZ, which has no error.
                name, *operands = circuit.nodes[gate.angle]
                steps.append(Channel(gate.wires, _rz(operands[0])) if name == "const" else gate)
            elif gate.name != "barrier":
                steps.append(Channel(gate.wires, _pulse(self.device, gate.name, where(gate))))
        return NoisyCircuit(circuit.n_qubits, circuit.nodes, tuple(steps))


@lru_cache(maxsize=128)
def _compiled(circuit: Circuit, device: str, level: int) -> Compiled:
    return compile_for(circuit, snapshot(device), level)


@lru_cache(maxsize=1024)
def _rz(angle: float) -> Floats:
    constant, cosine, sine = gate_transfer("rz")
    return constant + cosine * np.cos(angle) + sine * np.sin(angle)


@cache
def _pulse(device: str, name: str, qubits: tuple[int, ...]) -> Floats:
    """Return a gate's transfer matrix with its error, which is that of Qiskit Aer's device model.

    The qubits decay for the gate's duration. Depolarising makes up the rest of its reported error.
    """
    target, size = snapshot(device).target, 2 ** len(qubits)
    reported = target[name][qubits]
    each = [relaxation(reported.duration, *decay_times(target, qubit)) for qubit in qubits]
    decay = np.kron(*each) if len(each) == 2 else each[0]
    fidelity = (np.trace(decay) / size + 1) / (size + 1)
    rest = max(min(reported.error or 0.0, size / (size + 1)) - (1 - fidelity), 0.0)
    chance = min(size * rest / (size * fidelity - 1), size**2 / (size**2 - 1))
    return decay @ depolarising(chance, len(qubits)) @ gate_transfer(name)


@cache
def _reads_zero(device: str) -> Floats:
    """Return (n_qubits, 2): the chance of reading 0 from |0⟩, and from |1⟩."""
    target = snapshot(device).target
    errors = np.array([target["measure"][(q,)].error or 0.0 for q in range(target.num_qubits)])
    return np.column_stack([1 - errors, errors])
