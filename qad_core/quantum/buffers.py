"""Host arrays for compiled loops."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import DTypeLike, NDArray

from qad_core.quantum.threads import in_pieces

_TILE = 32


def aligned_empty(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return a flat array that starts on a cache line, so that no vector load spans two."""
    itemsize = np.dtype(dtype).itemsize
    padded = np.empty(size + 64 // itemsize, dtype=dtype)
    start = -padded.__array_interface__["data"][0] % 64 // itemsize
    return padded[start : start + size]


def flat_view(block: NDArray[np.float64]) -> tuple[NDArray[np.float64], int]:
    """Return the memory under a block of a C-ordered matrix, and the step between its rows.

    Compiled loops over this are vectorised, and compiled once for whole matrices and blocks.
    """
    step = block.strides[0] // block.itemsize
    size = (len(block) - 1) * step + block.shape[1]
    return np.lib.stride_tricks.as_strided(block, (size,), (block.itemsize,)), step


def mirror(square: NDArray[np.float64]) -> None:
    """Copy the lower triangle over the upper one."""
    flat, step = flat_view(square)
    n = len(square)
    in_pieces(lambda start, stop: _mirror(flat, step, n, start, stop), -(-n // _TILE), 2e-8 * n)


@njit(cache=True, nogil=True)
def _mirror(flat: NDArray[np.float64], step: int, n: int, start: int, stop: int) -> None:
    for top in range(start * _TILE, stop * _TILE, _TILE):
        for left in range(top, n, _TILE):
            for i in range(top, min(top + _TILE, n)):
                for j in range(max(left, i + 1), min(left + _TILE, n)):
                    flat[np.uint64(i * step + j)] = flat[np.uint64(j * step + i)]
