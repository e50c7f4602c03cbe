"""The MPS method on the CPU for small bonds: compiled steps, run over tiles of pairs."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.buffers import aligned_empty, flat_view, mirror
from qad_core.quantum.engine import Block, Cost, Engine, Rows
from qad_core.quantum.mps.jit import address_of, call_step, lanes_of
from qad_core.quantum.mps.sparse import BLOCK_ROWS, SparseTensors
from qad_core.quantum.mps.steps import ContractionSchedule


class FusedMps(Engine):
    method = "mps"

    def __init__(self, tensors: SparseTensors, schedule: ContractionSchedule) -> None:
        self._tensors, self._schedule = tensors, schedule
        self.bond = tensors.bond
        width = tensors.dtype.itemsize / 8
        self._pair_seconds = 2e-9 + width * (schedule.n_terms + 4 * len(schedule.lines)) / 42e9
        self.cost = Cost(
            row_seconds=tensors.row_seconds / N_THREADS,
            pair_seconds=self._pair_seconds / N_THREADS,
            call_seconds=6e-5,
            row_bytes=tensors.n_values * tensors.planes * tensors.dtype.itemsize,
            compile_seconds=sum(4e-3 + 1e-4 * step.n_terms for step in schedule.steps),
        )

    @cached_property
    def _calls(self) -> Integers:
        """Return lines of (step's address, whether it closes, bra's and ket's offset in bytes)."""
        dtype, lines = self._tensors.dtype, self._schedule.lines
        steps = np.array([(address_of(step, dtype), step.closes) for step in self._schedule.steps])
        return np.hstack([steps[lines[:, 0]], lines[:, 1:] * BLOCK_ROWS * dtype.itemsize])

    def embed(self, rows: Rows) -> NDArray[Any]:
        return self._tensors.packed(rows)

    def fill(self, bras: NDArray[Any], kets: NDArray[Any], out: Block) -> None:
        calls, dtype, symmetric = self._calls, self._tensors.dtype, bras is kets
        size = self._schedule.environment_size * BLOCK_ROWS * lanes_of(dtype)
        flat, step = flat_view(out)

        def work(start: int, stop: int) -> None:
            scratch = aligned_empty(3 * size, dtype).reshape(3, size)
            shape = (*out.shape, step, self._tensors.planes, lanes_of(dtype))
            _contract(calls, bras, kets, symmetric, start, stop, scratch, flat, *shape)

        height = min(max(len(out), 2), BLOCK_ROWS)
        tile_seconds = self._pair_seconds * BLOCK_ROWS * height / (1 + symmetric)
        in_pieces(work, len(bras) * len(kets), tile_seconds)
        if symmetric:
            mirror(out)


@njit(nogil=True, fastmath=True)
def _contract(
    calls: Integers,
    bras: NDArray[Any],
    kets: NDArray[Any],
    lower_only: bool,
    start: int,
    stop: int,
    scratch: NDArray[Any],
    out: NDArray[np.float64],
    n_bras: int,
    n_kets: int,
    step: int,
    planes: int,
    lanes: int,
) -> None:
    """Fill tiles `start` to `stop`, numbered along the rows; a tile is one block against one."""
    amplitudes = scratch[2]
    total = np.int64(amplitudes.ctypes.data)
    source, target = total - scratch.strides[0], total - 2 * scratch.strides[0]
    for tile in range(start, stop):
        bra_block, ket_block = divmod(tile, len(kets))
        if lower_only and ket_block > bra_block:
            continue
        top = bra_block * BLOCK_ROWS
        height = min(BLOCK_ROWS, n_bras - top)
        bra = np.int64(bras.ctypes.data) + bra_block * bras.strides[0]
        for lane in range(0, min(BLOCK_ROWS, n_kets - ket_block * BLOCK_ROWS), lanes):
            ket = np.int64(kets.ctypes.data) + ket_block * kets.strides[0] + lane * kets.strides[2]
            for i in range(height * planes * lanes):
                amplitudes[i] = 0
            for i in range(len(calls)):
                into = total if calls[i, 1] else target
                call_step(calls[i, 0], source, into, bra + calls[i, 2], ket + calls[i, 3], height)
                source, target = target, source
            for i in range(height * planes * lanes):
                amplitudes[i] *= amplitudes[i]
            left = ket_block * BLOCK_ROWS + lane
            for row in range(height):
                first, place = row * planes * lanes, (top + row) * step + left
                for j in range(min(lanes, n_kets - left)):
                    value = amplitudes[np.uint64(first + j)]
                    if planes == 2:
                        value += amplitudes[np.uint64(first + lanes + j)]
                    out[np.uint64(place + j)] = min(value, 1.0)
