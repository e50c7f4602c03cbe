"""Gate angles that are written as text, as Qiskit gives them."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from qad_core.base.errors import QadError
from qad_core.quantum.expressions import UFUNCS

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "**": lambda left, right: (float(left) if type(left) is int else left) ** right,
}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_SPELLINGS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "abs": "absolute"}
_MULTIPLE = re.compile(r"(?:(\d+(?:\.\d+)?)\*)?(\w+\[\d+\]|[^\W\d]\w*)")


def function_named(name: str) -> Callable[..., Any] | None:
    return UFUNCS.get(_SPELLINGS.get(name, name))


def formula(text: str, names: Mapping[str, Any]) -> Any:
    """Work out arithmetic such as `2*sin(x[0])` without running it. `x[0]` is one of the names."""
    # Most angles are a multiple of one feature, and parsing those would be half of all the work.
    if (simple := _MULTIPLE.fullmatch(text)) and simple[2] in names:
        return names[simple[2]] if simple[1] is None else float(simple[1]) * names[simple[2]]

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name) if name in names:
                return names[name]
            case ast.Subscript(ast.Name(name), ast.Constant(index)):
                return names[f"{name}[{index!r}]"]
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return OPERATORS[_SIGNS[type(sign)]](value(left), value(right))
            case ast.Call(ast.Name(name), operands) if function := function_named(name):
                return function(*map(value, operands))
            case ast.Call(ast.Name(name)):
                raise ValueError(f"qad does not know the function {name}")
        raise ValueError(f"{ast.unparse(node)} is not known")

    try:
        return value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise QadError(f"Cannot work out the angle {text[:200]!r}: {error}.") from error
