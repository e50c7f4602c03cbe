"""Circuit records from Qiskit. Qubit q is wire q."""

from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterExpression, ParameterVector
from qiskit.exceptions import QiskitError

from qad_core.base.errors import QadError
from qad_core.quantum.circuit import GATES, Circuit, CircuitBuilder
from qad_core.quantum.formulas import formula
from qad_core.quantum.weights import weight_names

_UNOBSERVABLE = ("barrier", "delay", "id", "measure")


def from_qiskit(source: Any) -> Circuit:
    """Features and weights are each in the order of `source.parameters`, as Qiskit binds them."""
    if not isinstance(source, QuantumCircuit):
        raise QadError(f"Expected a QuantumCircuit, got a {type(source).__name__}.")
    names = [parameter.name for parameter in source.parameters]
    weights = {name: number for number, name in enumerate(weight_names(names))}
    block = CircuitBuilder(len(names) - len(weights))
    features = iter(block.x)
    values = [block.weight(weights[name]) if name in weights else next(features) for name in names]
    return converted(source, block, values)


def converted(source: QuantumCircuit, block: CircuitBuilder, values: Sequence[Any]) -> Circuit:
    """Add the gates to `block`, with these symbols for the circuit's parameters."""
    if not len(block.x):
        raise QadError(
            "The circuit has no parameters, so every row would give the same state. Leave the "
            "features unbound; in OpenQASM 3, declare each as `input float x0;`."
        )
    # A parameter's own name may be any text, which could not be read back from a formula.
    circuit = _in_own_gates(source.assign_parameters(ParameterVector("_v", len(values))))
    measured = set()
    for instruction in circuit.data:
        wires = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        if instruction.name == "measure":
            measured.update(wires)
        if instruction.name in _UNOBSERVABLE:
            continue
        if instruction.name not in GATES or measured.intersection(wires):
            what = instruction.name if instruction.name not in GATES else "a measurement"
            raise QadError(
                f"The circuit uses {what} before its end, which is no unitary gate. Remove it: a "
                "fidelity kernel compares pure states."
            )
        angles = [
            formula(str(angle), {"_v": values}) if isinstance(angle, ParameterExpression) else angle
            for angle in instruction.params
        ]
        block.add(instruction.name, *wires, angle=angles[0] if angles else None)
    try:
        return block.build(circuit.num_qubits).checked()
    except ValueError as error:
        raise QadError(f"Cannot use the circuit: {error}.") from error


def _in_own_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    while True:
        # A user's gate that is named like a standard one means what its definition says.
        namesakes = {i.name for i in circuit.data if i.name in GATES and not i.is_standard_gate()}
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
