"""A plan: tasks transpiled once and cut into jobs within IBM's limits.

It is stored, because a later calibration would choose other qubits and other cuts, and the jobs of
an interrupted run would no longer fit together.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any

from pydantic import Field

from qad_core.base.errors import QadError
from qad_core.base.files import write_private
from qad_core.devices.cost import JOB_SECONDS, MAX_EXECUTIONS, SHOT_SECONDS
from qad_core.devices.programs import DeviceProgram, programs
from qad_core.devices.tasks import Task, level_of
from qad_core.devices.transpiling import Compiled, compile_for, count_two_qubit
from qad_core.quantum.circuit import Circuit
from qad_infra.records import DeviceQuote, LedgerRecord
from qad_infra.settings import state_folder

FORMAT_VERSION = 2  # In 1, the results of an overlap were its share of all zeros alone.

# From IBM's guides "Job limits" and "Maximum execution time".
MAX_INSTRUCTIONS = 26_800_000  # per qubit
INSTRUCTIONS = {"rz": 1, "sx": 2, "x": 2, "cx": 5, "cz": 5, "ecr": 5, "barrier": 0}
PER_CIRCUIT_INSTRUCTIONS = 50 + 10  # to initialise, and to measure
MAX_JOB_SECONDS = 3 * 3600
# qad's own. IBM cancels a job at its limit and bills it all the same, so the limit is generous.
LIMIT_FACTOR, LIMIT_SLACK_SECONDS = 2, 6
MAX_ANGLES = 2_000_000  # keeps a request near 20 MB

Tasks = Mapping[str, Task]  # by digest


class Piece(LedgerRecord):
    """Rows `start` to `stop` of one of a task's programs."""

    task: str
    program: int
    start: int
    stop: int


class PlannedJob(LedgerRecord):
    pieces: list[Piece]
    shots: int
    seconds: float

    @property
    def circuits(self) -> int:
        return sum(piece.stop - piece.start for piece in self.pieces)

    @property
    def limit_seconds(self) -> int:
        return min(ceil(LIMIT_FACTOR * self.seconds) + LIMIT_SLACK_SECONDS, MAX_JOB_SECONDS)


class _Placed(LedgerRecord):
    circuit: str
    qubits: tuple[int, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class DevicePlan(LedgerRecord):
    format_version: int = FORMAT_VERSION
    key: str
    device: str = Field(description="The one that was chosen, if the least busy was asked for.")
    width: int
    placed: dict[str, _Placed]
    two_qubit_gates: int = 0
    jobs: list[PlannedJob] = Field(default_factory=list)

    def compiled(self, task: Task) -> Compiled:
        placed = self.placed[_circuit_key(task)]
        return Compiled(
            Circuit.from_json(placed.circuit), placed.qubits, placed.inputs, placed.outputs
        )

    def programs(self, task: Task) -> list[DeviceProgram]:
        return programs(task, self.compiled(task))

    def quote(self, positions: Sequence[int]) -> DeviceQuote:
        jobs = [self.jobs[position] for position in positions]
        return DeviceQuote(
            plan=self.key,
            device=self.device,
            jobs=tuple(positions),
            qubits=max(len(placed.qubits) for placed in self.placed.values()),
            two_qubit_gates=self.two_qubit_gates,
            circuits=sum(job.circuits for job in jobs),
            shots=sum(job.circuits * job.shots for job in jobs),
            seconds=sum(job.seconds for job in jobs),
            limit_seconds=sum(job.limit_seconds for job in jobs),
        )


def key_of(device: str, tasks: Tasks) -> str:
    """Name exactly this work on this device."""
    return hashlib.sha256(json.dumps([device, sorted(tasks)]).encode()).hexdigest()[:32]


def folder_of(key: str) -> Path:
    return state_folder("devices", key)


def make(key: str, tasks: Tasks, backend: Any) -> DevicePlan:
    placed = {}
    for task in tasks.values():
        if not task.shots or task.shots > MAX_EXECUTIONS:
            raise QadError(
                f"A device takes 1 to {MAX_EXECUTIONS:,} shots a circuit, got {task.shots}."
            )
        if (name := _circuit_key(task)) not in placed:
            compiled = compile_for(task.circuit, backend, level_of(task))
            placed[name] = _Placed.model_validate(
                vars(compiled) | {"circuit": compiled.circuit.to_json()}
            )
    device = "ibm_" + backend.name.removeprefix("ibm_")
    plan = DevicePlan(key=key, device=device, width=backend.num_qubits, placed=placed)
    work = {name: plan.programs(task) for name, task in tasks.items()}
    largest = max(sum(map(count_two_qubit, p.stages)) for own in work.values() for p in own)
    jobs = list(_cut(tasks, work, backend))
    return plan.model_copy(update={"jobs": jobs, "two_qubit_gates": largest})


def save(plan: DevicePlan) -> None:
    write_private(folder_of(plan.key) / "plan.json", plan.model_dump_json())


def load(key: str) -> DevicePlan:
    path = folder_of(key) / "plan.json"
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format_version"]) in range(1, FORMAT_VERSION + 1):
            return DevicePlan.model_validate(stored)
    except (OSError, ValueError, KeyError) as error:
        raise QadError(
            f"Cannot read {path} ({type(error).__name__}), so its jobs cannot be used. "
            "`qad devices --forget ID` gives them up."
        ) from error
    raise QadError(
        f"{path} has format version {version}, and this qad reads 1 to {FORMAT_VERSION}."
    )


def _circuit_key(task: Task) -> str:
    return f"{task.circuit.digest()}:{level_of(task)}"


def _cut(
    tasks: Tasks, work: Mapping[str, list[DeviceProgram]], backend: Any
) -> Iterator[PlannedJob]:
    """Fill each job until it meets one of the limits. All of a job's circuits have equal shots."""
    most_seconds = (MAX_JOB_SECONDS - LIMIT_SLACK_SECONDS) / LIMIT_FACTOR - JOB_SECONDS
    limits = MAX_EXECUTIONS, MAX_INSTRUCTIONS, MAX_ANGLES, most_seconds
    for shots in sorted({task.shots or 0 for task in tasks.values()}):
        pieces: list[Piece] = []
        used = [0.0] * len(limits)
        for name in (name for name, task in tasks.items() if task.shots == shots):
            for number, program in enumerate(work[name]):
                needs, start = _needs(program, shots, backend), 0
                while start < program.size:
                    each = zip(limits, used, needs, strict=True)
                    room = min(int((most - taken) // need) for most, taken, need in each if need)
                    if room > 0:
                        count = min(room, program.size - start)
                        piece = Piece(task=name, program=number, start=start, stop=start + count)
                        used = [a + count * b for a, b in zip(used, needs, strict=True)]
                        pieces, start = [*pieces, piece], piece.stop
                    elif pieces:
                        yield PlannedJob(pieces=pieces, shots=shots, seconds=JOB_SECONDS + used[-1])
                        pieces, used = [], [0.0] * len(limits)
                    else:
                        raise QadError(
                            f"One circuit with {shots:,} shots is more than a job on "
                            f"{backend.name} may hold. Use fewer shots or a shorter circuit."
                        )
        yield PlannedJob(pieces=pieces, shots=shots, seconds=JOB_SECONDS + used[-1])


def _needs(program: DeviceProgram, shots: int, backend: Any) -> tuple[int, int, int, float]:
    """Return one circuit's executions, instructions on its busiest qubit, angles and seconds."""
    instructions: Counter[int] = Counter()
    for gate in (gate for stage in program.stages for gate in stage.gates):
        instructions.update(dict.fromkeys(gate.wires, INSTRUCTIONS[gate.name]))
    circuit = program.to_qiskit(backend.num_qubits)
    if not circuit.num_parameters:
        raise QadError("The circuit is the same for every row, so a device has nothing to measure.")
    pause = getattr(backend.configuration(), "default_rep_delay", SHOT_SECONDS)
    length = pause + circuit.estimate_duration(backend.target)
    busiest = PER_CIRCUIT_INSTRUCTIONS + max(instructions.values(), default=0)
    return shots, busiest, circuit.num_parameters, shots * max(length, SHOT_SECONDS)
