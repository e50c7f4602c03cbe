"""The MPS method for large bonds: batched matrix products, on NumPy arrays or torch tensors."""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt
from typing import Any

from qad_core.numerics.buffers import mirror
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.engine import Block, Cost, Engine, Rows
from qad_core.quantum.mps.gatewise import GatewiseTensors
from qad_core.quantum.mps.sites import SparseSites
from qad_core.quantum.mps.sparse import SparseTensors

Tensors = SparseTensors | GatewiseTensors
Chain = SparseSites | GatewiseTensors
Sites = Sequence[Any]  # per site, as `SparseSites.dense` has them


def overlaps(bras: Sites, kets: Sites, n_powers: int = 1) -> Any:
    """Return (n_powers, n_bras, n_kets) for rows few enough that their environments fit at once.

    If the bras are polynomials, these are the running sums of an overlap's first coefficients.
    """
    n_bras, n_kets = len(bras[0]), len(kets[0])
    i, j = n_bras * bras[0].shape[1], n_kets * kets[0].shape[1]
    environment = None  # (ket, bra, power, bra's bond, ket's bond), with slices as further rows
    for bra, ket, after in zip(bras, kets, [*(b.shape[2] for b in bras[1:]), 1], strict=True):
        left, dimension, right = ket.shape[2:]
        inner = dimension * bra.shape[2]
        if environment is None:  # Every coefficient starts at 1.
            half = ket.reshape(j, 1, 1, inner, right)[:, :, [0] * n_powers]
        else:
            half = environment.reshape(j, -1, left) @ ket.reshape(j, left, -1)
            half = half.reshape(j, i, n_powers, inner, right)
        coefficients = bra.reshape(i, 1, inner, -1, after).conj()
        environment = coefficients[..., 0, :].mT @ half
        for power in range(1, min(n_powers, coefficients.shape[3])):
            environment[:, :, power:] += coefficients[..., power, :].mT @ half[:, :, :-power]
    shape = n_kets, j // n_kets, n_bras, i // n_bras, n_powers
    return environment.reshape(shape).sum((1, 3)).swapaxes(0, 2)  # type: ignore[union-attr]


def fidelities(bras: Sites, kets: Sites) -> Any:
    return _squared(overlaps(bras, kets)[0])


def _squared(amplitudes: Any) -> Any:
    return (abs(amplitudes) ** 2).clip(max=1)


def tiles(n_bras: int, n_kets: int, n_pairs: int, symmetric: bool) -> list[tuple[slice, slice]]:
    """Cover a block, or its lower triangle, with tiles of about `n_pairs` pairs."""
    height = max(1, min(n_bras, max(isqrt(n_pairs), n_pairs // n_kets * (not symmetric))))
    width = height if symmetric else max(1, n_pairs // height)
    return [
        (slice(top, top + height), slice(left, left + width))
        for top in range(0, n_bras, height)
        for left in range(0, top + 1 if symmetric else n_kets, width)
    ]


def workload(kets: Chain, bras: Chain | None = None) -> tuple[float, float, float]:
    """Return the real multiply-adds and the working bytes of a pair, and the bytes of a ket."""
    bras = bras or kets
    ket_bonds, bra_bonds = (list(pairwise(map(float, own.bonds))) for own in (kets, bras))
    number, dimension = kets.planes * kets.dtype.itemsize, kets.dimension
    products = sum(
        dimension * bra_left * right * (left + bra_right)
        for (left, right), (bra_left, bra_right) in zip(ket_bonds, bra_bonds, strict=True)
    )
    pair_bytes = (2 + 2 * dimension) * max(ket_bonds)[0] * max(bra_bonds)[0] * number
    row_bytes = sum(dimension * left * right for left, right in ket_bonds) * number
    slices = kets.n_slices * bras.n_slices
    return products * kets.planes**2 * slices, pair_bytes * slices, row_bytes * kets.n_slices


class DenseContraction:
    """Overlaps of dense sites, called as `FusedContraction` is."""

    compile_seconds = 0.0

    def __init__(self, kets: Chain, bras: Chain, n_powers: int = 1) -> None:
        products, pair_bytes, _ = workload(kets, bras)
        calls = (len(kets.bonds) - 1) * kets.n_slices * bras.n_slices
        # A bra's site has about two coefficients, which take half of the products.
        passes = 1.5 * n_powers - 0.5
        self.n_powers, self._tile_pairs = n_powers, max(1, int(4e6 / pair_bytes / n_powers))
        self.pair_seconds = passes * (products / 25e9 + 1e-7 * calls)  # of one core
        self.scratch_bytes = N_THREADS * self._tile_pairs * pair_bytes * n_powers

    @staticmethod
    def rows(sites: Sites, start: int, count: int) -> Any:
        return [site[start : start + count] for site in sites]

    def __call__(
        self, bras: Sites, kets: Sites, out: Block, lower_only: bool, squared: bool = False
    ) -> None:
        cover = tiles(out.shape[1], out.shape[2], self._tile_pairs, lower_only)

        def work(start: int, stop: int) -> None:
            for rows, columns in cover[start:stop]:
                tile = [s[rows] for s in bras], [s[columns] for s in kets]
                sums = overlaps(*tile, self.n_powers)[-len(out) :]
                out[:, rows, columns] = _squared(sums) if squared else sums

        in_pieces(work, len(cover), self.pair_seconds * self._tile_pairs)


class DenseMps(Engine):
    method = "mps"

    def __init__(self, tensors: Tensors) -> None:
        self._tensors, self._contraction = tensors, DenseContraction(tensors, tensors)
        self.bond = tensors.bond
        row_bytes = workload(tensors)[2]
        self.cost = Cost(
            row_seconds=tensors.row_seconds + row_bytes / 1e9,
            pair_seconds=self._contraction.pair_seconds / N_THREADS,
            call_seconds=3e-5 * (len(tensors.bonds) - 1),
            row_bytes=3 * row_bytes,  # with the copies that building them takes
            scratch_bytes=self._contraction.scratch_bytes,
        )

    def embed(self, rows: Rows) -> Sites:
        return self._tensors.dense(rows)

    def fill(self, bras: Sites, kets: Sites, out: Block) -> None:
        self._contraction(bras, kets, out[None], bras is kets, squared=True)
        if bras is kets:
            mirror(out)
