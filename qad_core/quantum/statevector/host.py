"""The statevector method on the CPU."""

from functools import cached_property

import numpy as np

from qad_core.base.arrays import Integers
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.bits import xor_table
from qad_core.quantum.engine import HOST_BYTES, Block, Cost, Engine, Rows
from qad_core.quantum.factors import batch_rows, factor_seconds, factor_values
from qad_core.quantum.simplify import Kind, Program
from qad_core.quantum.statevector.lanes import LANE_BITS
from qad_core.quantum.statevector.layers import layers_of, source_masks, state_size
from qad_core.quantum.statevector.overlaps import States, fill_overlaps, overlap_seconds
from qad_core.quantum.statevector.sweeps import GATHER_BITS, prepare

_SHORTEST_PIECE = 5e-4  # seconds; each piece computes its angles in NumPy, holding the GIL


class HostStatevector(Engine):
    method = "statevector"

    def __init__(self, program: Program, dtype: np.dtype) -> None:
        self._program, self._dtype = program, dtype
        self._n = max(program.n_qubits, LANE_BITS)
        size, planes = state_size(self._n), program.planes
        sweeps = sum(
            len(layer.operations) * planes**2 if layer.kind == Kind.MATRIX else 10 * planes
            for layer in layers_of(program)[1:]
        )
        sweep_seconds = 12e-9 + size * (0.06e-9 if self._n <= 14 else 0.1e-9)
        self._row_seconds = factor_seconds(program) + (sweeps + 8 * planes) * sweep_seconds
        # Each thread needs a complex scratch state, so very wide states get fewer threads.
        scratch_bytes = 2 * size * dtype.itemsize
        self._threads = max(1, min(N_THREADS, int(HOST_BYTES / 4 / scratch_bytes)))
        self.cost = Cost(
            row_seconds=self._row_seconds / self._threads,
            pair_seconds=overlap_seconds(planes, size) / N_THREADS,
            call_seconds=6e-5,
            row_bytes=planes * size * dtype.itemsize,
            scratch_bytes=self._threads * scratch_bytes,
        )

    @cached_property
    def _tables(self) -> tuple[Integers, Integers, Integers]:
        """Flatten the layers into the arrays that `prepare` takes."""
        layers: list[tuple[int, int, int]] = []
        gathers: list[list[int]] = []
        operations: list[tuple[int, ...]] = []
        for kind, members in layers_of(self._program):
            if kind == Kind.CNOT:
                masks = source_masks(members, max(self._n, GATHER_BITS))
                layers.append((kind, len(gathers), 0))
                gathers.append([*xor_table(masks[:GATHER_BITS]), *masks])
            else:
                layers.append((kind, len(operations), len(operations) + len(members)))
                real = self._program.real_factors
                operations += sorted((*op.wires, op.factor, real[op.factor]) for op in members)
        first, second, third = (
            np.array(table, dtype=np.int64, ndmin=2) for table in (layers, operations, gathers)
        )
        return first, second, third

    def embed(self, rows: Rows) -> States:
        program, size, tables = self._program, 1 << self._n, self._tables
        states = aligned_empty(len(rows) * program.planes * size, self._dtype)
        states = states.reshape(len(rows), -1)

        def work(start: int, stop: int) -> None:
            values = factor_values(program, rows[start:stop])
            scratch = aligned_empty(2 * size, self._dtype)
            prepare(states[start:stop], scratch, self._n, values, *tables)

        most = batch_rows(program)
        in_pieces(work, len(rows), self._row_seconds, most, self._threads, _SHORTEST_PIECE)
        return states.reshape(len(rows), program.planes, size)

    def fill(self, bras: States, kets: States, out: Block) -> None:
        fill_overlaps(bras, kets, out)
