"""Bloch vectors from full states."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces
from qad_core.quantum.bloch.projector import Bloch
from qad_core.quantum.statevector.lanes import LANE_BITS, LANES, by_bit, load, partners, store
from qad_core.quantum.statevector.overlaps import States

_RUN = 2048  # amplitudes that stay cached for all wires, and whose sum float32 can hold


def measure_seconds(n_qubits: int, planes: int, size: float) -> float:
    """Estimate one core's time for one state."""
    return n_qubits * (2e-8 + 0.2e-9 * planes * size)


def of_host_states(states: States, n_qubits: int) -> Bloch:
    """Measure (n_rows, planes, size) states, in which wire q is bit q of an index."""
    n_rows, planes, size = states.shape
    flat, out = states.reshape(n_rows, -1), np.zeros((n_rows, n_qubits, 3))

    def work(start: int, stop: int) -> None:
        _measure(flat[start:stop], size, out[start:stop])

    in_pieces(work, n_rows, measure_seconds(n_qubits, planes, size))
    return out


def of_amplitudes(states: Any, n_qubits: int) -> Bloch:
    """Measure (n_rows, 2ⁿ) amplitudes in a NumPy array or a torch tensor; wire q is bit q."""
    out = np.empty((len(states), n_qubits, 3))
    for wire in range(n_qubits):
        halves = states.reshape(len(states), -1, 2, 1 << wire)
        zero, one = halves[:, :, 0], halves[:, :, 1]
        coherence = 2 * np.array((zero.conj() * one).sum((1, 2)).tolist())
        out[:, wire, 0], out[:, wire, 1] = coherence.real, coherence.imag
        out[:, wire, 2] = (abs(zero) ** 2 - abs(one) ** 2).sum((1, 2)).tolist()
    return out


@njit(nogil=True, fastmath={"contract"})
def _measure(states: NDArray[Any], size: int, out: Bloch) -> None:
    sums = np.zeros(3 * LANES, states.dtype)
    zero, one = sums[0], sums[0] + states.dtype.type(1)
    for row in range(len(states)):
        state = states[row]
        for start in range(0, size, _RUN):
            for bit in range(out.shape[1]):
                x = y = z = by_bit(state, 0, zero, zero)
                for i in range(start, min(start + _RUN, size), LANES):
                    # Each amplitude meets its partner across the bit, so each pair counts twice.
                    if bit < LANE_BITS:
                        sign, partner = by_bit(state, bit, one, -one), i
                    else:
                        side = -one if i >> bit & 1 else one
                        sign, partner = by_bit(state, 0, side, side), i ^ (1 << bit)
                    re, other_re = load(state, i), partners(load(state, partner), bit)
                    x, weight = x + re * other_re, re * re
                    if len(state) > size:
                        im = load(state, size + i)
                        other_im = partners(load(state, size + partner), bit)
                        x, weight = x + im * other_im, weight + im * im
                        y = y + sign * (re * other_im - im * other_re)
                    z = z + sign * weight
                store(sums, 0, x)
                store(sums, LANES, y)
                store(sums, 2 * LANES, z)
                for i in range(3 * LANES):
                    out[row, bit, i // LANES] += sums[i]
