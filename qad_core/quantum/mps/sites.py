"""A chain of sparse site tensors for each row: a state's amplitudes, or a noisy one's Paulis."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces
from qad_core.quantum.engine import Rows

BLOCK_ROWS = 16


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a site tensor is not zero. Entries may share a value."""

    left: int
    right: int
    entries: Integers  # lines of (left index, qubit's index, right index, value number)


@dataclass(frozen=True, eq=False)
class Tensor:
    """It may be a polynomial in t, whose coefficients all have its pattern."""

    pattern: Pattern
    offsets: tuple[int, ...]  # of each coefficient's values among all the values of a row


Slices = Sequence[Sequence[Tensor]]


class SparseSites(ABC):
    """A row stands for the sum of its slices, each of which is a chain with open ends."""

    bonds: list[int]  # of a slice, from before the first site to after the last
    n_slices: int
    dimension: int  # of a qubit's index
    planes: int  # real numbers per value
    dtype: np.dtype

    @property
    @abstractmethod
    def slices(self) -> Slices: ...

    @abstractmethod
    def packed(self, rows: Rows) -> NDArray[Any]:
        """Return (n_blocks, n_values · planes, BLOCK_ROWS); the last row pads the last block."""

    def dense(self, rows: Rows) -> list[NDArray[Any]]:
        """Return one (n_rows, n_slices, left, dimension, coefficients · right) array per site."""
        return self.unpacked(self.packed(rows), len(rows))

    def unpacked(self, packed: NDArray[Any], n_rows: int) -> list[NDArray[Any]]:
        columns = list(zip(*self.slices, strict=True))
        sites = []
        for tensors in columns:
            pattern, n_powers = tensors[0].pattern, len(tensors[0].offsets)
            shape = self.n_slices, pattern.left, self.dimension, n_powers * pattern.right
            sites.append(np.empty((n_rows, *shape, self.planes), self.dtype))

        def work(start: int, stop: int) -> None:
            for site, tensors in zip(sites[start:stop], columns[start:stop], strict=True):
                site[:] = 0
                for number, tensor in enumerate(tensors):
                    for power, offset in enumerate(tensor.offsets):
                        corner = number, power * tensor.pattern.right
                        _scatter(packed, offset, tensor.pattern.entries, site, *corner)

        in_pieces(work, len(sites), 1e-9 * sites[len(sites) // 2].size + 1e-6)
        number = self.dtype if self.planes == 1 else np.result_type(self.dtype, 1j)
        return [site.view(number)[..., 0] for site in sites]


@njit(nogil=True)
def _scatter(
    packed: NDArray[Any], offset: int, entries: Integers, site: NDArray[Any], chain: int, first: int
) -> None:
    """Write a tensor's values into one slice of a dense site, from the right index `first` on."""
    planes = site.shape[5]
    for row in range(len(site)):
        block, lane = divmod(row, BLOCK_ROWS)
        for entry in range(len(entries)):
            left, index, right = entries[entry, 0], entries[entry, 1], first + entries[entry, 2]
            for plane in range(planes):
                value = packed[block, planes * (offset + entries[entry, 3]) + plane, lane]
                site[row, chain, left, index, right, plane] = value
