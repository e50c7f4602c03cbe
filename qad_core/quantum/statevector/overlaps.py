"""Fidelities between host statevectors, by BLAS."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.numerics.buffers import flat_view, mirror_rows
from qad_core.numerics.compiling import njit
from qad_core.quantum.engine import Block

States = NDArray[Any]  # (n_rows, planes, 2ⁿ): real parts, then imaginary parts if there are any

_WIDTH = 2048
_LONG_STATE = 2048  # from here on, the products outweigh moving their results about


def overlap_seconds(planes: int, size: float) -> float:
    """Estimate one core's time for one fidelity."""
    return planes**2 * size / 36e9 + 2e-9 * planes


def fill_overlaps(bras: States, kets: States, out: Block) -> None:
    """Multiply the planes as real matrices by tiles, and square each tile while it is cached."""
    planes, size = bras.shape[1:]
    symmetric, is_long = bras is kets, size >= _LONG_STATE
    height = 512 if is_long else 128
    flat, step = flat_view(out)
    buffer = np.empty(min(height, len(bras)) * min(_WIDTH, len(kets)) * planes**2, bras.dtype)
    for top in range(0, len(bras), height):
        bottom = min(top + height, len(bras))
        rows = bras[top:bottom].reshape(-1, size)
        edges = [*range(0, bottom if symmetric else len(kets), _WIDTH)]
        if symmetric and is_long and top not in edges:
            edges.append(top)  # NumPy computes only half of a matrix times its own transpose.
        for left, right in pairwise([*edges, bottom if symmetric else len(kets)]):
            columns = kets[left:right].reshape(-1, size)
            products = buffer[: len(rows) * len(columns)].reshape(len(rows), -1)
            np.matmul(rows, columns.T, out=products)
            _square(products, planes, flat[top * step + left :], step)
        if symmetric:
            mirror_rows(flat, step, top, bottom)


@njit(nogil=True, fastmath=True)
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
