"""The circuit record: gates, wires, angle expressions and weights, with no data in it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.quantum.expressions import UFUNCS, Evaluator, Expressions, Node, Symbol, check_node

MAX_QUBITS = 4_096
MAX_GATES = 200_000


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


ROTATIONS = ("p", "rx", "ry", "rz", "rxx", "ryy", "rzz")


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
        """Read what `to_json` wrote."""
        try:
            n_qubits, n_features, nodes, gates = json.loads(text)
            gates = tuple(Gate(name, tuple(wires), angle) for name, wires, angle in gates)
            return cls(n_qubits, n_features, tuple(map(tuple, nodes)), gates).checked()
        except (ValueError, TypeError, RecursionError) as error:
            raise QadError(
                f"This is not a circuit as `qad circuit --out FILE.json` writes one: {error}."
            ) from error

    def within_limits(self) -> "Circuit":
        """Raise `ValueError` for a circuit that is too large, or holds an infinite number."""
        if not all(
            type(n) is int and 0 < n <= MAX_QUBITS for n in (self.n_qubits, self.n_features)
        ):
            raise ValueError(f"a circuit has 1 to {MAX_QUBITS:,} qubits and features")
        if len(self.gates) > MAX_GATES:
            raise ValueError(f"a circuit has at most {MAX_GATES:,} gates")
        if not all(isfinite(node[1]) for node in self.nodes if node[0] == "const"):
            raise ValueError("an angle's numbers must be finite")
        return self

    def checked(self) -> "Circuit":
        """Raise `ValueError` for a record from outside that compiled code could not trust."""
        replace(self, nodes=()).within_limits()
        for position, node in enumerate(self.nodes):
            check_node(node, position, self.n_features)
        for position, (name, wires, angle) in enumerate(self.gates):
            sound = name in GATES and len(set(wires)) == len(wires) == len(GATES[name].axes)
            sound &= all(type(wire) is int and 0 <= wire < self.n_qubits for wire in wires)
            if name in ROTATIONS:
                sound &= type(angle) is int and 0 <= angle < len(self.nodes)
            if not sound or (name not in ROTATIONS and angle is not None):
                raise ValueError(f"gate {position} is {[name, wires, angle]!r:.80}")
        return self

    def digest(self) -> str:
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    def without_entanglers(self) -> "Circuit":
        """Return the product twin: the gates that act on one qubit, however the rest is spelt."""
        from qad_core.quantum.entanglers import one_qubit_gates

        return replace(self, gates=one_qubit_gates(self.gates))

    @cached_property
    def features_read(self) -> tuple[int, ...]:
        """The features that some gate's angle depends on."""
        needed = {gate.angle for gate in self.gates}
        features = set()
        for position in reversed(range(len(self.nodes))):
            name, *operands = self.nodes[position]
            if position in needed and name == "x":
                features.add(operands[0])
            elif position in needed and name not in ("const", "w"):
                needed.update(operands)
        return tuple(sorted(features))

    def without_unread_features(self) -> "Circuit":
        """Return the circuit that takes only `features_read`, in their order."""
        places = {feature: place for place, feature in enumerate(self.features_read)}
        nodes = (("x", places.get(n[1], 0)) if n[0] == "x" else n for n in self.nodes)
        return replace(self, n_features=len(places), nodes=tuple(nodes))

    @cached_property
    def n_weights(self) -> int:
        return 1 + max((node[1] for node in self.nodes if node[0] == "w"), default=-1)

    def weight_of(self, gate: Gate) -> int | None:
        """Return the number of the weight that is this gate's angle, if one is."""
        if gate.angle is None or self.nodes[gate.angle][0] != "w":
            return None
        return self.nodes[gate.angle][1]

    def with_weights(self, weights: Any) -> "Circuit":
        """Return the circuit with these numbers in place of its weights: a plain feature map."""
        if len(weights) != self.n_weights:
            raise QadError(f"The circuit has {self.n_weights} weights, got {len(weights)} values.")
        nodes = list(self.nodes)
        # Arithmetic on weights alone becomes a number too, which a kernel can cancel or fuse.
        for position, (name, *operands) in enumerate(nodes):
            if name == "w":
                value = weights[operands[0]]
            elif name in UFUNCS and all(nodes[i][0] == "const" for i in operands):
                with np.errstate(all="ignore"):
                    value = UFUNCS[name](*(float(nodes[i][1]) for i in operands))
            else:
                continue
            if not np.isfinite(value):
                raise QadError("With these weights, a gate's angle is not finite.")
            nodes[position] = ("const", float(value))
        return replace(self, nodes=tuple(nodes))

    def weights_as_features(self) -> "Circuit":
        """Return the circuit whose rows hold the features and then the weights."""
        n = self.n_features
        nodes = (("x", n + node[1]) if node[0] == "w" else node for node in self.nodes)
        return replace(self, n_features=n + self.n_weights, nodes=tuple(nodes))

    def with_features(self, features: Callable[["CircuitBuilder"], Any]) -> "Circuit":
        """Return the circuit with each feature replaced by a formula, such as a multiple of it."""
        block = CircuitBuilder(self.n_features)
        symbols = features(block)
        places: list[int] = []
        for name, *operands in self.nodes:
            own = [places[i] for i in operands] if name in UFUNCS else operands
            places.append((symbols[own[0]] if name == "x" else block.table.add((name, *own))).index)
        gates = (g if g.angle is None else g._replace(angle=places[g.angle]) for g in self.gates)
        return replace(self, nodes=block.table.nodes, gates=tuple(gates))

    def bind(self, rows: NDArray[Any]) -> list[tuple[Gate, tuple[NDArray[Any], ...]]]:
        """Pair each gate with its parameters: none, or its angle for every row."""
        wanted = [gate.angle for gate in self.gates if gate.angle is not None]
        angles = iter(Evaluator(self.nodes, wanted)(rows))
        return [(gate, () if gate.angle is None else (next(angles),)) for gate in self.gates]


class CircuitBuilder:
    """Collects gates whose angles are arithmetic on the symbolic row `x`."""

    def __init__(self, n_features: int) -> None:
        self.table = Expressions()
        self.gates: list[Gate] = []
        self.x = self.table.features(n_features)

    def add(self, name: str, *wires: int, angle: Symbol | float | None = None) -> None:
        node = None if angle is None else self.table.index(angle)
        self.gates.append(Gate(name, wires, node))

    def weight(self, number: int) -> Symbol:
        """Return a trainable weight, which angles may use as they use `x`."""
        return self.table.add(("w", int(number)))

    def add_trainable(self, name: str, *wires: int, weight: int) -> None:
        """Add a rotation whose angle is weight number `weight`. Gates may share a weight."""
        self.add(name, *wires, angle=self.weight(weight))

    def build(self, n_qubits: int, reps: int = 1) -> Circuit:
        return Circuit(n_qubits, len(self.x), self.table.nodes, tuple(self.gates) * reps)
