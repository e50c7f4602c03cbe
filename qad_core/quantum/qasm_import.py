"""Circuit records from OpenQASM 3, whose inputs are the features and the weights.

The program is run once, on symbolic inputs: loops are unrolled, and calls of its own gates are
replaced by their bodies. Qiskit then decomposes the standard gates that are left. Qiskit's own
importer would not do, since it knows no functions, arrays or constants.
"""

import io
import itertools
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stderr
from math import prod
from typing import Any, NamedTuple

import numpy as np

from qad_core.base.errors import QadError, require
from qad_core.base.text import count
from qad_core.quantum.circuit import MAX_GATES, MAX_QUBITS, Circuit, CircuitBuilder
from qad_core.quantum.expressions import Symbol
from qad_core.quantum.weights import weight_names

openqasm3 = require("openqasm3", extra="qiskit", purpose="Reading OpenQASM")

from openqasm3 import ast  # noqa: E402
from qiskit import QuantumCircuit  # noqa: E402
from qiskit.circuit import Gate, Measure, Parameter, Reset  # noqa: E402
from qiskit.circuit.library import get_standard_gate_name_mapping  # noqa: E402

from qad_core.quantum.qasm_values import CONSTANTS, Qubit, cast, evaluate  # noqa: E402
from qad_core.quantum.qiskit_import import gate_list  # noqa: E402

# More than stdgates.inc has, since people write `rzz` as they do in Qiskit.
_STANDARD = {
    name: gate for name, gate in get_standard_gate_name_mapping().items() if isinstance(gate, Gate)
}
_STANDARD |= {
    alias: _STANDARD[name]
    for alias, name in {"U": "u", "CX": "cx", "phase": "p", "cphase": "cp"}.items()
}
_INCLUDES = "stdgates.inc", "qelib1.inc"
_VERSION_2 = (
    "This is OpenQASM 2, which has no inputs for the features. Start the file with `OPENQASM 3;`, "
    "and declare each feature as `input float x0;`. From Qiskit, export it with `qasm3.dumps`."
)

Names = ChainMap[str, Any]


class _Step(NamedTuple):
    operation: Any  # Qiskit's
    qubits: Sequence[int]


def from_qasm(text: str) -> Circuit:
    """Inputs such as x0, x1, … x10 are features by their numbers; others, in their order."""
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):  # The parser prints where the fault is.
            parsed = openqasm3.parse(text)
    except Exception as error:  # The parser raises many kinds.
        if re.search(r"^\s*OPENQASM\s+2", text, re.MULTILINE):
            raise QadError(_VERSION_2) from error
        cause = complaint.getvalue().strip() or str(error) or _place(error.__cause__)
        raise QadError(f"This is not OpenQASM 3 that qad can read: {cause[:300]}") from error
    program = _Program()
    try:
        steps = program.run(parsed.statements)
    except Exception as error:  # So do arithmetic on the file's values, and Qiskit's gates.
        cause = str(error).strip("'\".")[:300]
        raise QadError(f"Cannot use line {program.line} of the OpenQASM: {cause}.") from error
    circuit = QuantumCircuit(program.n_qubits, 1)
    for operation, qubits in steps:
        circuit.append(operation, qubits, [0] * operation.num_clbits, copy=False)
    return gate_list(circuit).record(program.block, [program.angles[p] for p in circuit.parameters])


def _place(error: BaseException | None) -> str:
    token = getattr(error.args[0], "offendingToken", None) if error and error.args else None
    return f"line {token.line} has an unexpected {token.text!r}." if token else "a syntax error."


class _Program:
    def __init__(self) -> None:
        self.angles: dict[Parameter, Symbol] = {}
        self.block = CircuitBuilder(0)
        self.n_qubits = self.line = self._size = 0
        self._names: Names = ChainMap(dict(CONSTANTS))
        self._gates: dict[str, Any] = {}

    def run(self, statements: Sequence[Any]) -> list[_Step]:
        self._declare_inputs(statements)
        return list(self._steps(statements, self._names))

    def _declare_inputs(self, statements: Sequence[Any]) -> None:
        shapes: dict[str, list[int]] = {}
        for statement in statements:
            self.line = statement.span.start_line
            match statement:
                case ast.ConstantDeclaration():
                    self._declare(statement, self._names)
                case ast.IODeclaration(ast.IOKeyword.input, kind, name):
                    shapes[name.name] = list(map(self._count, getattr(kind, "dimensions", ())))
                    self._grow(prod(shapes[name.name]))
        weights = dict.fromkeys(weight_names(list(shapes)))
        features = [key for key in shapes if key not in weights]
        self.block = CircuitBuilder(sum(prod(shapes[key]) for key in features))
        kinds = (features, iter(self.block.x)), (weights, map(self.block.weight, itertools.count()))
        for keys, symbols in kinds:
            for key in _in_order(list(keys)):
                row = np.array(list(itertools.islice(symbols, prod(shapes[key]))), dtype=object)
                self._names[key] = row.reshape(shapes[key]).tolist()

    def _steps(self, statements: Iterable[Any], names: Names) -> Iterator[_Step]:
        for statement in statements:
            self.line = statement.span.start_line if statement.span else self.line
            self._grow(1)
            match statement:
                case ast.QuantumGate() | ast.QuantumPhase():
                    yield from self._calls(statement, names)
                case ast.ForInLoop(identifier=name, set_declaration=values, block=body):
                    for value in evaluate(values, names):
                        self._grow(not body)
                        yield from self._steps(body, names.new_child({name.name: value}))
                case ast.QuantumReset(qubits):
                    yield from (_Step(Reset(), each) for each in self._operands([qubits], names))
                case (
                    ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement(qubits))
                    | ast.ClassicalDeclaration(init_expression=ast.QuantumMeasurement(qubits))
                ):
                    yield from (_Step(Measure(), each) for each in self._operands([qubits], names))
                case _:
                    self._declare(statement, names)

    def _declare(self, statement: Any, names: Names) -> None:
        match statement:
            case ast.QubitDeclaration(name, size):
                wires = range(self.n_qubits, self.n_qubits + (self._count(size) if size else 1))
                self._widen(wires.stop)
                names[name.name] = list(map(Qubit, wires)) if size else Qubit(wires.start)
            case ast.QuantumGateDefinition(name):
                # A body sees only the gates before it, so that a gate cannot call itself.
                self._gates = self._gates | {name.name: (statement, self._gates)}
            case (
                ast.ClassicalDeclaration(type=ast.BitType())
                | ast.ClassicalDeclaration(init_expression=None)
            ):
                pass
            case ast.ConstantDeclaration(kind, name, value) | ast.ClassicalDeclaration(
                kind, name, value
            ):
                names[name.name] = cast(kind, evaluate(value, names))
            case ast.AliasStatement(name, value):
                names[name.name] = evaluate(value, names)
            case ast.Include(file) if file in _INCLUDES:
                pass
            case ast.IODeclaration() | ast.QuantumBarrier() | ast.DelayInstruction():
                pass
            case _:
                raise QadError(
                    f"qad does not read `{openqasm3.dumps(statement).splitlines()[0][:60]}`. A "
                    "circuit may have declarations, gates, gate definitions, `for` loops and "
                    "final measurements"
                )

    def _calls(self, call: Any, names: Names) -> Iterator[_Step]:
        """Yield the standard gates behind a call, once for each qubit of its registers."""
        is_phase = isinstance(call, ast.QuantumPhase)
        name = "global_phase" if is_phase else call.name.name
        values = [
            evaluate(each, names) for each in ([call.argument] if is_phase else call.arguments)
        ]
        modifiers = [
            (each.modifier.name, 1 if each.argument is None else evaluate(each.argument, names))
            for each in call.modifiers
        ]
        for qubits in self._operands(call.qubits, names):
            if len(set(qubits)) < len(qubits):
                raise QadError(f"{name} gets the same qubit twice")
            yield from self._modified(modifiers, name, values, qubits)

    def _modified(
        self, modifiers: Sequence[tuple[str, Any]], name: str, values: list[Any], qubits: list[int]
    ) -> list[_Step]:
        if not modifiers:
            return self._plain(name, values, qubits)
        (kind, number), *rest = modifiers
        if isinstance(number, Symbol):
            raise QadError(f"{kind} takes a constant")
        if kind in ("ctrl", "negctrl"):
            self._grow(number**2)
            state = 0 if kind == "negctrl" else None
            return [
                _Step(gate.control(number, None, state, annotated=True), [*qubits[:number], *own])
                for gate, own in self._modified(rest, name, values, qubits[number:])
            ]
        steps, power = self._modified(rest, name, values, qubits), -1 if kind == "inv" else number
        if power != int(power):
            if len(steps) != 1:
                raise QadError(f"only a standard gate can be raised to the power {power}")
            return [_Step(steps[0].operation.power(power), steps[0].qubits)]
        if power < 0:
            steps = [_Step(gate.inverse(), own) for gate, own in reversed(steps)]
        self._grow(max(abs(int(power)) - 1, 0) * len(steps))
        return steps * abs(int(power))

    def _plain(self, name: str, values: list[Any], qubits: list[int]) -> list[_Step]:
        if name in self._gates:
            definition, earlier = self._gates[name]
            _check_call(name, len(definition.arguments), len(definition.qubits), values, qubits)
            own = (each.name for each in (*definition.arguments, *definition.qubits))
            names = self._names.new_child(
                dict(zip(own, [*values, *map(Qubit, qubits)], strict=True))
            )
            self._gates, later = earlier, self._gates
            steps = list(self._steps(definition.body, names))
            self._gates = later
            return steps
        if (gate := _STANDARD.get(name)) is None:
            raise QadError(f"the gate {name} is not defined")
        qubits = qubits if gate.num_qubits else []  # A global phase may name any qubits.
        _check_call(name, len(gate.params), gate.num_qubits, values, qubits)
        return [_Step(gate.base_class(*map(self._angle, values)), qubits)]

    def _operands(self, operands: Sequence[Any], names: Names) -> list[list[int]]:
        """Return the qubits of each application. A register stands for each of its qubits."""
        found = [evaluate(each, names) for each in operands]
        sizes = {len(each) for each in found if isinstance(each, list)} or {1}
        if len(sizes) > 1:
            raise QadError("its registers differ in size")
        self._grow(max(sizes) - 1)
        rows = [[q[i] if isinstance(q, list) else q for q in found] for i in range(max(sizes))]
        if not all(isinstance(qubit, Qubit) for row in rows for qubit in row):
            raise QadError("a gate acts on something that is no qubit")
        self._widen(max((qubit.wire + 1 for row in rows for qubit in row), default=0))
        return [[qubit.wire for qubit in row] for row in rows]

    def _angle(self, value: Any) -> Any:
        if not isinstance(value, Symbol):
            return float(value)
        self.angles[parameter := Parameter(f"angle{len(self.angles)}")] = value
        return parameter

    def _count(self, expression: Any) -> int:
        if not 0 < (size := evaluate(expression, self._names)) <= MAX_QUBITS:
            raise QadError(f"a register or an array holds 1 to {MAX_QUBITS:,}, got {size}")
        return size

    def _widen(self, n_qubits: int) -> None:
        self.n_qubits = max(self.n_qubits, n_qubits)
        if self.n_qubits > MAX_QUBITS:
            raise QadError(f"a circuit has 1 to {MAX_QUBITS:,} qubits")

    def _grow(self, gates: int) -> None:
        self._size += gates
        if self._size > MAX_GATES:
            raise QadError(f"the circuit has more than the limit of {MAX_GATES:,} gates")


def _check_call(name: str, n_angles: int, n_qubits: int, values: list, qubits: list) -> None:
    if (len(values), len(qubits)) != (n_angles, n_qubits):
        raise QadError(
            f"{name} takes {count(n_angles, 'angle')} and {count(n_qubits, 'qubit')}, and got "
            f"{len(values)} and {len(qubits)}"
        )


def _in_order(names: list[str]) -> list[str]:
    found = [re.fullmatch(r"(.*?)(\d+)(_?)", name) for name in names]
    numbered = {match.string: int(match[2]) for match in found if match}
    if len(numbered) == len(names) and len({match[1] for match in found if match}) == 1:
        return sorted(names, key=numbered.__getitem__)
    return names
