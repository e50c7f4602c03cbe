"""What OpenQASM's expressions stand for: numbers, symbols, qubits, and lists of those."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import openqasm3
from openqasm3 import ast

from qad_core.base.errors import QadError
from qad_core.quantum.expressions import Symbol
from qad_core.quantum.formulas import OPERATORS, function_named

CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau}
CONSTANTS |= {"euler": math.e, "ℇ": math.e}


@dataclass(frozen=True)
class Qubit:
    wire: int


def evaluate(node: Any, names: Mapping[str, Any]) -> Any:
    def value(node: Any) -> Any:
        match node:
            case ast.IntegerLiteral(number) | ast.FloatLiteral(number):
                return number
            case ast.Identifier(name) if name in names:
                return names[name]
            case ast.Identifier(name) if name.startswith("$"):
                return Qubit(int(name[1:]))
            case ast.UnaryExpression(sign, operand) if sign.name == "-":
                return -value(operand)
            case ast.BinaryExpression(sign, left, right) if sign.name in OPERATORS:
                return _arithmetic(sign.name, value(left), value(right))
            case ast.BinaryExpression(sign) if sign.name == "^":
                raise QadError("in OpenQASM 3, a power is written ** and not ^")
            case ast.FunctionCall(name, operands) if function := function_named(name.name):
                return function(*map(value, operands))
            case ast.Cast(kind, operand):
                return cast(kind, value(operand))
            case ast.ArrayLiteral(values) | ast.DiscreteSet(values):
                return list(map(value, values))
            case ast.RangeDefinition(start, end, step):
                by = 1 if step is None else value(step)
                return range(value(start), value(end) + (1 if by > 0 else -1), by)
            case ast.IndexExpression(array, index):
                return part(value(array), index)
            case ast.IndexedIdentifier(array, indices):
                found = value(array)
                for index in indices:
                    found = part(found, index)
                return found
        raise QadError(f"{openqasm3.dumps(node)} is not known")

    def part(array: Any, index: Any) -> Any:
        for each in index if isinstance(index, list) else [index]:
            if not isinstance(array, list):
                raise QadError("only a register or an array has an index")
            if isinstance(each, ast.RangeDefinition):  # Either end may be left out.
                first, last = ast.IntegerLiteral(0), ast.IntegerLiteral(len(array) - 1)
                ends = value(each.start or first), value(each.end or last)
                first, last = (ast.IntegerLiteral(end + len(array) * (end < 0)) for end in ends)
                each = ast.RangeDefinition(first, last, each.step)
            places = value(each)
            several = isinstance(places, list | range)
            array = [_item(array, i) for i in places] if several else _item(array, places)
        return array

    return value(node)


def _item(array: list[Any], place: Any) -> Any:
    if type(place) is not int or not -len(array) <= place < len(array):
        raise QadError(f"an index must be a whole number from 0 to {len(array) - 1}")
    return array[place]


def _arithmetic(sign: str, left: Any, right: Any) -> Any:
    whole = type(left) is type(right) is int
    if whole and sign == "/":
        if left % right:
            raise QadError(f"OpenQASM rounds {left}/{right} down. Write {left}.0/{right}")
        return left // right
    if isinstance(left, list) or isinstance(right, list):
        raise QadError("arithmetic takes single values, not arrays")
    found = OPERATORS[sign](left, right)
    # A whole number stays one, to serve as an index, unless it could grow without end.
    if whole and found % 1 == 0:
        return int(found) if abs(found) < 2**53 else float(found)
    return found


def cast(kind: Any, value: Any) -> Any:
    if isinstance(kind, ast.ArrayType):
        return cast(kind.base_type, value)
    if isinstance(value, list):
        return [cast(kind, each) for each in value]
    if not isinstance(kind, ast.IntType | ast.UintType):
        return value if isinstance(value, Symbol) else float(value)
    if isinstance(value, Symbol):
        raise QadError("an input cannot become a whole number. It may only enter gate angles")
    return int(value)
