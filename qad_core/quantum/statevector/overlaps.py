"""Fidelities between host statevectors, by BLAS."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from qad_core.quantum.buffers import flat_view, mirror
from qad_core.quantum.engine import Block

States = NDArray[Any]  # (n_rows, planes, 2ⁿ): real parts, then imaginary parts if there are any

_TILE_ROWS, _TILE_COLUMNS = 512, 1024


def overlap_seconds(planes: int, size: float) -> float:
    """Estimate one core's time for one fidelity."""
    return planes**2 * size / 33e9 + 1.2e-9 * planes**2


def fill_overlaps(bras: States, kets: States, out: Block) -> None:
    """Multiply the planes as real matrices tile by tile, and square each tile while it is cached."""
    planes, size = bras.shape[1:]
    height, width = _TILE_ROWS, _TILE_COLUMNS
    symmetric = bras is kets
    flat, step = flat_view(out)
    buffer = np.empty(min(height, len(bras)) * min(width, len(kets)) * planes**2, bras.dtype)
    for top in range(0, len(bras), height):
        rows = bras[top : top + height].reshape(-1, size)
        end = top if symmetric else len(kets)
        tiles = [(left, kets[left : min(left + width, end)]) for left in range(0, end, width)]
        if symmetric:
            tiles.append((top, rows))  # NumPy computes half of a matrix times its own transpose.
        for left, tile in tiles:
            columns = tile.reshape(-1, size)
            products = buffer[: len(rows) * len(columns)].reshape(len(rows), -1)
            np.matmul(rows, columns.T, out=products)
            _square(products, planes, flat[top * step + left :], step)
    if symmetric:
        mirror(out)


@njit(cache=True, nogil=True, fastmath=True)
def _square(products: NDArray[Any], planes: int, flat: NDArray[np.float64], step: int) -> None:
    n_kets = products.shape[1] // planes
    for i in range(len(products) // planes):
        out, real = flat[i * step :], products[i * planes]
        if planes == 1:
            for j in range(n_kets):
                out[j] = min(real[j] * real[j], 1.0)
        else:
            imaginary = products[2 * i + 1]
            for j in range(n_kets):
                re, im = real[2 * j] + imaginary[2 * j + 1], real[2 * j + 1] - imaginary[2 * j]
                out[j] = min(re * re + im * im, 1.0)
