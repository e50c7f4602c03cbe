"""Small sparse tensors that have a value for each row, and their contraction.

Which entries may be non-zero does not depend on the row, and repeats along a chain. So the list of
products behind a contraction is worked out once, and each use only multiplies values.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.compiling import njit
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.statevector.lanes import LANES, by_bit, load, store

_ROUNDING = 1e-15


@dataclass(frozen=True, eq=False)
class Support:
    """The entries that may be non-zero. Equal supports are one object."""

    shape: tuple[int, ...]
    entries: Integers  # lines of an index for each axis, and then a power of t


class RowTensor(NamedTuple):
    support: Support
    values: Floats  # (n_entries, n_rows), with the rows in whole blocks


class Factor(NamedTuple):
    """A tensor whose entries are A + B cos θ + C sin θ."""

    support: Support
    coefficients: Floats  # (n_entries, 3)
    angle: int  # the node of θ, or −1


def factor(tensor: Floats, angle: int = -1, polynomial: bool = False) -> Factor:
    """With an `angle`, the first axis holds A, B and C. A `polynomial`'s last holds the powers."""
    parts = tensor if angle >= 0 else tensor[None]
    parts = parts if polynomial else parts[..., None]
    present = np.abs(parts).max(axis=0) > _ROUNDING
    coefficients = np.zeros((np.count_nonzero(present), 3))
    coefficients[:, : len(parts)] = parts[:, present].T
    return Factor(_support(present.shape[:-1], np.argwhere(present).tobytes()), coefficients, angle)


@lru_cache(maxsize=256)
def identity(*shape: int) -> Factor:
    """Return the identity matrix, with its two axes split into `shape`."""
    size = round(prod(shape) ** 0.5)
    entries = np.column_stack(np.unravel_index(np.arange(size) * (size + 1), (*shape, 1)))
    return Factor(_support(shape, entries.tobytes()), np.tile([1.0, 0, 0], (size, 1)), -1)


def contract(subscripts: str, first: RowTensor, second: RowTensor) -> RowTensor:
    """As `einsum`, row by row. "lsr,tsk->l,t,rk" sums over s, and joins r and k into one axis."""
    support, *products = _products(subscripts, first.support, second.support)
    values = np.empty((len(support.entries), first.values.shape[1]))
    if values.size:
        _multiply(first.values.ravel(), second.values.ravel(), *products, values.ravel())
    return RowTensor(support, values)


@lru_cache(maxsize=1024)
def _support(shape: tuple[int, ...], entries: bytes) -> Support:
    return Support(shape, np.frombuffer(entries, np.int64).reshape(-1, len(shape) + 1))


@lru_cache(maxsize=1024)
def _products(
    subscripts: str, first: Support, second: Support
) -> tuple[Support, Integers, Integers, Integers]:
    """Return the result's support, where each entry's products start, and their two factors."""
    inputs, outputs = subscripts.split("->")
    names = inputs.split(",")
    sizes = dict(zip("".join(names), first.shape + second.shape, strict=True))
    summed = [name for name in names[0] if name in names[1]]

    def position(indices: dict[str, Integers], axes: list[str], count: int) -> Integers:
        joined = np.zeros(count, np.int64)
        for axis in axes:
            joined = joined * sizes[axis] + indices[axis]
        return joined

    a = dict(zip(names[0], first.entries.T, strict=False))
    b = dict(zip(names[1], second.entries.T, strict=False))
    a_keys = position(a, summed, len(first.entries))
    b_keys = position(b, summed, len(second.entries))
    order = np.argsort(b_keys)
    starts, stops = (np.searchsorted(b_keys[order], a_keys, side) for side in ("left", "right"))
    counts = stops - starts
    i = np.repeat(np.arange(len(a_keys)), counts)
    j = order[np.arange(len(i)) + np.repeat(stops - counts.cumsum(), counts)]

    axes = [axis for axis in outputs.split(",") if axis]
    indices = {name: own[i] for name, own in a.items()} | {name: own[j] for name, own in b.items()}
    powers = first.entries[i, -1] + second.entries[j, -1]
    n_powers = powers.max(initial=0) + 1
    places = position(indices, list("".join(axes)), len(i)) * n_powers + powers
    order = np.argsort(places)
    distinct, firsts = np.unique(places[order], return_index=True)
    shape = tuple(prod(sizes[name] for name in axis) for axis in axes)
    entries = np.column_stack(np.unravel_index(distinct, (*shape, n_powers)))
    return _support(shape, entries.tobytes()), np.append(firsts, len(i)), i[order], j[order]


@njit(nogil=True, fastmath={"contract"})
def _multiply(
    first: Floats, second: Floats, starts: Integers, i: Integers, j: Integers, out: Floats
) -> None:
    n_rows, zero = len(out) // (len(starts) - 1), by_bit(out, 0, 0.0, 0.0)
    for entry in range(len(starts) - 1):
        for row in range(0, n_rows, BLOCK_ROWS):
            low = high = zero
            for product in range(starts[entry], starts[entry + 1]):
                a, b = i[np.uint64(product)] * n_rows + row, j[np.uint64(product)] * n_rows + row
                low = low + load(first, a) * load(second, b)
                high = high + load(first, a + LANES) * load(second, b + LANES)
            store(out, entry * n_rows + row, low)
            store(out, entry * n_rows + row + LANES, high)
