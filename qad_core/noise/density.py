"""Noisy overlaps as one real matrix product.

The chance of reading all zeros after U(x) and U†(y) is Tr(M_y ρ_x). Noise does not depend on the
pair, so each row's state ρ is evolved forwards and its measurement M backwards once, and in the
Pauli basis the trace is a dot product. Qubits that no gate connects are simulated apart.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil, isqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.noise import jit
from qad_core.noise.channels import NoisyCircuit
from qad_core.noise.expectations import bloch_words
from qad_core.noise.fusion import fuse
from qad_core.noise.source import Blocks
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.buffers import aligned_empty
from qad_core.quantum.engine import HOST_BYTES, free_host_bytes
from qad_core.quantum.expressions import Evaluator
from qad_core.quantum.planner import MAX_SECONDS
from qad_core.quantum.statevector.lanes import LANES

MAX_CONNECTED = 12

_ENTRY_SECONDS = 2e-10  # per row, step and entry of the state, on one thread
_PRODUCT_SECONDS = 2e-11  # per pair of rows and entry
_SPARE = -1  # a wire that pads a lone qubit to a pair, and multiplies every overlap by 1
_ZERO = np.array([1.0, 0, 0, 1])


class DensityCost(NamedTuple):
    peak_bytes: int
    seconds: float


class _Half:
    """Turns rows into Pauli vectors on one group of wires."""

    def __init__(
        self, circuit: NoisyCircuit, wires: list[int], initial: Floats, backwards: bool = False
    ) -> None:
        own = [step for step in circuit.steps if step.wires[0] in wires]
        self.wires = wires if len(wires) > 1 else [*wires, _SPARE]
        self._fused = fused = fuse(own, self.wires, backwards)
        self._initial = np.vstack([initial, [1.0, 0, 0, 0]])[fused.wires]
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
            jit.evolve(rows, kept, space[:size], space[size:], self._initial, *waves, *self._tables)
            self._spaces.append(space)

        in_pieces(work, len(blocks), _ENTRY_SECONDS * size * len(self._fused.steps))
        return out


def overlaps(
    prepare: NoisyCircuit, undo: NoisyCircuit, readout: ArrayLike, train: Floats, query: Floats
) -> Floats:
    """Return the chance of all zeros for each pair, in the order of `OverlapRequest.pairs`.

    `prepare` runs on the first row of a pair, and `undo` on the second. `readout` is
    (n_qubits, 2): the chance of reading 0 from |0⟩, and from |1⟩.
    """
    check_fits(prepare, len(train), len(query), undo)
    rows, n_train = np.vstack([train, query]), len(train)
    measurement = np.asarray(readout) @ np.array([[1, 0, 0, 1], [1, 0, 0, -1]]) / 2
    products, diagonal = np.ones((len(rows), n_train)), np.ones(len(rows))
    for wires in _groups(prepare, undo):
        forwards = _Half(prepare, wires, np.tile(_ZERO, (prepare.n_qubits, 1)))
        _multiply(forwards, _Half(undo, wires, measurement, True), rows, products, diagonal)
    np.fill_diagonal(products, diagonal[:n_train])
    blocks = Blocks(products[:n_train].T, products[n_train:], diagonal[n_train:])
    return blocks.to_pairs().clip(0.0, 1.0)


def pauli_values(prepare: NoisyCircuit, rows: Floats, words: Sequence[str]) -> Floats:
    """Return (n_rows, n_words): each Pauli word's expectation, where letter i acts on wire i."""
    check_fits(prepare, 1, len(rows))
    digits = np.array([["IXYZ".index(letter) for letter in word] for word in words])
    values = np.ones((len(rows), len(words)))
    for wires in _groups(prepare):
        half = _Half(prepare, wires, np.tile(_ZERO, (prepare.n_qubits, 1)))
        values *= half(rows, digits[:, wires] @ np.array([half.stride(wire) for wire in wires]))
    return values


def bloch_vectors(prepare: NoisyCircuit, rows: Floats) -> Floats:
    """Return (n_rows, n_qubits, 3): each qubit's ⟨X⟩, ⟨Y⟩ and ⟨Z⟩ in the noisy state."""
    n = prepare.n_qubits
    return pauli_values(prepare, rows, bloch_words(n)).reshape(len(rows), n, 3)


def check_fits(
    prepare: NoisyCircuit, n_train: int, n_query: int, undo: NoisyCircuit | None = None
) -> DensityCost:
    """Estimate a job, or refuse one that is too wide or too long."""
    width, n_rows = max(map(len, _groups(prepare, undo or prepare))), n_train + n_query
    remedy = "Use fewer qubits or rows, or `quantum.shots` without noise, which works at any width."
    if width > MAX_CONNECTED:
        raise QadError(
            f"This noisy job is too wide: gates connect {width} qubits, so each row needs a "
            f"density matrix of 4^{width} numbers, and the limit is {MAX_CONNECTED} connected "
            f"qubits. {remedy}"
        )
    entries = 4**width
    held, streamed = _block_rows(entries, n_train)
    peak = 8 * entries * (held + 2 * min(streamed, n_rows) + 2 * LANES * N_THREADS + 4)
    peak += 32 * n_rows * n_train
    pairs = (step.wires for step in prepare.steps if len(step.wires) == 2)
    n_steps = sum(1 for _ in groupby(pairs))  # Folds and channels fuse with their gate.
    evolved = n_rows * (1 + ceil(n_train / held))
    step_seconds = _ENTRY_SECONDS * (3 if width > 9 else 1)  # The state has left the cache.
    seconds = entries * (evolved * n_steps * step_seconds + n_rows * n_train * _PRODUCT_SECONDS)
    if seconds > MAX_SECONDS or (peak > 1e9 and peak > free_host_bytes()):
        raise QadError(
            f"Noise on {width} connected qubits for {n_train:,} training and {n_query:,} other "
            f"rows needs about {peak / 1e9:.3g} GB and {seconds / 3600:.2g} hours; "
            f"{free_host_bytes() / 1e9:.0f} GB are free, and the limit is "
            f"{MAX_SECONDS // 3600} hours. {remedy}"
        )
    return DensityCost(peak, seconds)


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
