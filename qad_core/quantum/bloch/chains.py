"""Bloch vectors from an MPS: one sweep from each end serves every qubit.

At a site, the bra's tensor takes in the overlap of all sites to its left and the ket's tensor that
of all sites to its right. The product of these two halves is the site's 2 × 2 density matrix.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.bloch.projector import Bloch
from qad_core.quantum.engine import Rows
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.statevector.lanes import LANES, by_bit, load, store

_compiled = njit(nogil=True, fastmath={"contract"})
_LEFT, _BIT, _RIGHT, _VALUE = range(4)  # the columns of a tensor's entries


def of_dense_sites(sites: list[NDArray[Any]]) -> Bloch:
    """Measure one (n_rows, 1, left, 2, right) array per site."""
    n_rows = len(sites[0])
    tensors = [site[:, 0].transpose(0, 2, 1, 3) for site in sites]
    halves, environment = [], np.ones((n_rows, 1, 1, 1), sites[0].dtype)
    for tensor in reversed(tensors):
        halves.append(tensor @ environment)
        environment = (halves[-1] @ tensor.conj().mT).sum(axis=1, keepdims=True)
    out = np.empty((n_rows, len(sites), 3))
    environment = np.ones_like(environment)
    for site, tensor in enumerate(tensors):
        half = environment @ tensor.conj()
        density = half.reshape(n_rows, 2, -1) @ halves.pop().reshape(n_rows, 2, -1).mT
        out[:, site, 0], out[:, site, 1] = 2 * density[:, 0, 1].real, 2 * density[:, 0, 1].imag
        out[:, site, 2] = (density[:, 0, 0] - density[:, 1, 1]).real
        environment = (tensor.mT @ half).sum(axis=1, keepdims=True)
    return out


class SparseChains:
    """Measures a trellis by its non-zero entries, with the vector lanes running across rows."""

    def __init__(self, tensors: SparseTensors) -> None:
        self._tensors = tensors
        bonds, n_slices = np.array(tensors.bonds, dtype=float), tensors.n_slices
        squares = bonds[:-1] * bonds[1:]
        products = (
            4 * tensors.trellis.entries * np.maximum(bonds[:-1], bonds[1:]) + 8 * squares
        ).sum()
        pairs = n_slices * (n_slices + 1) / 2
        self.row_seconds = pairs * (products + 50 * len(squares)) * tensors.planes**1.5 / 6e9
        number = tensors.planes * tensors.dtype.itemsize
        self.row_bytes = number * n_slices * 2 * squares.sum() + 48 * len(squares)
        self.scratch_bytes = N_THREADS * number * LANES * 2 * (squares.sum() + 2 * bonds.max() ** 2)

    @cached_property
    def _tables(self) -> tuple[Integers, Integers, Integers]:
        """Return all entries, (start, stop, value offset) per slice and site, and the bonds."""
        slices = self._tensors.trellis.slices
        patterns = list({tensor.pattern: None for chain in slices for tensor in chain})
        stops = dict(zip(patterns, np.cumsum([len(p.entries) for p in patterns]), strict=True))
        spans = [
            [
                (stops[t.pattern] - len(t.pattern.entries), stops[t.pattern], *t.offsets)
                for t in chain
            ]
            for chain in slices
        ]
        entries = np.concatenate([pattern.entries for pattern in patterns])
        return entries, np.array(spans), np.array(self._tensors.bonds)

    def __call__(self, rows: Rows) -> Bloch:
        packed, tables = self._tensors.packed(rows), self._tables
        blocks = packed.reshape(len(packed), -1)
        out = np.zeros((len(packed), BLOCK_ROWS, len(self._tensors.bonds) - 1, 3))

        def work(start: int, stop: int) -> None:
            _measure(blocks[start:stop], self._tensors.planes, *tables, out[start:stop])

        in_pieces(work, len(packed), BLOCK_ROWS * self.row_seconds)
        return out.reshape(-1, *out.shape[2:])[: len(rows)]


@_compiled
def _measure(
    blocks: NDArray[Any], planes: int, entries: Integers, spans: Integers, bonds: Integers, out: Any
) -> None:
    """A half is (bit, bra's right index, ket's left index); an environment is (bra's, ket's)."""
    n, unit = len(bonds) - 1, planes * LANES
    starts = np.zeros(n + 1, np.int64)
    for site in range(n):
        starts[site + 1] = starts[site] + 2 * bonds[site] * bonds[site + 1] * unit
    halves = np.empty(starts[n], blocks.dtype)
    half = np.empty(2 * bonds.max() ** 2 * unit, blocks.dtype)
    environment, sums = np.empty_like(half), np.empty(3 * LANES, blocks.dtype)
    for group in range(len(blocks) * BLOCK_ROWS // LANES):
        block, lane = divmod(group * LANES, BLOCK_ROWS)
        tensors = blocks[block, lane:], entries, spans, planes
        for bra in range(len(spans)):
            for ket in range(bra, len(spans)):
                # The pair of slices in the other order adds the same expectations.
                weight = 1 + (ket > bra)
                _start(environment, unit)
                for site in range(n - 1, -1, -1):
                    left, right, at = bonds[site], bonds[site + 1], starts[site]
                    _clear(halves, at, 2 * left * right * unit)
                    shape = (0, 0, 1, right), (1, left * right, 0, left), right
                    _add(tensors, ket, site, 1, shape, environment, 0, halves, at)
                    _clear(environment, 0, left * left * unit)
                    shape = (0, left * right, left, 1), (left, 0, 0, 1), left
                    _add(tensors, bra, site, -1, shape, halves, at, environment, 0)
                _start(environment, unit)
                for site in range(n):
                    left, right = bonds[site], bonds[site + 1]
                    _clear(half, 0, 2 * left * right * unit)
                    shape = (left, 0, 0, 1), (0, left * right, left, 1), left
                    _add(tensors, bra, site, -1, shape, environment, 0, half, 0)
                    _paulis(half, halves, starts[site], left * right * unit, planes, sums)
                    for i in range(3 * LANES):
                        out[block, lane + i % LANES, site, i // LANES] += weight * sums[i]
                    _clear(environment, 0, right * right * unit)
                    shape = (1, left * right, 0, left), (0, 0, 1, right), right
                    _add(tensors, ket, site, 1, shape, half, 0, environment, 0)


@njit(inline="always")
def _start(environment: NDArray[Any], unit: int) -> None:
    for i in range(unit):
        environment[i] = i < LANES


@njit(inline="always")
def _clear(array: NDArray[Any], start: int, count: int) -> None:
    zero = array.dtype.type(0)
    for i in range(start, start + count, LANES):
        store(array, i, by_bit(array, 0, zero, zero))


@_compiled
def _add(
    tensors: Any,
    chain: int,
    site: int,
    conjugation: int,
    shape: Any,
    source: NDArray[Any],
    source_start: int,
    target: NDArray[Any],
    target_start: int,
) -> None:
    """Add a site tensor times `source` to `target`; `conjugation` is −1 for a bra.

    `shape` holds the strides of each along the entry's left index, bit and right index and along
    the index that passes through, and then that index's length.
    """
    values, entries, spans, planes = tensors
    reads, writes, count = shape
    unit, sign = planes * LANES, values.dtype.type(conjugation)
    for entry in range(spans[chain, site, 0], spans[chain, site, 1]):
        left, bit, right = entries[entry, _LEFT], entries[entry, _BIT], entries[entry, _RIGHT]
        i = source_start + unit * (left * reads[0] + bit * reads[1] + right * reads[2])
        o = target_start + unit * (left * writes[0] + bit * writes[1] + right * writes[2])
        place = (spans[chain, site, 2] + entries[entry, _VALUE]) * planes * BLOCK_ROWS
        re = load(values, place)
        im = load(values, place + (planes - 1) * BLOCK_ROWS) * by_bit(values, 0, sign, sign)
        for _ in range(count):
            x = load(source, i)
            if planes == 1:
                store(target, o, load(target, o) + re * x)
            else:
                y = load(source, i + LANES)
                store(target, o, load(target, o) + re * x - im * y)
                store(target, o + LANES, load(target, o + LANES) + re * y + im * x)
            i, o = i + unit * reads[3], o + unit * writes[3]


@_compiled
def _paulis(
    bra: NDArray[Any], kets: NDArray[Any], start: int, size: int, planes: int, sums: NDArray[Any]
) -> None:
    """Write the lanes of ⟨X⟩, ⟨Y⟩ and ⟨Z⟩ from two halves, which hold `size` numbers per bit."""
    zero = bra.dtype.type(0)
    x = y = z = by_bit(bra, 0, zero, zero)
    for i in range(0, size, planes * LANES):
        a0, a1 = load(bra, i), load(bra, size + i)
        b0, b1 = load(kets, start + i), load(kets, start + size + i)
        x, z = x + a0 * b1 + a1 * b0, z + a0 * b0 - a1 * b1
        if planes == 2:
            c0, c1 = load(bra, i + LANES), load(bra, size + i + LANES)
            d0, d1 = load(kets, start + i + LANES), load(kets, start + size + i + LANES)
            x, z = x - c0 * d1 - c1 * d0, z - c0 * d0 + c1 * d1
            y = y + a0 * d1 + c0 * b1 - a1 * d0 - c1 * b0
    store(sums, 0, x)
    store(sums, LANES, y)
    store(sums, 2 * LANES, z)
