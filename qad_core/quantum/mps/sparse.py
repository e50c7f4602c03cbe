"""The values of a trellis's site tensors for many rows."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces
from qad_core.quantum.engine import Rows
from qad_core.quantum.factors import batch_rows, factor_seconds, factor_values
from qad_core.quantum.mps.sites import BLOCK_ROWS, SparseSites
from qad_core.quantum.mps.trellis import Trellis, TrellisTensor


class SparseTensors(SparseSites):
    dimension = 2

    def __init__(self, trellis: Trellis, dtype: np.dtype) -> None:
        self.trellis, self.program, self.dtype = trellis, trellis.program, dtype
        self.bond, self.bonds, self.n_slices = trellis.bond, trellis.bonds, trellis.n_slices
        self.planes = trellis.program.planes
        self.row_seconds = factor_seconds(trellis.program) + 1.5e-9 * trellis.n_products

    @property
    def slices(self) -> list[list[TrellisTensor]]:
        return self.trellis.slices

    @cached_property
    def _tensors(self) -> list[TrellisTensor]:
        distinct = {tensor.offsets: tensor for chain in self.slices for tensor in chain}
        return [distinct[offset] for offset in sorted(distinct)]

    @property
    def n_values(self) -> int:
        return self._tensors[-1].offsets[0] + len(self._tensors[-1].products)

    @cached_property
    def tables(self) -> tuple[Integers, Integers]:
        """Return each tensor's shape of products, and all their cells among a row's factors."""
        shapes = np.array([tensor.products.shape for tensor in self._tensors])
        cells = [t.products + 4 * np.array(t.factors, np.int64) for t in self._tensors]
        return shapes, np.concatenate([c.ravel() for c in cells])

    def packed(self, rows: Rows) -> NDArray[Any]:
        program, out = self.program, self.blocks(len(rows))

        def work(start: int, stop: int) -> None:
            piece = rows.take(np.arange(start * BLOCK_ROWS, stop * BLOCK_ROWS), 0, mode="clip")
            self.pack(factor_values(program, piece), out[start:stop])

        most = max(1, batch_rows(program) // BLOCK_ROWS)
        in_pieces(work, len(out), BLOCK_ROWS * self.row_seconds, most)
        return out

    def blocks(self, n_rows: int) -> NDArray[Any]:
        """Return room for the packed values of so many rows."""
        shape = (-(-n_rows // BLOCK_ROWS), self.n_values * self.planes, BLOCK_ROWS)
        return aligned_empty(shape[0] * shape[1] * BLOCK_ROWS, self.dtype).reshape(shape)

    def pack(self, factors: NDArray[np.complex128], out: NDArray[Any]) -> None:
        """Fill whole blocks from their rows' `factor_values`."""
        _sum_products(factors.reshape(-1, factors.shape[2]), *self.tables, self.planes, out)


@njit(nogil=True, fastmath={"contract"})
def _sum_products(
    factors: NDArray[np.complex128], shapes: Integers, cells: Integers, planes: int, out: Any
) -> None:
    n_rows = factors.shape[1]
    product, total = np.empty(n_rows, np.complex128), np.empty(n_rows, np.complex128)
    cell = line = 0
    for tensor in range(len(shapes)):
        for _value in range(shapes[tensor, 0]):
            for row in range(n_rows):
                total[row] = 0
            for _summand in range(shapes[tensor, 1]):
                for row in range(n_rows):
                    product[row] = 1
                for _factor in range(shapes[tensor, 2]):
                    source = cells[cell]
                    cell += 1
                    for row in range(n_rows):
                        product[row] *= factors[source, row]
                for row in range(n_rows):
                    total[row] += product[row]
            for block in range(len(out)):
                for lane in range(BLOCK_ROWS):
                    value = total[np.uint64(block * BLOCK_ROWS + lane)]
                    out[block, line, lane] = value.real
                    if planes == 2:
                        out[block, line + 1, lane] = value.imag
            line += planes
