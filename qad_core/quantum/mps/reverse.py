"""The fused contraction run backwards: a loss's slopes by every row's site tensors.

A tile of eight bras and eight kets crosses the chain once, keeping each environment, and then goes
back with the slopes. Only the lower triangle is visited, so a tile serves its bras and its kets.
"""

from collections import defaultdict
from functools import cached_property, lru_cache

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import N_THREADS, in_pieces
from qad_core.quantum.mps.jit import address_of, call_step
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.mps.sparse import SparseTensors
from qad_core.quantum.mps.steps import ContractionSchedule, Name, ReverseStep, Step, Term
from qad_core.quantum.statevector.lanes import LANES

_TILE = LANES * LANES
_LEAST_PART_SECONDS = 1e-4


@lru_cache(maxsize=4096)
def reversed_step(step: Step) -> ReverseStep:
    """Differentiate the step's sums, by the product rule."""

    def slope(name: Name) -> Name:
        return Name(f"d{name.role}", name.number)

    slopes: dict[Name, list[Term]] = defaultdict(list)
    for name, terms in step.sums:
        for sign, x, y in terms:
            slopes[slope(y)].append((sign, slope(name), x))
            if x.role != "one":
                slopes[slope(x)].append((sign, slope(name), y))
    sums = [(name, terms) for name, terms in step.sums if name.role == "t"]
    for role in "da", "dt", "db", "de":
        sums += [(name, tuple(slopes[name])) for name in sorted(slopes) if name.role == role]
    return ReverseStep(tuple(sums), step.n_in, step.n_out, step.closes)


class ReverseContraction:
    def __init__(self, tensors: SparseTensors, schedule: ContractionSchedule) -> None:
        self._tensors, self._schedule = tensors, schedule
        self.pair_seconds = (3.5 * schedule.n_terms + 16 * len(schedule.lines)) / 42e9
        inputs = np.array([step.n_in for step in schedule.steps])[schedule.lines[:, 0]]
        # Where each line's environment is kept. The total and two buffers of slopes come first.
        self._size = schedule.environment_size * _TILE
        self._places = 3 * self._size + np.cumsum([0, *inputs]) * _TILE
        self._n_lines = tensors.n_values * tensors.planes
        self.scratch_bytes = 8 * N_THREADS * float(self._places[-1] + self._n_lines * _TILE)

    @cached_property
    def _calls(self) -> Integers:
        """Return lines of (step, its reverse, `closes`, bra's offset, ket's offset, its place)."""
        dtype, lines = self._tensors.dtype, self._schedule.lines
        steps = [
            (address_of(step, dtype), address_of(reversed_step(step), dtype), step.closes)
            for step in self._schedule.steps
        ]
        return np.column_stack([np.array(steps)[lines[:, 0]], lines[:, 1:], self._places[:-1]])

    def __call__(self, packed: Floats, by_gram: Floats) -> list[Floats]:
        """Return parts whose sum is the slope by the `packed` values."""
        n_groups = -(-len(by_gram) // LANES)
        seconds = self.pair_seconds * len(by_gram) ** 2 / 2
        n_parts = max(1, min(N_THREADS, n_groups, int(seconds / _LEAST_PART_SECONDS)))
        parts = [self._tensors.blocks(len(by_gram)) for _ in range(n_parts)]
        job = self._calls, packed.reshape(-1), by_gram, self._tensors.planes, self._size

        def work(part: int, _: int) -> None:
            space = aligned_empty(self._places[-1] + self._size, np.float64)
            by_bras = aligned_empty(self._n_lines * _TILE, np.float64)
            parts[part].fill(0)
            for group in range(n_groups - 1 - part, -1, -n_parts):
                _pull_group(*job, group, space, by_bras, parts[part].reshape(-1))

        in_pieces(work, n_parts, seconds / n_parts, most=1)
        return parts


@njit(nogil=True, fastmath=True, _nrt=False)
def _pull_group(
    calls: Integers,
    packed: Floats,
    by_gram: Floats,
    planes: int,
    size: int,
    group: int,
    space: Floats,
    by_bras: Floats,
    out: Floats,
) -> None:
    """Add to `out` the slopes from the pairs of one group of eight rows with the rows up to it."""
    n_rows, n_lines = len(by_gram), len(by_bras) // _TILE
    top, bra = group * LANES, _first_value(group, n_lines)
    height = min(LANES, n_rows - top)
    space_at, packed_at = np.int64(space.ctypes.data), np.int64(packed.ctypes.data)
    bras_at, out_at = np.int64(by_bras.ctypes.data), np.int64(out.ctypes.data)
    for i in range(len(by_bras)):
        by_bras[i] = 0
    for other in range(group + 1):
        left, ket = other * LANES, _first_value(other, n_lines)
        for i in range(planes * _TILE):
            space[i] = 0
        for i in range(len(calls)):
            a = packed_at + 8 * (bra + calls[i, 3] * BLOCK_ROWS)
            b = packed_at + 8 * (ket + calls[i, 4] * BLOCK_ROWS)
            into = 0 if calls[i, 2] else calls[i + 1, 5]
            call_step(calls[i, 0], space_at + 8 * calls[i, 5], space_at + 8 * into, a, b, height)
        # A fidelity is the amplitude's square, and stands twice in the Gram unless this tile
        # holds both orders of the pair.
        weight = 2.0 if other == group else 4.0
        for row in range(height):
            for lane in range(LANES):
                slope = weight * by_gram[top + row, left + lane] if left + lane < n_rows else 0.0
                for plane in range(planes):
                    space[(row * planes + plane) * LANES + lane] *= slope
        after, before = space_at + 8 * size, space_at + 16 * size
        for i in range(len(calls) - 1, -1, -1):
            a = packed_at + 8 * (bra + calls[i, 3] * BLOCK_ROWS)
            b = 8 * (ket + calls[i, 4] * BLOCK_ROWS)
            environments = space_at + 8 * calls[i, 5], space_at if calls[i, 2] else after
            slopes = before, bras_at + 8 * calls[i, 3] * _TILE, out_at + b
            call_step(calls[i, 1], *environments, a, packed_at + b, *slopes, height)
            after, before = before, after
    for line in range(n_lines):
        for row in range(height):
            total = 0.0
            for lane in range(LANES):
                total += by_bras[np.uint64(line * _TILE + row * LANES + lane)]
            out[np.uint64(bra + line * BLOCK_ROWS + row)] += total


@njit(inline="always")
def _first_value(group: int, n_lines: int) -> int:
    block, lane = divmod(group * LANES, BLOCK_ROWS)
    return block * n_lines * BLOCK_ROWS + lane
