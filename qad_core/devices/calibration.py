"""A stored calibration as noise: Qiskit Aer's errors for each gate of the transpiled circuit.

Aer makes the channels, and qad's density simulator evolves them once per row, not once per pair.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import require
from qad_core.devices.programs import DeviceProgram, assemble, halves, programs, support
from qad_core.devices.snapshots import calibrated_on, snapshot
from qad_core.devices.tasks import LEVEL, Expectations, Observer, TaskResult
from qad_core.devices.transpiling import Compiled, compile_for, count_two_qubit
from qad_core.noise import density
from qad_core.noise.channels import Channel, NoisyCircuit, Step, gate_transfer
from qad_core.noise.expectations import sample_expectations
from qad_core.noise.source import OverlapRequest, sample
from qad_core.quantum.circuit import Circuit


class Calibration(Observer):
    """Holds only names, so that it can travel to a worker."""

    def __init__(self, device: str, seed: int = 0) -> None:
        backend = snapshot(device)
        self._device, self._seed = backend.name, seed
        self.facts: dict[str, Any] = {"device": backend.name, "calibrated": calibrated_on(backend)}
        self.name = f"{backend.name} of {self.facts['calibrated']}"

    def check_fits(self, circuit: Circuit, n_train: int, n_query: int) -> None:
        compiled = _compiled(circuit, self._device, LEVEL)
        density.check_fits(self._noisy(compiled.circuit, compiled.qubits), n_train, n_query)
        self.facts["qubits"] = list(compiled.qubits)
        self.facts["two_qubit_gates"] = 2 * count_two_qubit(compiled.circuit)

    def measure(self, request: OverlapRequest) -> Floats:
        compiled = _compiled(request.circuit, self._device, LEVEL)
        readout = np.ones((len(compiled.qubits), 2))
        for wire in compiled.inputs:
            readout[wire] = _reads_zero(self._device)[compiled.qubits[wire]]
        chances = []
        for scale in request.scales:
            prepare, undo = (self._noisy(half, compiled.qubits) for half in halves(compiled, scale))
            chances.append(density.overlaps(prepare, undo, readout, request.train, request.query))
        return sample(np.array(chances), request.shots, request.seed)

    def observe(self, tasks: Sequence[Expectations]) -> list[TaskResult]:
        """Each observable's shots are drawn by themselves, even where a device would share them."""
        found = []
        for position, task in enumerate(tasks):
            compiled = _compiled(task.circuit, self._device, task.level)
            values = assemble(task, [self._parities(each) for each in programs(task, compiled)])
            seed = np.random.SeedSequence([self._seed, task.repeat, position]).generate_state(1)
            values = sample_expectations(values, task.shots, int(seed[0]))
            found.append(TaskResult(values, count_two_qubit(compiled.circuit)))
        return found

    def _parities(self, program: DeviceProgram) -> Floats:
        state = self._noisy(program.stages[0], program.qubits)
        misread = []
        for wire in program.measured:
            from_zero, from_one = _reads_zero(self._device)[program.qubits[wire]]
            transfer = np.diag([1, 0, 0, from_zero - from_one])
            transfer[3, 0] = from_zero + from_one - 1
            misread.append(Channel((wire,), transfer))
        read = ({program.measured[bit] for bit in support(p)} for p in program.parities or ())
        words = ["".join("IZ"[w in wires] for w in range(state.n_qubits)) for wires in read]
        measured = NoisyCircuit(state.n_qubits, state.nodes, (*state.steps, *misread))
        return density.pauli_values(measured, program.rows, words)

    def _noisy(self, circuit: Circuit, qubits: Sequence[int]) -> NoisyCircuit:
        steps: list[Step] = []
        for gate in circuit.gates:
            if gate.angle is not None:  # RZ, which has no error.
                name, *operands = circuit.nodes[gate.angle]
                steps.append(Channel(gate.wires, _rz(operands[0])) if name == "const" else gate)
            elif gate.name != "barrier":
                where = tuple(qubits[wire] for wire in gate.wires)
                steps.append(Channel(gate.wires[::-1], _pulse(self._device, gate.name, where)))
        return NoisyCircuit(circuit.n_qubits, circuit.nodes, tuple(steps))


@lru_cache(maxsize=128)
def _compiled(circuit: Circuit, device: str, level: int) -> Compiled:
    return compile_for(circuit, snapshot(device), level)


def _rz(angle: float) -> Floats:
    constant, cosine, sine = gate_transfer("rz")
    return constant + cosine * np.cos(angle) + sine * np.sin(angle)


@cache
def _pulse(device: str, name: str, qubits: tuple[int, ...]) -> Floats:
    """Return the transfer matrix of a gate and its error, with Qiskit's last qubit leading."""
    from qiskit.quantum_info import PTM
    from qiskit.transpiler import Target

    # Aer takes seconds to model every gate of a large device, so it is shown just this one.
    whole = snapshot(device).target
    gate, one = whole.operation_from_name(name), Target(qubit_properties=whole.qubit_properties)
    one.add_instruction(gate, {qubits: whole[name][qubits]})
    transfer = PTM(gate).data
    for *_, error in _aer().basic_device_gate_errors(target=one):
        transfer = PTM(error.to_quantumchannel()).data @ transfer
    return np.where(np.abs(transfer) < 1e-15, 0.0, transfer.real)


@cache
def _reads_zero(device: str) -> Floats:
    """Return (n_qubits, 2): the chance of reading 0 from |0⟩, and from |1⟩."""
    target = snapshot(device).target
    chances = np.tile([1.0, 0.0], (target.num_qubits, 1))
    for (qubit,), error in _aer().basic_device_readout_errors(target=target):
        chances[qubit] = error.probabilities[:, 0]
    return chances


def _aer() -> Any:
    return require("qiskit_aer.noise.device", extra="qiskit", purpose="A calibration")
