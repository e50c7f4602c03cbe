"""The circuit record: gates, wires and angle expressions, with no data in it."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from qad_core.quantum.expressions import Evaluator, Expressions, Node, Symbol


class GateType(NamedTuple):
    pennylane: str
    # Per wire, the Pauli operator that the gate commutes with there; "-" if there is none.
    axes: str


# The keys are the gates' names in Qiskit and OpenQASM. A rotation is exp(−iθP/2).
GATES = {
    "h": GateType("Hadamard", "-"),
    "x": GateType("PauliX", "X"),
    "y": GateType("PauliY", "Y"),
    "z": GateType("PauliZ", "Z"),
    "sx": GateType("SX", "X"),
    "p": GateType("PhaseShift", "Z"),
    "rx": GateType("RX", "X"),
    "ry": GateType("RY", "Y"),
    "rz": GateType("RZ", "Z"),
    "cx": GateType("CNOT", "ZX"),
    "cz": GateType("CZ", "ZZ"),
    "rxx": GateType("IsingXX", "XX"),
    "ryy": GateType("IsingYY", "YY"),
    "rzz": GateType("IsingZZ", "ZZ"),
}


class Gate(NamedTuple):
    name: str
    wires: tuple[int, ...]
    angle: int | None = None  # a node of the circuit


@dataclass(frozen=True)
class Circuit:
    """Prepares one state per row from |0…0⟩."""

    n_qubits: int
    n_features: int
    nodes: tuple[Node, ...]
    gates: tuple[Gate, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # From the digest, because hashes of text differ between processes and records travel.
        return int(self.digest()[:15], 16)

    def to_json(self) -> str:
        return json.dumps([self.n_qubits, self.n_features, self.nodes, self.gates])

    @classmethod
    def from_json(cls, text: str) -> "Circuit":
        n_qubits, n_features, nodes, gates = json.loads(text)
        gates = tuple(Gate(name, tuple(wires), angle) for name, wires, angle in gates)
        return cls(n_qubits, n_features, tuple(map(tuple, nodes)), gates)

    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    def without_entanglers(self) -> "Circuit":
        """Return the product twin: the same circuit with its one-qubit gates only."""
        return replace(self, gates=tuple(gate for gate in self.gates if len(gate.wires) == 1))

    def bind(self, rows: NDArray[Any]) -> list[tuple[Gate, tuple[NDArray[Any], ...]]]:
        """Pair each gate with its parameters: none, or its angle for every row."""
        wanted = [gate.angle for gate in self.gates if gate.angle is not None]
        angles = iter(Evaluator(self.nodes, wanted)(rows))
        return [(gate, () if gate.angle is None else (next(angles),)) for gate in self.gates]


class CircuitBuilder:
    """Collects gates whose angles are arithmetic on the symbolic row `x`."""

    def __init__(self, n_features: int) -> None:
        self._expressions = Expressions()
        self.gates: list[Gate] = []
        self.x = self._expressions.features(n_features)

    def add(self, name: str, *wires: int, angle: Symbol | float | None = None) -> None:
        node = None if angle is None else self._expressions.index(angle)
        self.gates.append(Gate(name, wires, node))

    def build(self, n_qubits: int, reps: int) -> Circuit:
        return Circuit(n_qubits, len(self.x), self._expressions.nodes, tuple(self.gates) * reps)
