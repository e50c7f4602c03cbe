"""Gradients of a Gram matrix on a chain, at a cost linear in the qubits."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.engine import Block, Engine, Rows
from qad_core.quantum.factors import batch_rows, factors_at, half_turns
from qad_core.quantum.gradient_engine import GradientCost, GradientEngine, Pullback
from qad_core.quantum.mps.dense import DenseMps, Sites, workload
from qad_core.quantum.mps.fused import FusedMps
from qad_core.quantum.mps.host import tensor_sources
from qad_core.quantum.mps.reverse import ReverseContraction
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.mps.steps import ContractionSchedule
from qad_core.quantum.simplify import Program
from qad_core.quantum.slopes import Complexes, angle_slopes, feature_slopes

_TAPE_BYTES = 4e7  # of the environments that one thread keeps for the way back


def chain_gradients(program: Program) -> list[GradientEngine]:
    """Return the engines that can take the program: none if it is too deep for a trellis."""
    sources, fused = tensor_sources(program, np.dtype(np.float64))
    tensors = sources.get("trellis")
    if not isinstance(tensors, SparseTensors):
        return []
    return [DenseChainGradient(tensors), *([FusedChainGradient(*fused)] if fused else [])]


class ChainGradient(GradientEngine):
    """Goes from rows to packed site tensors and back. A subclass contracts them."""

    method = "mps"

    def __init__(self, tensors: SparseTensors, engine: Engine) -> None:
        self._tensors, self._engine = tensors, engine

    @abstractmethod
    def _contract(self, packed: Floats, gram: Block) -> Callable[[Floats], list[Floats]]:
        """Fill the Gram. Return what takes its slopes to parts of those by the packed values."""

    def _cost(self, n_rows: int, pair_seconds: float, scratch_bytes: float) -> GradientCost:
        """The arguments are those of the way back."""
        cost, program = self._engine.cost, self._tensors.program
        pairs = n_rows**2 / 2 * (cost.pair_seconds + pair_seconds / N_THREADS)
        row_bytes = (
            (N_THREADS + 1) * cost.row_bytes + 64 * program.n_factors + 40 * program.angles.n_nodes
        )
        return GradientCost(
            3.5 * n_rows * cost.row_seconds + pairs + 4 * cost.call_seconds,
            n_rows * row_bytes + scratch_bytes,
            4 * cost.compile_seconds,
        )

    def __call__(self, rows: Rows) -> tuple[Block, Pullback]:
        tensors, program, n_rows = self._tensors, self._tensors.program, len(rows)
        packed = tensors.blocks(n_rows)
        padded = rows.take(np.arange(len(packed) * BLOCK_ROWS), 0, mode="clip")
        values = program.angles.values(padded)
        angles = program.angles.angles(values, padded)
        size = max(1, min(batch_rows(program) // BLOCK_ROWS, -(-len(packed) // (2 * N_THREADS))))
        kept: dict[int, tuple[Floats, Complexes]] = {}

        def each_piece(work: Callable[[slice, slice], None], passes: float) -> None:
            def piece(number: int, _: int) -> None:
                start, stop = number * size, (number + 1) * size
                work(slice(start, stop), slice(start * BLOCK_ROWS, stop * BLOCK_ROWS))

            seconds = passes * size * BLOCK_ROWS * tensors.row_seconds
            in_pieces(piece, -(-len(packed) // size), seconds, most=1)

        def embed(blocks: slice, own: slice) -> None:
            turns = half_turns(np.ascontiguousarray(angles[:, own]))
            kept[blocks.start] = turns, (factors := factors_at(program, turns))
            tensors.pack(factors, packed[blocks])

        each_piece(embed, 1)
        gram = np.empty((n_rows, n_rows))
        by_packed = self._contract(packed, gram)

        def pullback(by_gram: Floats) -> Floats:
            parts, by_angle = by_packed(by_gram), np.empty(angles.shape)

            def pull(blocks: slice, own: slice) -> None:
                turns, factors = kept[blocks.start]
                slopes = sum((part[blocks] for part in parts[1:]), parts[0][blocks])
                by_factor = _factor_slopes(factors, *tensors.tables, tensors.planes, slopes)
                terms = program.starts, program.terms, program.term_angles
                by_angle[:, own] = angle_slopes(turns, *terms, by_factor)

            each_piece(pull, 2)
            return feature_slopes(program.angles, values, by_angle, rows.shape[1])[:n_rows]

        return gram, pullback


class FusedChainGradient(ChainGradient):
    def __init__(self, tensors: SparseTensors, schedule: ContractionSchedule) -> None:
        super().__init__(tensors, FusedMps(tensors, schedule))
        self._reverse = ReverseContraction(tensors, schedule)

    def cost(self, n_rows: int) -> GradientCost:
        return self._cost(n_rows, self._reverse.pair_seconds, self._reverse.scratch_bytes)

    def _contract(self, packed: Floats, gram: Block) -> Callable[[Floats], list[Floats]]:
        self._engine.fill(packed, packed, gram)
        return lambda by_gram: self._reverse(packed, by_gram)


class DenseChainGradient(ChainGradient):
    """For large bonds: batched matrix products, which need no compiling."""

    def __init__(self, tensors: SparseTensors) -> None:
        super().__init__(tensors, DenseMps(tensors))
        self._pair_seconds = 4 * N_THREADS * self._engine.cost.pair_seconds
        self._pair_bytes = workload(tensors)[1] * len(tensors.bonds) / 3

    def cost(self, n_rows: int) -> GradientCost:
        tape = max(_TAPE_BYTES, n_rows * self._pair_bytes)
        return self._cost(n_rows, 2 * self._pair_seconds, N_THREADS * tape)

    def _contract(self, packed: Floats, gram: Block) -> Callable[[Floats], list[Floats]]:
        tensors, n_rows = self._tensors, len(gram)
        sites = tensors.unpacked(packed, n_rows)
        self._engine.fill(sites, sites, gram)

        def pullback(by_gram: Floats) -> list[Floats]:
            shape = len(packed) * BLOCK_ROWS, tensors.n_values
            slopes = np.zeros(shape, sites[0].dtype)
            width = max(1, int(_TAPE_BYTES / (n_rows * self._pair_bytes)))

            def work(start: int, stop: int) -> None:
                kets = [site[start:stop] for site in sites]
                by_site = _ket_slopes(sites, kets, by_gram[start:stop])
                for number, chain in enumerate(tensors.trellis.slices):
                    for tensor, dense in zip(chain, by_site, strict=True):
                        left, bit, right, value = tensor.pattern.entries.T
                        places: Any = slice(start, stop), tensor.offsets[0] + value
                        np.add.at(slopes, places, dense[:, number, left, bit, right])

            # By symmetry a row's slope as a bra is that as a ket, so each piece needs no other.
            in_pieces(work, n_rows, n_rows * self._pair_seconds, most=width)
            lines = slopes.view(np.float64).reshape(len(packed), BLOCK_ROWS, -1)
            return [np.ascontiguousarray(lines.transpose(0, 2, 1))]

        return pullback


def _ket_slopes(bras: Sites, kets: Sites, by_gram: Floats) -> list[Any]:
    """Return the slopes by the kets' sites, given (n_kets, n_bras) of the Gram's.

    Slices count as further rows, and an environment is (ket, bra, bra's bond, ket's bond).
    """
    n_kets, n_slices = kets[0].shape[:2]
    i, j = len(bras[0]) * n_slices, n_kets * n_slices
    lefts = [np.ones((j, i, 1, 1), kets[0].dtype)]
    for bra, ket in zip(bras, kets, strict=True):
        lefts.append(_cross_site(lefts[-1], bra, ket))
    amplitudes = lefts.pop().reshape(n_kets, n_slices, -1, n_slices).sum((1, 3))
    slope = (4 * by_gram * amplitudes).repeat(n_slices, 0).repeat(n_slices, 1)[..., None, None]
    slopes = []
    for bra, ket in zip(reversed(bras), reversed(kets), strict=True):
        left, _, right = ket.shape[2:]
        half = (bra.reshape(i, 2 * left, right) @ slope).reshape(j, i * left, 2 * right)
        slopes.append((lefts.pop().reshape(j, -1, left).conj().mT @ half).reshape(ket.shape))
        slope = (half @ ket.reshape(j, left, -1).conj().mT).reshape(j, i, left, left)
    return slopes[::-1]


def _cross_site(environment: Any, bra: Any, ket: Any) -> Any:
    j, i, left, _ = environment.shape
    half = environment.reshape(j, -1, left) @ ket.reshape(j, left, -1)
    return bra.reshape(i, 2 * left, -1).conj().mT @ half.reshape(j, i, 2 * left, -1)


@njit(nogil=True, fastmath={"contract"})
def _factor_slopes(
    factors: Complexes, shapes: Integers, cells: Integers, planes: int, by_packed: Floats
) -> Complexes:
    """Undo `SparseTensors.pack`. A cell's slope is the value's times the product's other cells."""
    n_rows = factors.shape[2]
    flat, out = factors.reshape(-1, n_rows), np.zeros((4 * len(factors), n_rows), np.complex128)
    # Line k is the value's slope times the cells before k, conjugated.
    before = np.empty((shapes[:, 2].max() + 1, n_rows), np.complex128)
    after = np.empty(n_rows, np.complex128)
    first = line = 0
    for tensor in range(len(shapes)):
        count = shapes[tensor, 2]
        for _value in range(shapes[tensor, 0]):
            for block in range(len(by_packed)):
                for lane in range(BLOCK_ROWS):
                    imaginary = by_packed[block, line + 1, lane] if planes == 2 else 0.0
                    slope = complex(by_packed[block, line, lane], imaginary)
                    before[0, np.uint64(block * BLOCK_ROWS + lane)] = slope
            for _summand in range(shapes[tensor, 1]):
                for k in range(count - 1):
                    cell = cells[first + k]
                    for row in range(n_rows):
                        before[k + 1, row] = before[k, row] * flat[cell, row].conjugate()
                for row in range(n_rows):
                    after[row] = 1
                for k in range(count - 1, -1, -1):
                    cell = cells[first + k]
                    for row in range(n_rows):
                        out[cell, row] += before[k, row] * after[row]
                        after[row] *= flat[cell, row].conjugate()
                first += count
            line += planes
    return out.reshape(factors.shape)
