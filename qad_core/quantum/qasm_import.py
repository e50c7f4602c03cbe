"""Circuit records from OpenQASM 3, whose inputs are the features and the weights.

Qiskit's importer knows the gates, their modifiers and definitions. It knows no functions, arrays
or constants, and unrolls no loop, so those are worked out here first: each angle reaches it as a
number, or as an input that stands for the angle's formula.
"""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from copy import deepcopy
from itertools import count, islice
from typing import Any

from qad_core.base.errors import QadError, require
from qad_core.quantum.circuit import MAX_GATES, MAX_QUBITS, Circuit, CircuitBuilder
from qad_core.quantum.expressions import Symbol
from qad_core.quantum.formulas import formula
from qad_core.quantum.weights import weight_names

importer = require("qiskit_qasm3_import", extra="qiskit", purpose="Reading OpenQASM")

import openqasm3  # noqa: E402
from openqasm3 import ast  # noqa: E402

from qad_core.quantum.qiskit_import import converted  # noqa: E402

_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e}


def from_qasm(text: str) -> Circuit:
    """Inputs such as x0, x1, … x10 are features by their numbers; others, in their order."""
    complaint = io.StringIO()
    try:
        with redirect_stderr(complaint):  # The parser prints where the fault is.
            statements = openqasm3.parse(text).statements
        program = _Program(statements)
        body = list(program.unrolled(statements))
        inputs = [
            ast.IODeclaration(ast.IOKeyword.input, ast.FloatType(), ast.Identifier(name))
            for name in program.angles
        ]
        circuit = importer.convert(ast.Program([*inputs, *body]))
    except QadError:
        raise
    except Exception as error:  # The parser and the importer raise many kinds.
        cause = complaint.getvalue().strip() or str(error) or _place(error.__cause__)
        raise QadError(f"This is not OpenQASM 3 that qad can read: {cause[:300]}") from error
    return converted(circuit, program.block, [program.angles[p.name] for p in circuit.parameters])


def _place(error: BaseException | None) -> str:
    token = getattr(error.args[0], "offendingToken", None) if error and error.args else None
    return f"line {token.line} has an unexpected {token.text!r}." if token else "a syntax error."


class _Program:
    def __init__(self, statements: Sequence[Any]) -> None:
        self.angles: dict[str, Symbol] = {}
        self._names: dict[str, Any] = dict(_CONSTANTS)
        self._gate_sizes: dict[str, int] = {}
        self._size = 0
        sizes: dict[str, int | None] = {}
        for statement in statements:
            match statement:
                case ast.ConstantDeclaration(identifier=name, init_expression=value):
                    self._names[name.name] = self._value(value)
                case ast.IODeclaration(ast.IOKeyword.input, ast.ArrayType(dimensions=[size]), name):
                    sizes[name.name] = self._count(size)
                case ast.IODeclaration(ast.IOKeyword.input, _, name):
                    sizes[name.name] = None
        weights = dict.fromkeys(weight_names(list(sizes)))
        features = [key for key in sizes if key not in weights]
        self.block = CircuitBuilder(sum(sizes[key] or 1 for key in features))
        kinds = (features, iter(self.block.x)), (weights, map(self.block.weight, count()))
        for keys, symbols in kinds:
            for key in _in_order(list(keys)):
                row = list(islice(symbols, sizes[key] or 1))
                self._names[key] = row[0] if sizes[key] is None else row

    def unrolled(self, statements: Sequence[Any]) -> Iterator[Any]:
        for statement in statements:
            match statement:
                case ast.IODeclaration(ast.IOKeyword.input) | ast.ConstantDeclaration():
                    continue
                case ast.ForInLoop(set_declaration=ast.RangeDefinition(start, end, step)):
                    by = 1 if step is None else self._value(step)
                    for turn in range(self._value(start), self._value(end) + by // abs(by), by):
                        self._grow(1)
                        self._names[statement.identifier.name] = turn
                        yield from self.unrolled(deepcopy(statement.block))
                    continue
                case ast.QubitDeclaration(size=size) if size is not None:
                    statement.size = ast.IntegerLiteral(self._count(size))
                case ast.QuantumGateDefinition(name, body=body):
                    self._gate_sizes[name.name] = sum(map(self._gate_size, body))
                case ast.QuantumGate():
                    self._grow(self._gate_size(statement))
                    statement.arguments = list(map(self._angle, statement.arguments))
                    for qubit in statement.qubits:
                        for index in getattr(qubit, "indices", ()):
                            if isinstance(index, list):
                                index[:] = map(self._index, index)
                case ast.QuantumPhase(qubits=[]):
                    continue
            yield statement

    def _value(self, expression: Any) -> Any:
        return formula(openqasm3.dumps(expression), self._names)

    def _count(self, expression: Any) -> int:
        if not 0 < (size := self._value(expression)) <= MAX_QUBITS:
            raise QadError(f"A register or an array holds 1 to {MAX_QUBITS:,}, got {size}.")
        return size

    def _index(self, index: Any) -> Any:
        return (
            index
            if isinstance(index, ast.RangeDefinition)
            else ast.IntegerLiteral(self._value(index))
        )

    def _angle(self, expression: Any) -> Any:
        value = self._value(expression)
        if not isinstance(value, Symbol):
            return ast.FloatLiteral(float(value))
        self.angles[name := f"_angle{value.index}"] = value
        return ast.Identifier(name)

    def _gate_size(self, gate: Any) -> int:
        return self._gate_sizes.get(gate.name.name, 1) if isinstance(gate, ast.QuantumGate) else 1

    def _grow(self, gates: int) -> None:
        self._size += gates
        if self._size > MAX_GATES:
            raise QadError(f"The circuit has more than the limit of {MAX_GATES:,} gates.")


def _in_order(names: list[str]) -> list[str]:
    found = [re.fullmatch(r"(.*?)(\d+)(_?)", name) for name in names]
    numbered = {match.string: int(match[2]) for match in found if match}
    if len(numbered) == len(names) and len({match[1] for match in found if match}) == 1:
        return sorted(names, key=numbered.__getitem__)
    return names
