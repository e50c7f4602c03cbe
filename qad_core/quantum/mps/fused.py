"""The MPS method on the CPU for small bonds: compiled steps, run over tiles of pairs."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.buffers import aligned_empty, flat_view, mirror
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.engine import Block, Cost, Engine, Rows
from qad_core.quantum.mps.interpreter import StepTables, interpret, tables_of
from qad_core.quantum.mps.jit import address_of, call_step, compile_seconds, lanes_of
from qad_core.quantum.mps.sites import BLOCK_ROWS, SparseSites
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.mps.steps import ContractionSchedule


class FusedContraction:
    """Overlaps of packed rows. A polynomial's are cut off after `n_powers` coefficients."""

    def __init__(
        self,
        kets: SparseSites,
        schedule: ContractionSchedule,
        n_powers: int = 1,
        compiled: bool = True,
    ) -> None:
        self._dtype, self._planes = kets.dtype, kets.planes
        self._schedule, self.n_powers, self._compiled = schedule, n_powers, compiled
        width, work = n_powers * kets.dtype.itemsize / 8, schedule.n_terms + 4 * len(schedule.lines)
        self.pair_seconds = 2e-9 + width * work / (42e9 if compiled else 12e9)  # of one core
        self.compile_seconds = sum(map(compile_seconds, schedule.steps)) if compiled else 0.0
        self._size = schedule.environment_size * BLOCK_ROWS * lanes_of(kets.dtype)
        self.scratch_bytes = N_THREADS * 3 * n_powers * self._size * kets.dtype.itemsize
        self.layout = n_powers, self._size, self._planes, lanes_of(kets.dtype)

    @cached_property
    def calls(self) -> tuple[Integers, StepTables]:
        """Return lines of (step, `closes`, `power`, bra's offset, ket's offset), and the tables.

        A step is its address or, if there are tables, its number in them.
        """
        steps, lines = self._schedule.steps, self._schedule.lines
        heads = [
            (address_of(step, self._dtype) if self._compiled else number, step.closes, step.power)
            for number, step in enumerate(steps)
        ]
        calls = np.hstack([np.array(heads)[lines[:, 0]], lines[:, 1:] * BLOCK_ROWS])
        return calls, tables_of(() if self._compiled else steps)

    def scratch(self) -> NDArray[Any]:
        size = 3 * self.n_powers * self._size + self.calls[1].n_temporary
        return aligned_empty(size, self._dtype)

    @staticmethod
    def rows(packed: NDArray[Any], start: int, count: int) -> Any:
        """Take whole blocks of rows."""
        return packed[start // BLOCK_ROWS : (start + count) // BLOCK_ROWS]

    def __call__(
        self,
        bras: NDArray[Any],
        kets: NDArray[Any],
        out: Block,
        lower_only: bool,
        squared: bool = False,
    ) -> None:
        """Fill (n, n_bras, n_kets) with the last n running sums of the coefficients."""
        flat, step = flat_view(out.reshape(-1, out.shape[2], copy=False))
        rows = bras.ravel(), bras[0].size, kets.ravel(), kets[0].size
        job = *self.calls, *rows, lower_only, squared, flat, *out.shape, step

        def work(start: int, stop: int) -> None:
            contract(*job, start, stop, self.scratch(), *self.layout)

        height = min(max(out.shape[1], 2), BLOCK_ROWS)
        tile_seconds = self.pair_seconds * BLOCK_ROWS * height / (1 + lower_only)
        in_pieces(work, len(bras) * len(kets), tile_seconds)


class FusedMps(Engine):
    method = "mps"

    def __init__(self, tensors: SparseTensors, schedule: ContractionSchedule) -> None:
        self._tensors, self.contraction = tensors, FusedContraction(tensors, schedule)
        self.bond = tensors.bond
        self.cost = Cost(
            row_seconds=tensors.row_seconds / N_THREADS,
            pair_seconds=self.contraction.pair_seconds / N_THREADS,
            call_seconds=6e-5,
            row_bytes=tensors.n_values * tensors.planes * tensors.dtype.itemsize,
            compile_seconds=self.contraction.compile_seconds,
        )

    def embed(self, rows: Rows) -> NDArray[Any]:
        return self._tensors.packed(rows)

    def fill(self, bras: NDArray[Any], kets: NDArray[Any], out: Block) -> None:
        self.contraction(bras, kets, out[None], bras is kets, squared=True)
        if bras is kets:
            mirror(out)


# Counting references to the tables at each call would cost more than a small step does.
@njit(nogil=True, fastmath=True, _nrt=False)
def contract(
    calls: Integers,
    tables: StepTables,
    bras: NDArray[Any],
    bra_size: int,
    kets: NDArray[Any],
    ket_size: int,
    lower_only: bool,
    squared: bool,
    out: NDArray[np.float64],
    n_sums: int,
    n_bras: int,
    n_kets: int,
    step: int,
    start: int,
    stop: int,
    space: NDArray[Any],
    n_powers: int,
    size: int,
    planes: int,
    lanes: int,
) -> None:
    """Fill tiles `start` to `stop`, numbered along the rows; a tile is one block against one.

    `space` holds the total and two environments, each of `n_powers` coefficients of this `size`.
    Every coefficient of an environment starts at 1, which makes them running sums.
    """
    source, target = n_powers * size, 2 * n_powers * size
    width, plain = space.itemsize, n_powers == 1 and not len(tables.steps)
    space_at, bras_at = np.int64(space.ctypes.data), np.int64(bras.ctypes.data)
    kets_at = np.int64(kets.ctypes.data)
    for tile in range(start, stop):
        bra_block, ket_block = divmod(tile, len(kets) // ket_size)
        if lower_only and ket_block > bra_block:
            continue
        top, bra = bra_block * BLOCK_ROWS, bra_block * bra_size
        height = min(BLOCK_ROWS, n_bras - top)
        for lane in range(0, min(BLOCK_ROWS, n_kets - ket_block * BLOCK_ROWS), lanes):
            left, ket = ket_block * BLOCK_ROWS + lane, ket_block * ket_size + lane
            for power in range(n_powers):
                for i in range(BLOCK_ROWS * planes * lanes):
                    space[np.uint64(power * size + i)] = 0
            for i in range(len(calls)):
                shift, a, b = calls[i, 2], bra + calls[i, 3], ket + calls[i, 4]
                if not shift:
                    source, target = target, source
                into = (0 if calls[i, 1] else target) + shift * size
                if plain and not shift:  # The loop below would add a tenth to a small step.
                    environments = space_at + source * width, space_at + into * width
                    rows = bras_at + a * width, kets_at + b * width
                    call_step(calls[i, 0], *environments, *rows, height)
                    continue
                for power in range(n_powers - shift):
                    before, after = source + power * size, into + power * size
                    if len(tables.steps):
                        interpret(
                            tables, calls[i, 0], space, before, after, bras, a, kets, b, height
                        )
                    else:
                        environments = space_at + before * width, space_at + after * width
                        call_step(
                            calls[i, 0],
                            *environments,
                            bras_at + a * width,
                            kets_at + b * width,
                            height,
                        )
            for number in range(n_sums):
                total = (n_powers - n_sums + number) * size
                if squared:
                    for i in range(height * planes * lanes):
                        space[np.uint64(total + i)] *= space[np.uint64(total + i)]
                for row in range(height):
                    first = total + row * planes * lanes
                    place = (number * n_bras + top + row) * step + left
                    for j in range(min(lanes, n_kets - left)):
                        value = space[np.uint64(first + j)]
                        if planes == 2:
                            value += space[np.uint64(first + lanes + j)]
                        out[np.uint64(place + j)] = min(value, 1.0)
