"""Circuit records from Qiskit. Qubit q is wire q."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.exceptions import QiskitError
from qiskit.transpiler.passes import UnrollForLoops

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import GATES, Circuit, CircuitBuilder
from qad_core.quantum.formulas import formula
from qad_core.quantum.weights import weight_names

_UNOBSERVABLE = ("barrier", "delay", "id", "measure")
_PLAIN_NAME = re.compile(r"[a-zθ]\[(?:0|[1-9][0-9]*)\]|[a-z]+[0-9]+")  # such as x[3] and x3


class GateList(NamedTuple):
    """A circuit in the record's own gates, with each angle as a number or a formula's text."""

    n_qubits: int
    parameters: tuple[str, ...]  # as the formulas name them
    gates: tuple[tuple[str, tuple[int, ...], str | float | None], ...]

    def record(self, block: CircuitBuilder, values: Sequence[Any]) -> Circuit:
        """Add the gates to `block`, with these symbols for the parameters."""
        if not len(block.x):
            raise QadError(
                "The circuit has no parameters, so every row would give the same state. Leave the "
                "features unbound; in OpenQASM 3, declare each as `input float x0;`."
            )
        names = dict(zip(self.parameters, values, strict=True))
        for name, wires, angle in self.gates:
            block.add(
                name, *wires, angle=formula(angle, names) if isinstance(angle, str) else angle
            )
        try:
            return block.build(self.n_qubits).within_limits()
        except ValueError as error:
            raise QadError(f"Cannot use the circuit: {error}.") from error


def from_qiskit(source: Any) -> Circuit:
    """Features and weights are each in the order of `source.parameters`, as Qiskit binds them."""
    if not isinstance(source, QuantumCircuit):
        raise QadError(f"Expected a QuantumCircuit, got a {type(source).__name__}.")
    return _record(gate_list(source), tuple(parameter.name for parameter in source.parameters))


@lru_cache(maxsize=8)  # by content, since a Qiskit circuit can be edited between two calls
def _record(gates: GateList, names: tuple[str, ...]) -> Circuit:
    weights = {name: number for number, name in enumerate(weight_names(names))}
    block = CircuitBuilder(len(names) - len(weights))
    features = iter(block.x)
    values = [block.weight(weights[name]) if name in weights else next(features) for name in names]
    return gates.record(block, values)


def gate_list(source: QuantumCircuit) -> GateList:
    # A parameter's own name may be any text, which could not be read back from a formula.
    if not all(_PLAIN_NAME.fullmatch(parameter.name) for parameter in source.parameters):
        source = source.assign_parameters(ParameterVector("v", source.num_parameters))
    circuit = _in_own_gates(source)
    wire_of = {qubit: wire for wire, qubit in enumerate(circuit.qubits)}
    gates: list[tuple[str, tuple[int, ...], Any]] = []
    measured: set[int] = set()
    used: set[int] = set()
    for instruction in circuit.data:
        name, wires = instruction.name, tuple(map(wire_of.__getitem__, instruction.qubits))
        if name == "measure":
            measured.update(wires)
        # A qubit starts at 0, so a reset before its first gate changes nothing.
        if name in _UNOBSERVABLE or (name == "reset" and used.isdisjoint(wires)):
            continue
        if name not in GATES or not measured.isdisjoint(wires):
            what = name if name not in GATES else "a measurement"
            raise QadError(
                f"The circuit uses {what} before its end, which is no unitary gate. Remove it: a "
                "fidelity kernel compares pure states."
            )
        used.update(wires)
        [angle] = instruction.params or [None]
        gates.append((name, wires, str(angle) if isinstance(angle, ParameterExpression) else angle))
    names = tuple(parameter.name for parameter in source.parameters)
    return GateList(circuit.num_qubits, names, tuple(gates))


def _in_own_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    while "for_loop" in circuit.count_ops():
        circuit, before = UnrollForLoops()(circuit), circuit
        if circuit == before:
            raise QadError("The circuit has a loop that ends early. Write its gates out.")
    while True:
        # A user's gate that is named like a standard one means what its definition says.
        namesakes = {i.name for i in circuit.data if not i.is_standard_gate() and i.name in GATES}
        if not namesakes:
            break
        circuit, before = circuit.decompose(list(namesakes)), circuit
        if circuit == before:
            raise QadError(f"The circuit's own gate {namesakes.pop()!r} has no definition.")
    if all(name in GATES or name in _UNOBSERVABLE for name in circuit.count_ops()):
        return circuit
    try:
        return transpile(circuit, basis_gates=list(GATES), optimization_level=0)
    except QiskitError as error:
        raise QadError(
            f"The circuit does not decompose into unitary gates: {error.message[:300]}"
        ) from error
