"""The MPS method for large bonds: batched matrix products, on NumPy arrays or torch tensors."""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt
from typing import Any

from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.buffers import mirror
from qad_core.quantum.engine import Block, Cost, Engine, Rows
from qad_core.quantum.mps.gatewise import GatewiseTensors
from qad_core.quantum.mps.sparse import SparseTensors

Tensors = SparseTensors | GatewiseTensors
Sites = Sequence[Any]  # per site, (n_rows, n_slices, left, 2, right)


def fidelities(bras: Sites, kets: Sites) -> Any:
    """Return (n_bras, n_kets) for rows few enough that all their environments fit at once."""
    n_bras, n_slices = bras[0].shape[:2]
    i, j = n_bras * n_slices, len(kets[0]) * n_slices
    environment = None  # (ket, bra, bra's bond, ket's bond), with slices as further rows
    for bra, ket in zip(bras, kets, strict=True):
        left, _, right = ket.shape[2:]
        if environment is None:
            half = ket.reshape(j, 1, 2, right)
        else:
            half = environment.reshape(j, -1, left) @ ket.reshape(j, left, -1)
            half = half.reshape(j, i, 2 * left, right)
        environment = bra.reshape(i, 2 * left, right).conj().mT @ half
    amplitudes = environment.reshape(-1, n_slices, n_bras, n_slices).sum((1, 3))  # type: ignore[union-attr]
    return (abs(amplitudes.T) ** 2).clip(max=1)


def tiles(n_bras: int, n_kets: int, n_pairs: int, symmetric: bool) -> list[tuple[slice, slice]]:
    """Cover a block, or its lower triangle, with tiles of about `n_pairs` pairs."""
    height = max(1, min(n_bras, max(isqrt(n_pairs), n_pairs // n_kets * (not symmetric))))
    width = height if symmetric else max(1, n_pairs // height)
    return [
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, n_bras, height)
        for left in range(0, top + 1 if symmetric else n_kets, width)
    ]


def workload(tensors: Tensors) -> tuple[float, float, float]:
    """Return the real multiply-adds and the working bytes of a pair, and the bytes of a row."""
    bonds = [(float(left), float(right)) for left, right in pairwise(tensors.bonds)]
    number = tensors.planes * tensors.dtype.itemsize
    products = sum(2 * left * right * (left + right) for left, right in bonds) * tensors.planes**2
    pair_bytes = 6 * max(bonds)[0] ** 2 * number
    row_bytes = sum(2 * left * right for left, right in bonds) * number
    return (
        products * tensors.n_slices**2,
        pair_bytes * tensors.n_slices**2,
        row_bytes * tensors.n_slices,
    )


class DenseMps(Engine):
    method = "mps"

    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self.bond = tensors.bond
        products, pair_bytes, row_bytes = workload(tensors)
        n_sites = len(tensors.bonds) - 1
        self._tile_pairs = max(1, int(4e6 / pair_bytes))
        self._pair_seconds = products / 25e9 + 1e-7 * n_sites * tensors.n_slices**2
        self.cost = Cost(
            row_seconds=tensors.row_seconds + row_bytes / 1e9,
            pair_seconds=self._pair_seconds / N_THREADS,
            call_seconds=3e-5 * n_sites,
            row_bytes=3 * row_bytes,  # with the copies that building them takes
            scratch_bytes=N_THREADS * self._tile_pairs * pair_bytes,
        )

    def embed(self, rows: Rows) -> Sites:
        return self._tensors.dense(rows)

    def fill(self, bras: Sites, kets: Sites, out: Block) -> None:
        cover = tiles(len(out), out.shape[1], self._tile_pairs, bras is kets)

        def work(start: int, stop: int) -> None:
            for rows, columns in cover[start:stop]:
                out[rows, columns] = fidelities([s[rows] for s in bras], [s[columns] for s in kets])

        in_pieces(work, len(cover), self._pair_seconds * self._tile_pairs)
        if bras is kets:
            mirror(out)
