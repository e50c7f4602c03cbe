"""Whole states of many rows, and a loss's slopes from them back to the rows' features."""

from collections.abc import Callable, Sequence

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.engine import Rows
from qad_core.quantum.factors import half_turns
from qad_core.quantum.gradient_engine import GradientCost, Pullback
from qad_core.quantum.slopes import feature_slopes
from qad_core.quantum.statevector.lanes import LANES
from qad_core.variational.program import Compiler
from qad_core.variational.simulator import SECONDS_PER_AMPLITUDE
from qad_core.variational.sweeps import backward, compiled, forward, get, put


class RowStates:
    """Runs a circuit without weights: `Circuit.weights_as_features` makes one.

    States are (2, 2ⁿ, n_rows): real parts, then imaginary parts. CNOTs only renumber the
    amplitudes, in the same way for every row, so overlaps are as usual. `image` reads the
    `observables` in that numbering.
    """

    def __init__(self, circuit: Circuit, observables: Sequence[str] = ()) -> None:
        compiler = Compiler(circuit, observables)
        self._program, self._angles = compiler.program, compiler.angles
        self.size = 1 << circuit.n_qubits
        self._block_seconds = (len(self._program.steps) + 2) * SECONDS_PER_AMPLITUDE * self.size

    def cost(self, n_rows: int) -> GradientCost:
        """Of the way there and back, with the caller's slopes and one more copy of them."""
        seconds = 3 * self._block_seconds * n_rows / LANES / N_THREADS + 2e-4
        return GradientCost(seconds, 16.0 * self.size * (4 * n_rows + 2 * LANES * N_THREADS))

    def image(self, observable: int, states: Floats) -> Floats:
        """Return P·states for the observable P of this number."""
        x, z, power = self._program.observables[observable]
        sources = np.arange(self.size) ^ x
        signs = (1 - (power & 2)) * (1.0 - 2 * (np.bitwise_count(sources & z) & 1))
        moved = states[:, sources] * signs[:, None]
        return np.stack([-moved[1], moved[0]]) if power & 1 else moved

    def __call__(self, rows: Rows) -> tuple[Floats, Pullback]:
        """Return the states ψ, and a pullback that takes ∂L/∂ψ̄ and can be called once."""
        program, n_rows, n_blocks = self._program, len(rows), -(-len(rows) // LANES)
        padded = rows.take(np.arange(n_blocks * LANES), 0, mode="clip")
        values = self._angles.values(padded)
        constants = np.broadcast_to(program.constants[:, None], (3, len(padded)))
        turns = _by_block(half_turns(np.vstack([constants, self._angles.angles(values, padded)])))
        fused = np.empty((n_blocks, 4 * LANES * len(program.steps)))
        states = np.empty((2, self.size, len(padded)))
        tables = program.steps, program.terms, turns, fused, states.reshape(-1)
        self._each_block(lambda *own: _run(*tables, *own), n_blocks, sweeps=1)

        def pullback(by_state: Floats) -> Floats:
            if n_rows % LANES:
                by_state = np.pad(by_state, [(0, 0), (0, 0), (0, len(padded) - n_rows)])
            slopes, flat = np.zeros((n_blocks, turns.shape[1] // 2)), by_state.ravel()
            self._each_block(lambda *own: _pull(*tables, flat, slopes, *own), n_blocks, sweeps=2)
            by_slot = slopes.reshape(n_blocks, -1, LANES).swapaxes(0, 1).reshape(-1, len(padded))
            by_angle = by_slot[len(constants) : -1]
            return feature_slopes(self._angles, values, by_angle, rows.shape[1])[:n_rows]

        return states[:, :, :n_rows], pullback

    def _each_block(self, work: Callable[..., None], n_blocks: int, sweeps: int) -> None:
        def piece(start: int, stop: int) -> None:
            buffers = (aligned_empty(2 * self.size * LANES, np.float64) for _ in range(2))
            work(start, stop, *buffers)

        in_pieces(piece, n_blocks, sweeps * self._block_seconds)


def _by_block(lines: Floats) -> Floats:
    """Lay out (…, n_rows) as the sweeps read it: for each block of rows, one vector a line."""
    n_blocks = lines.shape[-1] // LANES
    return np.ascontiguousarray(lines.reshape(-1, n_blocks, LANES).swapaxes(0, 1)).reshape(
        n_blocks, -1
    )


@compiled
def _run(
    steps: Integers,
    terms: Integers,
    turns: Floats,
    fused: Floats,
    states: Floats,
    start: int,
    stop: int,
    state: Floats,
    scratch: Floats,
) -> None:
    size, n_blocks = len(state) // (2 * LANES), len(turns)
    for block in range(start, stop):
        forward(steps, terms, turns[block], fused[block], state, scratch, scratch)
        for i in range(size):
            put(states, i * n_blocks + block, get(state, 2 * i))
            put(states, (size + i) * n_blocks + block, get(state, 2 * i + 1))


@compiled
def _pull(
    steps: Integers,
    terms: Integers,
    turns: Floats,
    fused: Floats,
    states: Floats,
    by_state: Floats,
    slopes: Floats,
    start: int,
    stop: int,
    state: Floats,
    adjoint: Floats,
) -> None:
    for block in range(start, stop):
        _take_block(states, block, len(turns), state)
        _take_block(by_state, block, len(turns), adjoint)
        backward(steps, terms, turns[block], fused[block], state, adjoint, slopes[block])


@compiled
def _take_block(states: Floats, block: int, n_blocks: int, state: Floats) -> None:
    size = len(state) // (2 * LANES)
    for i in range(size):
        put(state, 2 * i, get(states, i * n_blocks + block))
        put(state, 2 * i + 1, get(states, (size + i) * n_blocks + block))
