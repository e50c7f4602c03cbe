"""Take a loss's slopes back from a program's factors to its angles, and on to the features.

The slope by a complex number z is ∂L/∂Re z + i·∂L/∂Im z.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.compiling import njit
from qad_core.quantum.expressions import Evaluator
from qad_core.quantum.factors import mix

Complexes = NDArray[np.complex128]

# Each takes a function's operands and its value, and gives its derivative by each operand.
_DERIVATIVES: dict[str, Callable[..., tuple]] = {
    "add": lambda a, b, y: (1, 1),
    "subtract": lambda a, b, y: (1, -1),
    "multiply": lambda a, b, y: (b, a),
    "divide": lambda a, b, y: (1 / b, -y / b),
    "power": lambda a, b, y: (b * a ** (b - 1), y * np.log(a)),
    "remainder": lambda a, b, y: (1, -(a // b)),
    "arctan2": lambda a, b, y: (b / (a * a + b * b), -a / (a * a + b * b)),
    "sin": lambda a, y: (np.cos(a),),
    "cos": lambda a, y: (-np.sin(a),),
    "tan": lambda a, y: (1 + y * y,),
    "arcsin": lambda a, y: (1 / np.cos(y),),
    "arccos": lambda a, y: (-1 / np.sin(y),),
    "arctan": lambda a, y: (1 / (1 + a * a),),
    "sinh": lambda a, y: (np.cosh(a),),
    "cosh": lambda a, y: (np.sinh(a),),
    "tanh": lambda a, y: (1 - y * y,),
    "arcsinh": lambda a, y: (1 / np.cosh(y),),
    "exp": lambda a, y: (y,),
    "expm1": lambda a, y: (y + 1,),
    "log": lambda a, y: (1 / a,),
    "log1p": lambda a, y: (1 / (1 + a),),
    "log2": lambda a, y: (1 / (a * np.log(2)),),
    "log10": lambda a, y: (1 / (a * np.log(10)),),
    "sqrt": lambda a, y: (0.5 / y,),
    "absolute": lambda a, y: (np.sign(a),),
}


def feature_slopes(angles: Evaluator, values: Floats, by_angle: Floats, n_features: int) -> Floats:
    """Map (n_angles, n_rows) slopes to (n_rows, n_features), given the evaluator's `values`.

    Where a function has no finite derivative, as √x at 0, its slope counts as 0.
    """
    slopes, by_feature = np.zeros(values.shape), np.zeros((n_features, values.shape[1]))
    _add_lines(slopes, angles.wanted, by_angle)
    with np.errstate(all="ignore"):
        for name, (targets, *operands) in reversed(angles.groups):
            if name == "x":
                _add_lines(by_feature, operands[0], slopes[targets])
            elif name != "const":
                derivatives = _DERIVATIVES[name](*(values[i] for i in (*operands, targets)))
                for operand, derivative in zip(operands, derivatives, strict=True):
                    _add_lines(slopes, operand, slopes[targets] * derivative)
    return by_feature.T


@njit(nogil=True)
def _add_lines(total: Floats, places: Integers, lines: Floats) -> None:
    for line in range(len(places)):
        into, added = total[places[line]], lines[line]
        for row in range(len(into)):
            into[row] += added[row] if np.isfinite(added[row]) else 0.0


@njit(nogil=True, fastmath={"contract"})
def angle_slopes(
    turns: Floats, starts: Integers, terms: Complexes, term_angles: Integers, by_factor: Complexes
) -> Floats:
    """Undo `factors_at`: map (n_factors, 4, n_rows) slopes, which are used up, to the angles'."""
    n_rows = turns.shape[2]
    out = np.zeros((len(turns), n_rows))
    # The product of each factor's terms before this one.
    before = np.empty((np.diff(starts).max() if len(by_factor) else 0, 4, n_rows), np.complex128)
    for factor in range(len(by_factor)):
        start, stop, slopes = starts[factor], starts[factor + 1], by_factor[factor]
        for term in range(start, stop - 1):
            c, s = turns[term_angles[term], 0], turns[term_angles[term], 1]
            pair = _cells(terms[term, 0]), _cells(terms[term, 1])
            earlier, into = before[term - start], before[term - start + 1]
            for row in range(n_rows):
                matrix = _term(pair, c[row], s[row])
                _put(into, row, _times(matrix, _get(earlier, row)) if term > start else matrix)
        for term in range(stop - 1, start - 1, -1):
            c, s = turns[term_angles[term], 0], turns[term_angles[term], 1]
            pair = _cells(terms[term, 0]), _cells(terms[term, 1])
            earlier, total = before[term - start], out[term_angles[term]]
            for row in range(n_rows):
                slope, change = _get(slopes, row), _term(pair, -0.5 * s[row], 0.5 * c[row])
                if term > start:
                    change = _times(change, _get(earlier, row))
                    _put(slopes, row, _times(_adjoint(_term(pair, c[row], s[row])), slope))
                total[row] += _inner(slope, change)
    return out[:-1]


# A 2 × 2 matrix is the tuple of its four cells here.
_inlined = njit(forceinline=True, fastmath={"contract"})


@_inlined
def _cells(matrix: Complexes) -> Any:
    return matrix[0, 0], matrix[0, 1], matrix[1, 0], matrix[1, 1]


@_inlined
def _get(cells: Complexes, row: int) -> Any:
    return cells[0, row], cells[1, row], cells[2, row], cells[3, row]


@_inlined
def _put(cells: Complexes, row: int, m: Any) -> None:
    cells[0, row], cells[1, row], cells[2, row], cells[3, row] = m


@_inlined
def _term(pair: Any, c: float, s: float) -> Any:
    a, b = pair
    return (
        mix(c, a[0], s, b[0]),
        mix(c, a[1], s, b[1]),
        mix(c, a[2], s, b[2]),
        mix(c, a[3], s, b[3]),
    )


@_inlined
def _times(a: Any, b: Any) -> Any:
    return (
        a[0] * b[0] + a[1] * b[2],
        a[0] * b[1] + a[1] * b[3],
        a[2] * b[0] + a[3] * b[2],
        a[2] * b[1] + a[3] * b[3],
    )


@_inlined
def _adjoint(m: Any) -> Any:
    return m[0].conjugate(), m[2].conjugate(), m[1].conjugate(), m[3].conjugate()


@_inlined
def _inner(a: Any, b: Any) -> float:
    real = a[0].real * b[0].real + a[1].real * b[1].real + a[2].real * b[2].real
    imaginary = a[0].imag * b[0].imag + a[1].imag * b[1].imag + a[2].imag * b[2].imag
    return real + imaginary + a[3].real * b[3].real + a[3].imag * b[3].imag
