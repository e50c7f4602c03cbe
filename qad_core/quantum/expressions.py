"""Gate angles as expressions of a row's features.

An expression is an index into a flat table of nodes: `("x", i)` is feature i, `("const", v)` a
number, and `(name, a)` or `(name, a, b)` the NumPy function `name` of earlier nodes. `("w", i)` is
trainable weight i.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from math import isfinite
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError

Node = tuple[Any, ...]

MAX_WEIGHTS = 200_000

_LEAVES = ("x", "const", "w")
_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "pow": "power",
    "mod": "remainder",
}
_FUNCTIONS = (
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "sinh", "cosh", "tanh"),
    *("arcsinh", "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt"),
)
UFUNCS = {name: getattr(np, name) for name in (*_OPERATORS.values(), *_FUNCTIONS, "absolute")}


def check_node(node: Node, position: int, n_features: int) -> None:
    """Raise `ValueError` unless a node from outside refers only to what exists before it."""
    name, *operands = node
    if name == "const":
        sound = len(operands) == 1 and type(operands[0]) in (int, float) and isfinite(operands[0])
    else:
        count = 1 if name in _LEAVES else UFUNCS[name].nin if name in UFUNCS else None
        limit = {"x": n_features, "w": MAX_WEIGHTS}.get(name, position)
        sound = len(operands) == count and all(type(i) is int and 0 <= i < limit for i in operands)
    if not sound:
        raise ValueError(f"node {position} is {list(node)!r:.80}")


def depends_on(nodes: Sequence[Node], leaves: Container[str]) -> list[bool]:
    """Tell for each node whether it is computed from such a leaf: a feature `x` or a weight `w`."""
    found: list[bool] = []
    for name, *operands in nodes:
        found.append(name in leaves if name in _LEAVES else any(found[i] for i in operands))
    return found


class Expressions:
    """A growing node table in which equal expressions share one node."""

    def __init__(self) -> None:
        self._indices: dict[Node, int] = {}

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(self._indices)

    def add(self, node: Node) -> "Symbol":
        return Symbol(self, self._indices.setdefault(node, len(self._indices)))

    def features(self, count: int) -> NDArray[np.object_]:
        return np.array([self.add(("x", i)) for i in range(count)], dtype=object)

    def index(self, value: "Symbol | float") -> int:
        """Return the node of a symbol or a number."""
        return (value if isinstance(value, Symbol) else self.add(("const", float(value)))).index


class Symbol:
    """Stands for a value that depends on the row, and records the arithmetic done with it."""

    __slots__ = ("index", "table")

    def __init__(self, table: Expressions, index: int) -> None:
        self.table, self.index = table, index

    def __neg__(self) -> "Symbol":
        return self.table.add(("multiply", self.table.index(-1.0), self.index))

    def __pos__(self) -> "Symbol":
        return self

    def _branch(self, *_: object) -> NoReturn:
        raise QadError(
            "The feature map branches on x. One circuit must serve every row, so x may only "
            "enter gate angles."
        )

    def __float__(self) -> NoReturn:
        raise QadError(
            "The feature map turns x into a plain number. Use NumPy's functions on x "
            "(np.sin, not math.sin or float), and use it only in gate angles."
        )

    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _branch
    __int__ = __index__ = __round__ = _branch
    __hash__ = object.__hash__


_OPERANDS = Symbol, float, int, Real  # The test for `Real` is slow, so it comes last.


def _recorder(function: str, reflected: bool = False) -> Callable[..., Any]:
    def record(self: Symbol, *others: Any) -> Any:
        for other in others:
            if not isinstance(other, _OPERANDS):
                return NotImplemented
        operands = (*others, self) if reflected else (self, *others)
        return self.table.add((function, *map(self.table.index, operands)))

    return record


for _operator, _function in _OPERATORS.items():
    setattr(Symbol, f"__{_operator}__", _recorder(_function))
    setattr(Symbol, f"__r{_operator}__", _recorder(_function, reflected=True))
# NumPy applies np.sin to an object by calling its `sin` method.
for _function in _FUNCTIONS:
    setattr(Symbol, _function, _recorder(_function))
Symbol.__abs__ = _recorder("absolute")  # type: ignore[attr-defined]


class Evaluator:
    """Computes chosen nodes for many rows, with one NumPy call per function and depth."""

    def __init__(self, nodes: Sequence[Node], wanted: Sequence[int]) -> None:
        self.n_nodes = len(nodes)
        self.wanted = np.array(wanted, dtype=np.intp)
        has_weights = any(node[0] == "w" for node in nodes)
        if has_weights and np.array(depends_on(nodes, ("w",)))[self.wanted].any():
            raise QadError(
                "The circuit has trainable weights without values. Train them, with "
                "quantum.train=auto or `QuantumKernel(train=True)`, or give them values with "
                "`circuit.with_weights(weights)`."
            )
        depths: list[int] = []
        groups = defaultdict(list)
        for index, (name, *operands) in enumerate(nodes):
            depths.append(0 if name in _LEAVES else 1 + max(depths[i] for i in operands))
            if name != "w":
                groups[depths[-1], name].append((index, *operands))
        self.groups = [
            (name, [np.array(column) for column in zip(*members, strict=True)])
            for (_, name), members in sorted(groups.items())
        ]

    def __call__(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Map (n_rows, n_features) to (n_wanted, n_rows). Rows of symbolic objects work too."""
        return self.angles(self.values(rows), rows)

    def values(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return (n_nodes, n_rows)."""
        values = np.empty((self.n_nodes, len(rows)), dtype=rows.dtype)
        with np.errstate(all="ignore"):
            for name, (targets, *operands) in self.groups:
                if name == "x":
                    values[targets] = rows.T[operands[0]]
                elif name == "const":
                    values[targets] = operands[0][:, None]
                else:
                    values[targets] = UFUNCS[name](*(values[i] for i in operands))
        return values

    def angles(self, values: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
        """Pick the wanted nodes from the `values` of these rows."""
        angles = values[self.wanted]
        if angles.dtype != object and not np.isfinite(angles).all():
            row = rows[np.isfinite(angles).all(axis=0).argmin()]
            raise QadError(
                "The feature map gives a gate an angle that is not finite for the row "
                f"{np.array2string(row, threshold=8)}. Scale the rows into the map's domain."
            )
        return angles
