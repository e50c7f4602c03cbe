"""The values of a program's factors for a batch of rows."""

import math

import numpy as np
from numpy.typing import NDArray

from qad_core.numerics.compiling import njit
from qad_core.quantum.engine import Rows
from qad_core.quantum.simplify import Program

_BATCH_BYTES = 2**20  # of working arrays, so that a batch stays in a core's cache


def factor_values(program: Program, rows: Rows) -> NDArray[np.complex128]:
    """Return (n_factors, 4, n_rows); cell (i, j) of a factor is at 2i + j."""
    return factors_at(program, half_turns(program.angles(rows)))


def factors_at(program: Program, turns: NDArray[np.float64]) -> NDArray[np.complex128]:
    """The same, from the `half_turns` of the program's angles."""
    values = np.empty((program.n_factors, 4, turns.shape[2]), dtype=np.complex128)
    _multiply(turns, program.starts, program.terms, program.term_angles, values)
    return values


def factor_seconds(program: Program) -> float:
    """Estimate one core's time for one row."""
    return 2e-9 * program.angles.n_nodes + 14e-9 * len(program.terms)


def batch_rows(program: Program) -> int:
    """Return how many rows to pass to `factor_values` at once."""
    return max(1, _BATCH_BYTES // (8 * program.angles.n_nodes + 64 * program.n_factors))


@njit(nogil=True, fastmath={"contract"})
def half_turns(angles: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return (n_angles + 1, 2, n_rows): cos(θ/2) and sin(θ/2). The last line is for θ = 0."""
    n_angles, n_rows = angles.shape
    turns = np.empty((n_angles + 1, 2, n_rows))
    for angle in range(n_angles + 1):
        before, cos, sin = 0.0, 1.0, 0.0
        for row in range(n_rows):
            half = 0.5 * angles[angle, row] if angle < n_angles else 0.0
            if half != before:  # A weight is the same for every row.
                before, cos, sin = half, math.cos(half), math.sin(half)
            turns[angle, 0, row], turns[angle, 1, row] = cos, sin
    return turns


@njit(nogil=True, fastmath={"contract"})
def _multiply(
    turns: NDArray[np.float64],
    starts: NDArray[np.int64],
    terms: NDArray[np.complex128],
    term_angles: NDArray[np.int64],
    values: NDArray[np.complex128],
) -> None:
    n_rows = turns.shape[2]
    for factor in range(len(values)):
        out = values[factor]
        for term in range(starts[factor], starts[factor + 1]):
            c, s = turns[term_angles[term], 0], turns[term_angles[term], 1]
            first, second = terms[term, 0], terms[term, 1]
            for row in range(n_rows):
                m00 = mix(c[row], first[0, 0], s[row], second[0, 0])
                m01 = mix(c[row], first[0, 1], s[row], second[0, 1])
                m10 = mix(c[row], first[1, 0], s[row], second[1, 0])
                m11 = mix(c[row], first[1, 1], s[row], second[1, 1])
                if term > starts[factor]:
                    v00, v01, v10, v11 = out[0, row], out[1, row], out[2, row], out[3, row]
                    m00, m01 = m00 * v00 + m01 * v10, m00 * v01 + m01 * v11
                    m10, m11 = m10 * v00 + m11 * v10, m10 * v01 + m11 * v11
                out[0, row], out[1, row], out[2, row], out[3, row] = m00, m01, m10, m11


@njit(fastmath={"contract"})
def mix(c: float, first: complex, s: float, second: complex) -> complex:
    return complex(c * first.real + s * second.real, c * first.imag + s * second.imag)
