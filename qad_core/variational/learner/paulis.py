"""Density matrices in the Pauli basis, compiled, with one row in each vector lane.

A state is the 4ⁿ real numbers Tr(ρP). Wire q is the base-4 digit of weight 4^q in P's number, with
I, X, Y, Z = 0, 1, 2, 3. A rotation then turns pairs of numbers, and the filter and the damping mix
each wire's I and Z. All of that is linear, so ρ is normalised once, at the readout, and its trace
before that is the probability that every filter accepted.
"""

from math import cos, exp, sin, sqrt
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.quantum.statevector.lanes import LANES
from qad_core.variational.passes import cross_entropy
from qad_core.variational.sweeps import compiled, get, put, spread

_LETTERS = "IXYZ"
# A wire's channel: I ← I, I ← Z, Z ← I, Z ← Z and the factor on X and Y; then what those five are
# made from: the squares of the filter's two entries, the damping rate and the feature.
_II, _IZ, _ZI, _ZZ, _XY, _UP, _DOWN, _RATE, _FEATURE = range(9)
CHANNEL_SIZE = 9


class PauliProgram(NamedTuple):
    """Rotations in layers, each followed by the channel on every wire.

    An encoded row is a feature for each wire, then the cosine and sine of each untrained angle.
    """

    gates: Integers  # (n_gates, 3): a row of `pairs`; a weight, or −1 and a column of the row
    layer_ends: Integers
    pairs: Integers  # (n_axes, 4ⁿ/4, 2), from `turned_pairs`
    prior: Floats
    reads: Integers  # the observables, whose coefficients and a bias end the parameters
    n_qubits: int
    channel: int  # where α, a, c, u and v start among the parameters, or −1 for no channel


class PauliBuffers(NamedTuple):
    """Flat arrays in units of one vector."""

    states: Floats  # one before each wire's channel in each layer, and the last
    adjoint: Floats
    turns: Floats  # each gate's cosine and sine
    sums: Floats  # ∂loss/∂angle of each gate
    channels: Floats
    slopes: Floats  # ∂loss/∂channels
    logit: Floats


def number(pauli: str) -> int:
    """Return the place of a Pauli string, whose first letter is wire 0."""
    return sum(_LETTERS.index(letter) << 2 * wire for wire, letter in enumerate(pauli))


def turned_pairs(axes: str, wires: tuple[int, ...], n_qubits: int) -> Integers:
    """Return the pairs (P, Q) with U P U† = P cos θ + Q sin θ, for U = exp(−iθ·axes/2)."""
    strings = np.arange(4**n_qubits)
    partners, clashes, forwards = strings.copy(), np.zeros_like(strings), np.zeros_like(strings)
    for letter, wire in zip(axes, wires, strict=True):
        axis, digit = _LETTERS.index(letter), strings >> 2 * wire & 3
        partners ^= axis << 2 * wire
        clashes += (digit != 0) & (digit != axis)
        forwards += digit == axis % 3 + 1  # X turns Y into Z, and so on around.
    chosen = (clashes == 1) & (forwards == 1)
    return np.column_stack([strings[chosen], partners[chosen]])


@compiled
def read_rows(
    program: PauliProgram, space: PauliBuffers, parameters: Floats, rows: Floats, out: Floats
) -> None:
    """Fill `out` with each row's acceptance probability and then its expectations."""
    _set_weights(program, space, parameters)
    for first in range(0, len(rows), LANES):
        _set_rows(program, space, parameters, rows, first)
        at = _forward(program, space)
        for lane in range(min(LANES, len(rows) - first)):
            out[first + lane, 0] = trace = space.states[at * LANES + lane]
            for k, read in enumerate(program.reads):
                out[first + lane, k + 1] = space.states[(at + read) * LANES + lane] / trace


@compiled
def loss_and_gradient(
    program: PauliProgram,
    space: PauliBuffers,
    parameters: Floats,
    rows: Floats,
    labels: Integers,
    shares: Floats,
    gradient: Floats,
) -> float:
    """Return Σ share · cross-entropy over encoded `rows`, and write its `gradient`."""
    states, adjoint, reads, logit = space.states, space.adjoint, program.reads, space.logit
    bias = len(parameters) - 1
    head = bias - len(reads)
    _set_weights(program, space, parameters)
    gradient[:] = space.sums[:] = loss = 0.0
    for first in range(0, len(rows), LANES):
        _set_rows(program, space, parameters, rows, first)
        at = _forward(program, space)
        adjoint[:] = 0.0
        for lane in range(min(LANES, len(rows) - first)):
            scale, read = 1 / states[at * LANES + lane], 0.0
            for k in range(len(reads)):
                read += parameters[head + k] * states[(at + reads[k]) * LANES + lane] * scale
            logit[0] = read + parameters[bias]
            loss += shares[first + lane] * cross_entropy(logit, labels[first + lane])
            slope = shares[first + lane] * logit[0]
            gradient[bias] += slope
            adjoint[lane] = -slope * scale * read
            for k in range(len(reads)):
                gradient[head + k] += slope * scale * states[(at + reads[k]) * LANES + lane]
                adjoint[reads[k] * LANES + lane] = slope * scale * parameters[head + k]
        _backward(program, space, at)
        if program.channel >= 0:
            _add_channel_gradient(program, space, parameters, gradient)
    for g in range(len(program.gates)):
        for lane in range(LANES if program.gates[g, 1] >= 0 else 0):
            gradient[program.gates[g, 1]] += space.sums[g * LANES + lane]
    return loss


@compiled
def _set_weights(program: PauliProgram, space: PauliBuffers, parameters: Floats) -> None:
    for g in range(len(program.gates)):
        if program.gates[g, 1] >= 0:
            angle = parameters[program.gates[g, 1]]
            put(space.turns, 2 * g, spread(space.turns, cos(angle)))
            put(space.turns, 2 * g + 1, spread(space.turns, sin(angle)))


@compiled
def _set_rows(
    program: PauliProgram, space: PauliBuffers, parameters: Floats, rows: Floats, first: int
) -> None:
    """Load the rows from `first` on; lanes beyond the last row repeat it."""
    gates, n, at, out = program.gates, program.n_qubits, program.channel, space.channels
    last = len(rows) - 1
    for g in range(len(gates)):
        for lane in range(LANES if gates[g, 1] < 0 else 0):
            row, column = min(first + lane, last), gates[g, 2]
            space.turns[2 * g * LANES + lane] = rows[row, column]
            space.turns[(2 * g + 1) * LANES + lane] = rows[row, column + 1]
    for wire in range(n if at >= 0 else 0):
        a, c = parameters[at + 1 + wire], parameters[at + 1 + n + wire]
        u, v = parameters[at + 1 + 2 * n + wire], parameters[at + 1 + 3 * n + wire]
        for lane in range(LANES):
            x = rows[min(first + lane, last), wire]
            # K = exp(−tZ/2), scaled so that its larger entry is 1: the likeliest way to apply it.
            t = parameters[at] * (a * x + c)
            smaller, kept = exp(-abs(t)), 1 / (1 + exp(u * x + v))
            up, down = (smaller**2, 1.0) if t > 0 else (1.0, smaller**2)
            fallen = (1 - 2 * kept) * down
            ii, iz, zi, zz = (up + down) / 2, (up - down) / 2, (up + fallen) / 2, (up - fallen) / 2
            for k, value in enumerate(
                (ii, iz, zi, zz, smaller * sqrt(kept), up, down, 1 - kept, x)
            ):
                out[(wire * CHANNEL_SIZE + k) * LANES + lane] = value


@compiled
def _forward(program: PauliProgram, space: PauliBuffers) -> int:
    """Evolve the loaded rows, and return where their state starts in `space.states`."""
    pairs, size, states, channels = program.pairs, len(program.prior), space.states, space.channels
    for i in range(size):
        put(states, i, spread(states, program.prior[i]))
    at = start = 0
    for end in program.layer_ends:
        for g in range(start, end):
            c, s = get(space.turns, 2 * g), get(space.turns, 2 * g + 1)
            axes = np.uint64(program.gates[g, 0])
            for k in range(pairs.shape[1]):
                i, j = at + pairs[axes, k, 0], at + pairs[axes, k, 1]
                p, q = get(states, i), get(states, j)
                put(states, i, c * p - s * q)
                put(states, j, s * p + c * q)
        start = end
        for wire in range(program.n_qubits if program.channel >= 0 else 0):
            m, step = wire * CHANNEL_SIZE, 1 << 2 * wire
            ii, iz = get(channels, m + _II), get(channels, m + _IZ)
            zi, zz, xy = get(channels, m + _ZI), get(channels, m + _ZZ), get(channels, m + _XY)
            for k in range(size // 4):
                i = at + 4 * k - 3 * (k & step - 1)
                one, z = get(states, i), get(states, i + 3 * step)
                put(states, i + size, ii * one + iz * z)
                put(states, i + size + step, xy * get(states, i + step))
                put(states, i + size + 2 * step, xy * get(states, i + 2 * step))
                put(states, i + size + 3 * step, zi * one + zz * z)
            at += size
    return at


@compiled
def _backward(program: PauliProgram, space: PauliBuffers, at: int) -> None:
    """Carry the adjoint back from the state that `_forward` left at `at`.

    Rotations are undone. Damping cannot be, which is why `_forward` keeps the state before it.
    """
    pairs, size, states, adjoint = program.pairs, len(program.prior), space.states, space.adjoint
    channels, slopes = space.channels, space.slopes
    slopes[:] = 0.0
    for layer in range(len(program.layer_ends) - 1, -1, -1):
        for wire in range(program.n_qubits - 1 if program.channel >= 0 else -1, -1, -1):
            at -= size
            m, step = wire * CHANNEL_SIZE, 1 << 2 * wire
            ii, iz = get(channels, m + _II), get(channels, m + _IZ)
            zi, zz, xy = get(channels, m + _ZI), get(channels, m + _ZZ), get(channels, m + _XY)
            by_ii, by_iz = get(slopes, m + _II), get(slopes, m + _IZ)
            by_zi, by_zz, by_xy = get(slopes, m + _ZI), get(slopes, m + _ZZ), get(slopes, m + _XY)
            for k in range(size // 4):
                i = 4 * k - 3 * (k & step - 1)
                one, z = get(states, at + i), get(states, at + i + 3 * step)
                to_one, to_z = get(adjoint, i), get(adjoint, i + 3 * step)
                by_ii, by_iz = by_ii + to_one * one, by_iz + to_one * z
                by_zi, by_zz = by_zi + to_z * one, by_zz + to_z * z
                put(adjoint, i, ii * to_one + zi * to_z)
                put(adjoint, i + 3 * step, iz * to_one + zz * to_z)
                for j in (i + step, i + 2 * step):
                    by_xy = by_xy + get(adjoint, j) * get(states, at + j)
                    put(adjoint, j, xy * get(adjoint, j))
            for k, slope in enumerate((by_ii, by_iz, by_zi, by_zz, by_xy)):
                put(slopes, m + k, slope)
        start = program.layer_ends[layer - 1] if layer else 0
        for g in range(program.layer_ends[layer] - 1, start - 1, -1):
            c, s, total = get(space.turns, 2 * g), get(space.turns, 2 * g + 1), get(space.sums, g)
            axes = np.uint64(program.gates[g, 0])
            for k in range(pairs.shape[1]):
                i, j = pairs[axes, k, 0], pairs[axes, k, 1]
                p, q = get(states, at + i), get(states, at + j)
                to_p, to_q = get(adjoint, i), get(adjoint, j)
                total = total + (to_q * p - to_p * q)
                put(states, at + i, c * p + s * q)
                put(states, at + j, c * q - s * p)
                put(adjoint, i, c * to_p + s * to_q)
                put(adjoint, j, c * to_q - s * to_p)
            put(space.sums, g, total)


@compiled
def _add_channel_gradient(
    program: PauliProgram, space: PauliBuffers, parameters: Floats, gradient: Floats
) -> None:
    at, n, values, slopes = program.channel, program.n_qubits, space.channels, space.slopes
    for wire in range(n):
        by_t = by_t_x = by_rate = by_rate_x = 0.0
        for m in range(wire * CHANNEL_SIZE * LANES, (wire * CHANNEL_SIZE + 1) * LANES):
            up, down = values[m + _UP * LANES], values[m + _DOWN * LANES]
            rate, x = values[m + _RATE * LANES], values[m + _FEATURE * LANES]
            ii, iz = slopes[m + _II * LANES], slopes[m + _IZ * LANES]
            zi, zz = slopes[m + _ZI * LANES], slopes[m + _ZZ * LANES]
            coherent = values[m + _XY * LANES] * slopes[m + _XY * LANES]
            # K's scale cancels at the readout, so it counts as a constant.
            t = (down * (ii - iz + (2 * rate - 1) * (zi - zz)) - up * (ii + iz + zi + zz)) / 2
            r = rate * ((1 - rate) * down * (zi - zz) - coherent / 2)
            by_t, by_t_x = by_t + t, by_t_x + t * x
            by_rate, by_rate_x = by_rate + r, by_rate_x + r * x
        gradient[at] += parameters[at + 1 + wire] * by_t_x + parameters[at + 1 + n + wire] * by_t
        gradient[at + 1 + wire] += parameters[at] * by_t_x
        gradient[at + 1 + n + wire] += parameters[at] * by_t
        gradient[at + 1 + 2 * n + wire] += by_rate_x
        gradient[at + 1 + 3 * n + wire] += by_rate
