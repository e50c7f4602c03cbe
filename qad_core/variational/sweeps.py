"""Compiled sweeps over the states of eight rows at once, one row to a vector lane.

That fills the vectors at any number of qubits. All arrays are flat, in units of one vector: a
state holds the real and then the imaginary part of each amplitude, `turns` the cosine and sine of
half of each slot's angle, and `fused` the quaternion (w, x, y, z) of each step, which stands for
the matrix w − i(xX + yY + zZ).
"""

from typing import Any

from numba import types

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.compiling import njit
from qad_core.quantum.statevector.lanes import LANES, by_bit, intrinsic, load, store
from qad_core.variational.program import FUSED, PAIR

# Nothing here allocates, so the many small calls need not count references to their arrays.
_UNCOUNTED: dict[str, Any] = {"_nrt": False}
compiled = njit(nogil=True, fastmath={"contract"}, error_model="numpy", **_UNCOUNTED)


@intrinsic
def _parity(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(builder.ctpop(args[0]), args[0].type(1))

    return types.int64(types.int64), generate


@compiled
def spread(like: Floats, value: float) -> Any:
    return by_bit(like, 0, value, value)


@compiled
def get(array: Floats, i: int) -> Any:
    return load(array, i * LANES)


@compiled
def put(array: Floats, i: int, value: Any) -> None:
    store(array, i * LANES, value)


@compiled
def forward(
    steps: Integers,
    terms: Integers,
    turns: Floats,
    fused: Floats,
    state: Floats,
    scratch: Floats,
    probed: Floats,
) -> None:
    """Take `state` from |0…0⟩ through the circuit."""
    for i in range(len(state) // LANES):
        put(state, i, spread(state, 1.0 if i == 0 else 0.0))
    for step in range(len(steps)):
        kind, x, z, span = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        start, stop = steps[step, 4], steps[step, 5]
        if kind == FUSED:
            _fuse(terms, start, stop, turns, fused, 4 * step)
            q = _quaternion(fused, 4 * step, 1.0)
            for pair in range(span >> 1):
                i = _zero_side(pair, x, z)
                _put_turned(state, i, i ^ x, q, _amplitudes(state, i, i ^ x))
        elif kind == PAIR:
            slot, sign = terms[start, 1], terms[start, 0]
            cos, sin = get(turns, 2 * slot), get(turns, 2 * slot + 1)
            for pair in range(span >> (x != 0)):
                i = _one_side(pair, x)
                signed = sin * spread(state, sign * _sign(i & z))
                _put_mixed(state, i, i ^ x, cos, signed, _amplitudes(state, i, i ^ x))
        else:
            _z_strings(state, span, scratch)
            for term in range(start, stop):
                put(probed, terms[term, 1], get(scratch, terms[term, 0] & (span - 1)))


@compiled
def backward(
    steps: Integers,
    terms: Integers,
    turns: Floats,
    fused: Floats,
    state: Floats,
    adjoint: Floats,
    slopes: Floats,
) -> None:
    """Add ∂⟨O⟩/∂angle to each slot of `slopes`, given the final state φ and the adjoint Oφ.

    Both are walked back through the circuit; a rotation about P contributes Im⟨adjoint|P|state⟩
    (Jones & Gacon 2020, arXiv:2009.02823).
    """
    for step in range(len(steps) - 1, -1, -1):
        kind, x, z, span = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
        start, stop = steps[step, 4], steps[step, 5]
        if kind == FUSED:
            # Negating w gives minus the inverse, and the sign cancels between the two states.
            q = _quaternion(fused, 4 * step, -1.0)
            by_x = by_y = by_z = spread(state, 0.0)
            for pair in range(span >> 1):
                i = _zero_side(pair, x, z)
                ket, bra = _amplitudes(state, i, i ^ x), _amplitudes(adjoint, i, i ^ x)
                (ar, ai, br, bi), (ur, ui, vr, vi) = ket, bra
                by_x = by_x + ur * bi - ui * br + vr * ai - vi * ar
                by_y = by_y + vr * ar + vi * ai - ur * br - ui * bi
                by_z = by_z + ur * ai - ui * ar - vr * bi + vi * br
                _put_turned(state, i, i ^ x, q, ket)
                _put_turned(adjoint, i, i ^ x, q, bra)
            put(fused, 4 * step, by_x)
            put(fused, 4 * step + 1, by_y)
            put(fused, 4 * step + 2, by_z)
            _share_out(terms, start, stop, turns, fused, 4 * step, slopes)
        else:
            slot, sign = terms[start, 1], terms[start, 0]
            cos, sin = get(turns, 2 * slot), get(turns, 2 * slot + 1)
            total = spread(state, 0.0)
            for pair in range(span >> (x != 0)):
                i = _one_side(pair, x)
                ket, bra = _amplitudes(state, i, i ^ x), _amplitudes(adjoint, i, i ^ x)
                (ar, ai, br, bi), (ur, ui, vr, vi) = ket, bra
                undo = spread(state, -sign * _sign(i & z))
                total = total - undo * (ur * bi - ui * br + vr * ai - vi * ar)
                _put_mixed(state, i, i ^ x, cos, sin * undo, ket)
                _put_mixed(adjoint, i, i ^ x, cos, sin * undo, bra)
            # Under ZZ an amplitude is its own partner, and was counted twice.
            put(slopes, slot, get(slopes, slot) + total * spread(state, 1.0 if x else 0.5))


@compiled
def expectation(state: Floats, x: int, z: int, power: int) -> Any:
    """Return ⟨iᵏ XˣZᶻ⟩."""
    total = spread(state, 0.0)
    for i in range(len(state) // (2 * LANES)):
        re, im = _image(state, i, x, power)
        sign = spread(state, _image_sign(i, x, z, power))
        total = total + sign * (get(state, 2 * i) * re + get(state, 2 * i + 1) * im)
    return total


@compiled
def add_image(state: Floats, x: int, z: int, power: int, factor: Any, out: Floats) -> None:
    """Add `factor` · iᵏ XˣZᶻ · `state` to `out`."""
    for i in range(len(state) // (2 * LANES)):
        re, im = _image(state, i, x, power)
        signed = factor * spread(state, _image_sign(i, x, z, power))
        put(out, 2 * i, get(out, 2 * i) + signed * re)
        put(out, 2 * i + 1, get(out, 2 * i + 1) + signed * im)


@compiled
def _image(state: Floats, i: int, x: int, power: int) -> Any:
    """Return amplitude i of iᵏ XˣZᶻ · `state`, but for its sign."""
    re, im = get(state, 2 * (i ^ x)), get(state, 2 * (i ^ x) + 1)
    return (spread(state, 0.0) - im, re) if power & 1 else (re, im)


@compiled
def _image_sign(i: int, x: int, z: int, power: int) -> float:
    return (1 - (power & 2)) * _sign((i ^ x) & z)


@compiled
def _sign(bits: int) -> int:
    return 1 - 2 * _parity(bits)


@compiled
def _one_side(pair: int, x: int) -> int:
    """Enumerate the pairs (i, i ^ x), by the member without the lowest bit of x."""
    return pair + (pair & -(x & -x))


@compiled
def _zero_side(pair: int, x: int, z: int) -> int:
    """Return the member of a pair in which the wire is 0."""
    i = _one_side(pair, x)
    return i ^ (x & -_parity(i & z))


@compiled
def _amplitudes(state: Floats, i: int, j: int) -> Any:
    return get(state, 2 * i), get(state, 2 * i + 1), get(state, 2 * j), get(state, 2 * j + 1)


@compiled
def _quaternion(fused: Floats, at: int, sign: float) -> Any:
    w = get(fused, at) * spread(fused, sign)
    return w, get(fused, at + 1), get(fused, at + 2), get(fused, at + 3)


@compiled
def _put_turned(state: Floats, i: int, j: int, quaternion: Any, amplitudes: Any) -> None:
    (w, x, y, z), (ar, ai, br, bi) = quaternion, amplitudes
    put(state, 2 * i, w * ar + z * ai - y * br + x * bi)
    put(state, 2 * i + 1, w * ai - z * ar - y * bi - x * br)
    put(state, 2 * j, y * ar + x * ai + w * br - z * bi)
    put(state, 2 * j + 1, y * ai - x * ar + w * bi + z * br)


@compiled
def _put_mixed(state: Floats, i: int, j: int, cos: Any, sin: Any, amplitudes: Any) -> None:
    """Store cos · own − i sin · partner."""
    ar, ai, br, bi = amplitudes
    put(state, 2 * i, cos * ar + sin * bi)
    put(state, 2 * i + 1, cos * ai - sin * br)
    put(state, 2 * j, cos * br + sin * ai)
    put(state, 2 * j + 1, cos * bi - sin * ar)


@compiled
def _fuse(terms: Integers, start: int, stop: int, turns: Floats, fused: Floats, at: int) -> None:
    """Multiply the rotations of one wire into the quaternion at `at`."""
    w, x = spread(turns, 1.0), spread(turns, 0.0)
    y = z = x
    for term in range(start, stop):
        axis, slot = terms[term, 0], terms[term, 1]
        c, s = get(turns, 2 * slot), get(turns, 2 * slot + 1)
        if axis == 0:
            w, x, y, z = c * w - s * x, c * x + s * w, c * y - s * z, c * z + s * y
        elif axis == 1:
            w, y, z, x = c * w - s * y, c * y + s * w, c * z - s * x, c * x + s * z
        else:
            w, z, x, y = c * w - s * z, c * z + s * w, c * x - s * y, c * y + s * x
    put(fused, at, w)
    put(fused, at + 1, x)
    put(fused, at + 2, y)
    put(fused, at + 3, z)


@compiled
def _share_out(
    terms: Integers, start: int, stop: int, turns: Floats, vector: Floats, at: int, slopes: Floats
) -> None:
    """Give each fused rotation its slope, from Im⟨adjoint|(X, Y, Z)|state⟩ after the last one.

    Undoing a rotation turns that vector in space, so the states need no further sweep.
    """
    for term in range(stop - 1, start - 1, -1):
        axis, slot = terms[term, 0], terms[term, 1]
        put(slopes, slot, get(slopes, slot) + get(vector, at + axis))
        c, s = get(turns, 2 * slot), get(turns, 2 * slot + 1)
        cos, sin = c * c - s * s, (c + c) * s
        i, j = at + (axis + 1) % 3, at + (axis + 2) % 3
        first, second = get(vector, i), get(vector, j)
        put(vector, i, cos * first + sin * second)
        put(vector, j, cos * second - sin * first)


@compiled
def _z_strings(state: Floats, span: int, out: Floats) -> None:
    """Set out[z] = ⟨Zᶻ⟩ for every mask z: the Walsh–Hadamard transform of the probabilities."""
    for i in range(span):
        re, im = get(state, 2 * i), get(state, 2 * i + 1)
        put(out, i, re * re + im * im)
    bit = 1
    while bit < span:
        for pair in range(span >> 1):
            i = _one_side(pair, bit)
            low, high = get(out, i), get(out, i + bit)
            put(out, i, low + high)
            put(out, i + bit, low - high)
        bit <<= 1
