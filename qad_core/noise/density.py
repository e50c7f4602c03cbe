"""Noisy overlaps as one real matrix product.

The chance of reading all zeros after U(x) and U†(y) is Tr(M_y ρ_x). Noise does not depend on the
pair, so each row's state ρ is evolved forwards and its measurement M backwards once, and in the
Pauli basis the trace is a dot product. Qubits that no gate connects are simulated apart.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil, isqrt

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.noise import jit
from qad_core.noise.channels import ZERO, NoisyCircuit, NoisyOverlap, pauli_numbers
from qad_core.noise.fusion import fuse
from qad_core.noise.source import Blocks
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.engine import HOST_BYTES, free_host_bytes
from qad_core.quantum.expressions import Evaluator
from qad_core.quantum.statevector.lanes import LANES

MAX_CONNECTED = 12

_ENTRY_SECONDS = 2e-10  # per row, step and entry of the state, on one thread
_PRODUCT_SECONDS = 2e-11  # per pair of rows and entry
_GROUP_SECONDS, _PASS_SECONDS = 2e-3, 2e-9  # per group of wires; and per pair of rows too
_SPARE = -1  # a wire that pads a lone qubit to a pair, and multiplies every overlap by 1


class _Half:
    """Turns rows into Pauli vectors on one group of wires."""

    def __init__(
        self,
        circuit: NoisyCircuit,
        wires: list[int],
        initial: Floats,
        most_ones: int = 0,
        backwards: bool = False,
    ) -> None:
        """`initial` is (n_qubits, 4, outcomes): each qubit's vector for a 0 and, if needed, a 1."""
        if len(wires) > MAX_CONNECTED:
            raise QadError(
                f"Gates connect {len(wires)} qubits, and density matrices hold {MAX_CONNECTED}. "
                "`qad_core.noise.planner.plan_overlaps` also has chains, which hold any number."
            )
        own = [step for step in circuit.steps if step.wires[0] in wires]
        self.wires = wires if len(wires) > 1 else [*wires, _SPARE]
        self._fused = fused = fuse(own, self.wires, backwards)
        spare = np.eye(4 * initial.shape[2], 1).reshape(1, 4, -1)
        vectors = np.vstack([initial, spare])[fused.wires]
        whole = _with_few_ones(vectors, most_ones) if most_ones else np.empty(0)
        self._initial = np.ascontiguousarray(vectors[..., 0]), whole
        nodes, positions = np.unique(np.append(-1, fused.angles), return_inverse=True)
        self._angles, self._n_angles = Evaluator(circuit.nodes, nodes[1:].tolist()), len(nodes) - 1
        self._tables: tuple = (
            fused.steps,
            positions[1:],
            fused.starts,
            fused.columns,
            fused.coefficients,
        )
        self._spaces: list[Floats] = []  # A new one costs as much in page faults as a few steps.

    def stride(self, wire: int) -> int:
        return 4 ** self._fused.wires.index(wire)

    def entries(self) -> Integers:
        """List the state's entries in an order that both halves share."""
        grids = np.ix_(*(self.stride(wire) * np.arange(4) for wire in reversed(self.wires)))
        return np.ravel(sum(grids))

    def probe(self) -> Floats:
        """Return the vector at random angles, where only entries that are always 0 vanish."""
        angles = np.random.default_rng(0).uniform(0.3, 1.2, (self._n_angles, 1))
        return self._evolve(angles, self.entries())[0]

    def __call__(self, rows: Floats, kept: Integers) -> Floats:
        return self._evolve(self._angles(rows), kept)

    def _evolve(self, angles: Floats, kept: Integers) -> Floats:
        n_rows, size = angles.shape[1], jit.state_size(len(self.wires))
        padded = np.zeros((1 + len(angles), ceil(n_rows / LANES) * LANES))
        padded[1:, :n_rows] = angles
        blocks = np.ascontiguousarray(padded.reshape(len(padded), -1, LANES).swapaxes(0, 1))
        cosines, sines, out = np.cos(blocks), np.sin(blocks), np.empty((n_rows, len(kept)))

        def work(start: int, stop: int) -> None:
            try:
                space = self._spaces.pop()
            except IndexError:
                space = aligned_empty(size + jit.SCRATCH, np.float64)
            rows, waves = (
                out[start * LANES : stop * LANES],
                (cosines[start:stop], sines[start:stop]),
            )
            jit.evolve(
                rows, kept, space[:size], space[size:], *self._initial, *waves, *self._tables
            )
            self._spaces.append(space)

        in_pieces(work, len(blocks), _ENTRY_SECONDS * size * len(self._fused.steps))
        return out


class DensityMatrices:
    """An outcome with at most `bit_flips` ones is a match. That ties all qubits together."""

    def __init__(self, overlap: NoisyOverlap, bit_flips: int = 0) -> None:
        self._overlap, self._bit_flips = overlap, bit_flips
        everything = [list(range(overlap.prepare.n_qubits))]
        self._groups = everything if bit_flips else _groups(overlap.prepare, overlap.undo)
        self.width = max(map(len, self._groups))

    def cost(self, n_train: int, n_query: int) -> tuple[float, float]:
        return cost(self._overlap.prepare, self.width, n_train, n_query)

    def overlaps(self, train: Floats, query: Floats) -> Floats:
        prepare, undo = self._overlap.prepare, self._overlap.undo
        rows, n_train = np.vstack([train, query]), len(train)
        products, diagonal = np.ones((len(rows), n_train)), np.ones(len(rows))
        for wires in self._groups:
            backwards = _Half(undo, wires, self._overlap.outcomes, self._bit_flips, backwards=True)
            _multiply(_states(prepare, wires), backwards, rows, products, diagonal)
        np.fill_diagonal(products, diagonal[:n_train])
        blocks = Blocks(products[:n_train].T, products[n_train:], diagonal[n_train:])
        return blocks.to_pairs().clip(0.0, 1.0)

    def self_overlaps(self, rows: Floats) -> Floats:
        each = (DensityMatrices(self._overlap, most) for most in range(self._bit_flips + 1))
        return np.array([own.overlaps(rows[:1], rows[1:])[-len(rows) :] for own in each])


def overlaps(
    prepare: NoisyCircuit, undo: NoisyCircuit, readout: ArrayLike, train: Floats, query: Floats
) -> Floats:
    """Return the chance of all zeros for each pair, in the order of `OverlapRequest.pairs`.

    The first three arguments are those of `NoisyOverlap`.
    """
    return DensityMatrices(NoisyOverlap(prepare, undo, np.asarray(readout))).overlaps(train, query)


def pauli_values(prepare: NoisyCircuit, rows: Floats, words: Sequence[str]) -> Floats:
    digits, values = pauli_numbers(words), np.ones((len(rows), len(words)))
    for wires in _groups(prepare):
        half = _states(prepare, wires)
        values *= half(rows, digits[:, wires] @ np.array([half.stride(wire) for wire in wires]))
    return values


def width(prepare: NoisyCircuit) -> int:
    """Count the most qubits that gates connect."""
    return max(map(len, _groups(prepare)))


def cost(prepare: NoisyCircuit, width: int, n_train: int, n_query: int) -> tuple[float, float]:
    """Return a job's peak bytes and its seconds."""
    entries, n_rows = 4**width, n_train + n_query
    held, streamed = _block_rows(entries, n_train)
    peak = 8 * entries * (held + 2 * min(streamed, n_rows) + 2 * LANES * N_THREADS + 4)
    pairs = (step.wires for step in prepare.steps if len(step.wires) == 2)
    n_steps = sum(1 for _ in groupby(pairs))  # Folds and channels fuse with their gate.
    evolved = n_rows * (1 + ceil(n_train / held))
    step_seconds = _ENTRY_SECONDS * (3 if width > 9 else 1)  # The state has left the cache.
    seconds = entries * (evolved * n_steps * step_seconds + n_rows * n_train * _PRODUCT_SECONDS)
    seconds += ceil(prepare.n_qubits / width) * (_GROUP_SECONDS + n_rows * n_train * _PASS_SECONDS)
    return peak + 32 * n_rows * n_train, seconds


def _states(prepare: NoisyCircuit, wires: list[int]) -> _Half:
    return _Half(prepare, wires, np.tile(ZERO[:, None], (prepare.n_qubits, 1, 1)))


def _with_few_ones(outcomes: Floats, most: int) -> Floats:
    """Sum the products of the digits' outcomes that hold at most `most` ones."""
    sums = np.ones((most + 1, 1))  # by the number of ones that are still allowed
    for zero, one in outcomes.mT:
        sums, fewer = np.kron(zero, sums), np.kron(one, sums[:-1])
        sums[1:] += fewer
    return sums[-1].copy()


def _multiply(
    forwards: _Half, backwards: _Half, rows: Floats, products: Floats, diagonal: Floats
) -> None:
    """Multiply in one group's overlaps: of each training row with itself and all later rows."""
    live = (forwards.probe() != 0) & (backwards.probe() != 0)
    kets, bras = forwards.entries()[live], backwards.entries()[live]
    n_train = products.shape[1]
    held, streamed = _block_rows(max(len(kets), 1), n_train)
    for left in range(0, n_train, held):
        right = min(left + held, n_train)
        states = forwards(rows[left:right], kets)
        for part in (*_parts(left, right, streamed), *_parts(right, len(rows), streamed)):
            measurements = backwards(rows[part], bras)
            columns = slice(left, min(right, part.stop))
            products[part, columns] *= measurements @ states[: columns.stop - left].T
            if part.start < right:
                own = states[part.start - left : part.stop - left]
            elif right == n_train:
                own = forwards(rows[part], kets)
            else:
                continue
            diagonal[part] *= np.einsum("ij,ij->i", measurements, own)
        states = own = np.empty(0)  # Free them before the next block is made.


def _parts(start: int, stop: int, size: int) -> Iterator[slice]:
    return (slice(top, min(top + size, stop)) for top in range(start, stop, size))


def _block_rows(entries: int, n_train: int) -> tuple[int, int]:
    """Return how many states to hold at once, and how many measurements to pass by them."""
    budget = HOST_BYTES
    if entries > 4**8:  # Each further block of states evolves every measurement again.
        budget = max(budget, min(budget * isqrt(entries // 4**8), free_host_bytes() // 3))
    room = budget // (8 * entries * LANES)
    return min(n_train, LANES * max(1, room * 3 // 4)), LANES * min(max(1, room // 8), 32)


def _groups(*circuits: NoisyCircuit) -> Sequence[list[int]]:
    """Return the sets of wires that two-qubit steps connect."""
    group = {wire: [wire] for wire in range(circuits[0].n_qubits)}
    for wires in {step.wires for circuit in circuits for step in circuit.steps}:
        first, last = group[wires[0]], group[wires[-1]]
        if first is not last:
            first += last
            group.update(dict.fromkeys(last, first))
    return [sorted(wires) for wire, wires in group.items() if wire == min(wires)]
