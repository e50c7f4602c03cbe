"""Host arrays for compiled loops."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces

_STRIP = 128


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

    def work(start: int, stop: int) -> None:
        mirror_rows(flat, step, start * _STRIP, min(stop * _STRIP, n))

    in_pieces(work, -(-n // _STRIP), 5e-10 * n * _STRIP)


@njit(nogil=True)
def mirror_rows(flat: NDArray[np.float64], step: int, start: int, stop: int) -> None:
    """Mirror some rows of the lower triangle, a strip at a time so that its lines stay cached."""
    for top in range(start, stop, _STRIP):
        bottom = min(top + _STRIP, stop)
        for j in range(bottom):
            for i in range(max(top, j + 1), bottom):
                flat[np.uint64(j * step + i)] = flat[np.uint64(i * step + j)]
