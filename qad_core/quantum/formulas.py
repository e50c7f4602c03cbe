"""Gate angles that are written as text, as Qiskit and OpenQASM give them."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from qad_core.base.errors import QadError
from qad_core.quantum.expressions import UFUNCS


def formula(text: str, names: Mapping[str, Any]) -> Any:
    """Work out arithmetic such as `2*sin(x[0])` on numbers and symbols, without running it."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name) if name in names:
                return names[name]
            case ast.Subscript(array, index):
                return value(array)[value(index)]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return _SIGNS[type(sign)](value(left), value(right))
            case ast.Call(ast.Name(name), operands) if _SPELLINGS.get(name, name) in UFUNCS:
                return UFUNCS[_SPELLINGS.get(name, name)](*map(value, operands))
        raise ValueError(f"{ast.unparse(node)} is not known")

    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (
        SyntaxError,
        ValueError,
        TypeError,
        IndexError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise QadError(f"Cannot work out {text[:200]!r}: {error}.") from error


def _divide(left: Any, right: Any) -> Any:
    if type(left) is type(right) is int:
        if left % right:
            raise ValueError(f"OpenQASM rounds {left}/{right} down. Write {left}.0/{right}")
        return left // right
    return left / right


_SPELLINGS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "abs": "absolute"}
_SIGNS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: _divide,
    ast.Mod: operator.mod,
    ast.Pow: lambda left, right: (float(left) if type(left) is int else left) ** right,
}
