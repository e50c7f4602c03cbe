"""Evolve Pauli vectors through fused steps, with a row in each vector lane.

Entry i of a state holds LANES numbers from `LANES * i` on, and digit d of i, in base 4, is the
Pauli operator on the d-th wire to have joined.
"""

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.compiling import njit
from qad_core.quantum.statevector.lanes import LANES, by_bit, load, store

_compiled = njit(nogil=True, fastmath={"contract"}, error_model="numpy")

_MATRIX = 256 * LANES
SCRATCH = 3 * _MATRIX


def state_size(n_digits: int) -> int:
    return LANES * 4 ** max(n_digits, 3)  # `_apply` takes four values of a third digit at once.


@_compiled
def evolve(
    out: Floats,
    kept: Integers,
    state: Floats,
    scratch: Floats,
    initial: Floats,
    whole: Floats,
    cosines: Floats,
    sines: Floats,
    steps: Integers,
    angles: Integers,
    starts: Integers,
    columns: Integers,
    coefficients: Floats,
) -> None:
    """Write the entries `kept` of each row's final vector into `out`.

    The vectors start as the product of `initial`, which is (n_digits, 4), or as `whole` unless that
    is empty. `cosines` and `sines` are (blocks of rows, angles, LANES), and `angles` gives each
    term's position in them. The other tables are those of `Fused`.
    """
    matrix, values, held = scratch[:_MATRIX], scratch[_MATRIX:], scratch[2 * _MATRIX :]
    own_starts, own_columns = np.zeros(17, np.int64), np.empty(256, np.int64)
    for block in range(len(cosines)):
        state[: 64 * LANES] = 0.0
        state[:LANES] = 1.0
        joined = len(initial) if len(whole) else 0
        for entry in range(len(whole)):
            store(state, LANES * entry, by_bit(state, 0, whole[entry], whole[entry]))
        for step in range(len(steps)):
            first, second = steps[step, 0], steps[step, 1]
            while joined <= max(first, second):
                _join(state, LANES << 2 * joined, initial[joined])
                joined += 1
            matrix[:] = 0.0
            for i in range(16):
                matrix[17 * i * LANES : (17 * i + 1) * LANES] = 1.0
            for term in range(steps[step, 2], steps[step, 3]):
                rows = starts[16 * term : 16 * term + 17]
                cos, sin = (
                    load(cosines[block], LANES * angles[term]),
                    load(sines[block], LANES * angles[term]),
                )
                for entry in range(rows[0], rows[16]):
                    a, b, c = coefficients[entry, 0], coefficients[entry, 1], coefficients[entry, 2]
                    value = by_bit(state, 0, b, b) * cos + by_bit(state, 0, c, c) * sin
                    store(values, LANES * (entry - rows[0]), by_bit(state, 0, a, a) + value)
                _apply(matrix, 4, 3, 2, rows, columns, values, held)
            _compress(matrix, own_starts, own_columns, values)
            _apply(state, max(joined, 3), first, second, own_starts, own_columns, values, held)
        _spread(state, kept, out[block * LANES : (block + 1) * LANES])


@_compiled
def _join(state: Floats, size: int, vector: Floats) -> None:
    for digit in range(3, -1, -1):
        factor = by_bit(state, 0, vector[digit], vector[digit])
        for i in range(0, size, LANES):
            store(state, digit * size + i, factor * load(state, i))


@_compiled
def _compress(matrix: Floats, starts: Integers, columns: Integers, values: Floats) -> None:
    """List the entries that are not zero in every lane."""
    count = 0
    for entry in range(256):
        present = False
        for lane in range(LANES):
            present |= matrix[np.uint64(LANES * entry + lane)] != 0.0
        store(values, LANES * count, load(matrix, LANES * entry))
        columns[count] = entry & 15
        count += present
        starts[(entry >> 4) + 1] = count


@_compiled
def _apply(
    state: Floats,
    n_digits: int,
    first: int,
    second: int,
    starts: Integers,
    columns: Integers,
    values: Floats,
    held: Floats,
) -> None:
    """Multiply two digits by a sparse matrix, whose `values` begin with entry `starts[0]`."""
    third = 0
    while third in (first, second):
        third += 1
    high, low, side = LANES << 2 * first, LANES << 2 * second, LANES << 2 * third
    taken = 3 * (high | low | side) | LANES - 1
    zero, base = by_bit(state, 0, 0.0, 0.0), 0
    while base < LANES << 2 * n_digits:
        for i in range(16):
            at = base + (i >> 2) * high + (i & 3) * low
            for j in range(4):
                store(held, LANES * (4 * i + j), load(state, at + j * side))
        for i in range(16):
            a = b = c = d = zero
            for entry in range(starts[i], starts[i + 1]):
                value = load(values, LANES * (entry - starts[0]))
                source = 4 * LANES * columns[np.uint64(entry)]
                a = a + value * load(held, source)
                b = b + value * load(held, source + LANES)
                c = c + value * load(held, source + 2 * LANES)
                d = d + value * load(held, source + 3 * LANES)
            at = base + (i >> 2) * high + (i & 3) * low
            store(state, at, a)
            store(state, at + side, b)
            store(state, at + 2 * side, c)
            store(state, at + 3 * side, d)
        base = (base | taken) + 1 & ~taken


@_compiled
def _spread(state: Floats, kept: Integers, out: Floats) -> None:
    """Give each lane its own row, in tiles that stay in the first-level cache."""
    for start in range(0, len(kept), 128):
        tile = kept[start : start + 128]
        for lane in range(len(out)):
            row = out[lane, start : start + 128]
            for i in range(len(tile)):
                row[i] = state[np.uint64(LANES * tile[i] + lane)]
