"""Compiled sweeps over one state.

A state is a flat array: 2ⁿ real parts, then 2ⁿ imaginary parts unless the circuit is real. Wire q
is bit q of an amplitude's index, and n is at least LANE_BITS.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.compiling import njit
from qad_core.quantum.simplify import Kind
from qad_core.quantum.statevector.lanes import LANE_BITS, LANES, by_bit, load, partners, store

State = NDArray[Any]
Complexes = NDArray[np.complex128]

_MATRIX, _PHASE = int(Kind.MATRIX), int(Kind.PHASE)
_CACHED_BITS = 11  # 2¹¹ complex amplitudes fit a first-level cache
GATHER_BITS = 6

_compiled = njit(nogil=True, fastmath={"contract"}, error_model="numpy")


@_compiled
def prepare(
    states: State,
    scratch: State,
    n: int,
    values: Complexes,
    layers: Integers,
    operations: Integers,
    gathers: Integers,
) -> None:
    """Fill `states`, one line per row of the factor `values`.

    A line of `layers` is (kind, start, stop): a range of `operations`, whose lines are (wire, wire,
    factor, whether it is real), or for CNOTs the line `start` of `gathers`.
    """
    columns, pairs = np.empty((n, 2), np.complex128), np.empty((n, n, 2), np.complex128)
    for row in range(len(states)):
        state = states[row]
        for wire in range(n):
            columns[wire, 0], columns[wire, 1] = 1, 0
        for i in range(layers[0, 1], layers[0, 2]):
            wire, factor = operations[i, 0], operations[i, 2]
            columns[wire, 0], columns[wire, 1] = values[factor, 0, row], values[factor, 2, row]
        _product(state, 1 << n, 0, n, columns, 1 + 0j)
        for layer in range(1, len(layers)):
            kind, start, stop = layers[layer, 0], layers[layer, 1], layers[layer, 2]
            if kind == _MATRIX:
                _matrices(state, n, values, row, operations[start:stop])
            elif kind == _PHASE:
                _phase_vector(scratch, n, values, row, operations[start:stop], pairs)
                _multiply(state, 0, scratch, 1 << n, 1 << n)
            else:
                _gather(state, scratch, n, gathers[start])


@_compiled
def _product(out: State, size: int, start: int, n: int, pairs: Complexes, scale: complex) -> None:
    """Write `scale` times the Kronecker product of the first n `pairs` at `start`."""
    is_complex = len(out) > size
    for i in range(min(LANES, 1 << n)):
        value = scale
        for bit in range(min(LANE_BITS, n)):
            value *= pairs[bit, i >> bit & 1]
        out[start + i] = value.real
        if is_complex:
            out[size + start + i] = value.imag
    for bit in range(LANE_BITS, n):
        half, a, b = 1 << bit, pairs[bit, 0], pairs[bit, 1]
        ar, ai = by_bit(out, 0, a.real, a.real), by_bit(out, 0, a.imag, a.imag)
        br, bi = by_bit(out, 0, b.real, b.real), by_bit(out, 0, b.imag, b.imag)
        for i in range(start, start + half, LANES):
            re = load(out, i)
            if is_complex:
                im = load(out, size + i)
                store(out, i, ar * re - ai * im)
                store(out, size + i, ar * im + ai * re)
                store(out, half + i, br * re - bi * im)
                store(out, size + half + i, br * im + bi * re)
            else:
                store(out, i, ar * re)
                store(out, half + i, br * re)


@_compiled
def _multiply(out: State, start: int, by: State, size: int, count: int) -> None:
    """Multiply `count` amplitudes from `start` by the first `count` of the complex `by`."""
    for i in range(0, count, LANES):
        re, by_re = load(out, start + i), load(by, i)
        if len(out) > size:
            im, by_im = load(out, size + start + i), load(by, size + i)
            store(out, start + i, re * by_re - im * by_im)
            store(out, size + start + i, re * by_im + im * by_re)
        else:
            store(out, start + i, re * by_re)


@_compiled
def _phase_vector(
    out: State, n: int, values: Complexes, row: int, operations: Integers, pairs: Complexes
) -> None:
    """Write a diagonal layer's 2ⁿ phases with about two products each, and no sine.

    Setting bit p multiplies the phase by pairs[p, p, 1], and by pairs[p, q, 1] for each set bit
    q < p. So the vector doubles bit by bit, each new half being the old one times a product state.
    """
    for p in range(n):
        for q in range(p + 1):
            pairs[p, q, 0] = pairs[p, q, 1] = 1
    for i in range(len(operations)):
        p, q, factor = operations[i, 0], operations[i, 1], operations[i, 2]
        undo = values[factor, 0, row].conjugate()
        both = values[factor, 3, row] * undo
        if p != q:
            only_q, only_p = values[factor, 1, row] * undo, values[factor, 2, row] * undo
            pairs[p, p, 1] *= only_p
            pairs[q, q, 1] *= only_q
            both *= (only_p * only_q).conjugate()
        pairs[max(p, q), min(p, q), 1] *= both
    size = 1 << n
    out[0], out[size] = 1, 0
    for p in range(n):
        half = 1 << p
        _product(out, size, half, p, pairs[p], pairs[p, p, 1])
        if half >= LANES:
            _multiply(out, half, out, size, half)
            continue
        for i in range(half):
            value = complex(out[i], out[size + i]) * complex(out[half + i], out[size + half + i])
            out[half + i], out[size + half + i] = value.real, value.imag


@_compiled
def _matrices(state: State, n: int, values: Complexes, row: int, operations: Integers) -> None:
    """Apply one-qubit gates, sorted by wire, depth first so that most find their block cached."""
    size, chunk = 1 << n, 1 << min(n, _CACHED_BITS)
    for stop in range(chunk, size + 1, chunk):
        for i in range(len(operations)):
            bit, factor = operations[i, 0], operations[i, 2]
            span = max(chunk, 2 << bit)
            if stop & (span - 1):
                break
            a, b = values[factor, 0, row], values[factor, 1, row]
            c, d = values[factor, 2, row], values[factor, 3, row]
            if operations[i, 3]:
                for end in range(stop, len(state) + 1, size):
                    _real_gate(state, end - span, end, bit, a.real, b.real, c.real, d.real)
            else:
                _complex_gate(state, size, stop - span, stop, bit, a, b, c, d)


@_compiled
def _real_gate(
    state: State, start: int, stop: int, bit: int, a: float, b: float, c: float, d: float
) -> None:
    if bit < LANE_BITS:
        own, other = by_bit(state, bit, a, d), by_bit(state, bit, b, c)
        for i in range(start, stop, LANES):
            x = load(state, i)
            store(state, i, own * x + other * partners(x, bit))
        return
    va, vb = by_bit(state, 0, a, a), by_bit(state, 0, b, b)
    vc, vd = by_bit(state, 0, c, c), by_bit(state, 0, d, d)
    half = 1 << bit
    for pair in range(0, (stop - start) >> 1, LANES):
        i = start + pair + (pair & -half)
        x, y = load(state, i), load(state, i + half)
        store(state, i, va * x + vb * y)
        store(state, i + half, vc * x + vd * y)


@_compiled
def _complex_gate(
    state: State,
    size: int,
    start: int,
    stop: int,
    bit: int,
    a: complex,
    b: complex,
    c: complex,
    d: complex,
) -> None:
    if bit < LANE_BITS:
        own, other = _coefficients(state, bit, a, d), _coefficients(state, bit, b, c)
        for i in range(start, stop, LANES):
            re, im = load(state, i), load(state, size + i)
            _store_sum(state, size, i, own, re, im, other, partners(re, bit), partners(im, bit))
        return
    va, vb = _coefficients(state, 0, a, a), _coefficients(state, 0, b, b)
    vc, vd = _coefficients(state, 0, c, c), _coefficients(state, 0, d, d)
    half = 1 << bit
    for pair in range(0, (stop - start) >> 1, LANES):
        i = start + pair + (pair & -half)
        xr, xi = load(state, i), load(state, size + i)
        yr, yi = load(state, i + half), load(state, size + i + half)
        _store_sum(state, size, i, va, xr, xi, vb, yr, yi)
        _store_sum(state, size, i + half, vc, xr, xi, vd, yr, yi)


@_compiled
def _coefficients(like: State, bit: int, clear: complex, set_: complex) -> Any:
    return by_bit(like, bit, clear.real, set_.real), by_bit(like, bit, clear.imag, set_.imag)


@_compiled
def _store_sum(
    state: State, size: int, i: int, a: Any, xr: Any, xi: Any, b: Any, yr: Any, yi: Any
) -> None:
    """Store the complex a·x + b·y."""
    store(state, i, a[0] * xr - a[1] * xi + b[0] * yr - b[1] * yi)
    store(state, size + i, a[0] * xi + a[1] * xr + b[0] * yi + b[1] * yr)


@_compiled
def _gather(state: State, scratch: State, n: int, table: Integers) -> None:
    """Permute amplitudes. `table` has the sources of the first 2^GATHER_BITS, then the n masks."""
    size, run = 1 << n, 1 << min(n, GATHER_BITS)
    for plane in range(0, len(state), size):
        for i in range(0, size, LANES):
            store(scratch, i, load(state, plane + i))
        source = 0
        for start in range(0, size, run):
            for i in range(run):
                state[np.uint64(plane + start + i)] = scratch[np.uint64(source ^ table[i])]
            changed = (start ^ (start + run)) & (size - 1)
            bit = GATHER_BITS
            while changed >> bit:
                source ^= table[(1 << GATHER_BITS) + bit]
                bit += 1
