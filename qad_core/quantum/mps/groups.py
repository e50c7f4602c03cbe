"""Fidelities within small groups: each row with a few of many kept rows, and those together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces
from qad_core.quantum.engine import Block, Rows
from qad_core.quantum.mps.fused import FusedMps, contract
from qad_core.quantum.mps.interpreter import StepTables
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.statevector.lanes import LANES, load, store

_AT_ONCE = 1024


class KeptStates:
    """Embedded rows, each in one piece of memory so that it is quick to fetch.

    Most of a row's values repeat another up to its sign, and are kept once: for the detector's
    circuit, three of eight a qubit. Random rows show which.
    """

    def __init__(self, engine: FusedMps, n_features: int) -> None:
        probe = engine.embed(np.random.default_rng(0).uniform(-1, 1, (BLOCK_ROWS, n_features)))[0]
        signs = np.where(probe[:, 0] < 0, -1, 1).astype(probe.dtype)
        _, first, kinds = np.unique(probe * signs[:, None], True, True, axis=0)
        self._engine, self._lines, self._sources = engine, first, kinds
        self._signs = np.repeat(signs * signs[first[kinds]], LANES)
        self._values = np.empty((0, len(first)), probe.dtype)
        self.row_bytes = len(first) * probe.itemsize

    def keep(self, rows: Rows) -> None:
        self._values = np.empty((len(rows), len(self._lines)), self._values.dtype)

        def work(start: int, stop: int) -> None:
            packed = self._engine.embed(rows[start:stop]).take(self._lines, axis=1)
            self._values[start:stop] = np.concatenate(packed.mT)[: stop - start]

        in_pieces(work, len(rows), 2 * self._engine.cost.row_seconds, _AT_ONCE)

    def grams(self, rows: Rows, places: Integers) -> Block:
        """Return (n, k + 1, k): the fidelities among each row's k kept rows, and last its own."""
        n, k = places.shape
        if k >= BLOCK_ROWS:
            raise ValueError(f"a group holds at most {BLOCK_ROWS} rows")
        contraction, out = self._engine.contraction, np.empty((n, k + 1, k))
        packed, kept = self._engine.embed(rows), (self._values, self._sources, self._signs)
        job = *kept, packed, np.ascontiguousarray(places), out, *contraction.calls

        def work(start: int, stop: int) -> None:
            blocks = aligned_empty(2 * packed[0].size, packed.dtype).reshape(2, -1)
            blocks[:] = 0
            _fill(*job, start, stop, *blocks, contraction.scratch(), *contraction.layout)

        in_pieces(work, n, k * k * contraction.pair_seconds)
        return out


@njit(nogil=True, _nrt=False)
def _fill(
    values: NDArray[Any],
    sources: Integers,
    signs: NDArray[Any],
    packed: NDArray[Any],
    places: Integers,
    out: Block,
    calls: Integers,
    tables: StepTables,
    start: int,
    stop: int,
    fetched: NDArray[Any],
    block: NDArray[Any],
    space: NDArray[Any],
    n_powers: int,
    size: int,
    planes: int,
    lanes: int,
) -> None:
    """Pack each group as one block, and contract the pairs below its diagonal."""
    k = places.shape[1]
    for row in range(start, stop):
        own, near, gram = packed[row // BLOCK_ROWS], places[row], out[row]
        # The kept rows are seldom in the cache. Read side by side, they wait for memory together.
        for source in range(values.shape[1]):
            for i in range(k):
                kept = values[np.uint64(near[i]), np.uint64(source)]
                fetched[np.uint64(source * BLOCK_ROWS + i)] = kept
        for line in range(len(sources)):
            source, first = sources[line] * BLOCK_ROWS, line * BLOCK_ROWS
            for left in range(0, k, LANES):
                store(block, first + left, load(fetched, source + left) * load(signs, line * LANES))
            block[np.uint64(first + k)] = own[np.uint64(line), np.uint64(row % BLOCK_ROWS)]
        for left in range(0, k, lanes):
            bras, kets = block[left + 1 :], block[left:]
            pairs = gram[left + 1, left:], 1, k - left, min(lanes, k - left), k
            rows = bras, len(bras), kets, len(kets)
            contract(
                calls,
                tables,
                *rows,
                False,
                True,
                *pairs,
                0,
                1,
                space,
                n_powers,
                size,
                planes,
                lanes,
            )
        for i in range(k):
            gram[i, i] = 1
            for j in range(i):
                gram[j, i] = gram[i, j]
