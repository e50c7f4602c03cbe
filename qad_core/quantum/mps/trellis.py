"""Read the smallest sparse MPS of a program off its structure.

An amplitude is a sum over paths. Each one-qubit gate opens a new path bit, a CNOT only XORs
wires, and each factor reads two wires: two XORs of path bits. List what is read in the order of
the qubits, and the possible readings form a linear code. That code's minimal trellis is an MPS:
a bond has one bit for each generator that spans it. So a run of CNOTs costs what its overall
map costs, however it was written, and gates that read the same bit share it.

A generator that spans the whole chain, as a ring makes, is not carried along the bonds. It is fixed
to 0 and to 1 in turn, and the state is the sum of these *slices*.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Integers
from qad_core.quantum.bits import cleared, lowest_bit, shortest_basis, transposed, xor_table
from qad_core.quantum.mps.sites import Pattern, Tensor
from qad_core.quantum.simplify import Kind, Program

_MAX_BRANCH_BITS = 14  # a site's branches are listed one by one
_MAX_SLICE_BITS = 6
_MAX_CODE_BITS = 2**31


@dataclass(frozen=True, eq=False)
class TrellisTensor(Tensor):
    """Also says how each distinct value arises from the site's factors."""

    factors: tuple[int, ...]
    products: Integers  # (n_values, n_summands, n_factors): the cell of each factor


class _Generator(NamedTuple):
    """A generator as one site sees it."""

    readings: int  # two bits per factor, then the qubit's final bit
    from_left: bool
    to_right: bool


class _Site(NamedTuple):
    factors: tuple[int, ...]
    generators: tuple[_Generator, ...]
    sliced: list[int]  # the readings of the sliced generators


class Trellis:
    def __init__(self, program: Program, sites: list[_Site]) -> None:
        self.program, self._sites = program, sites
        self.n_slices = 1 << len(sites[0].sliced)
        self.bonds = [1, *(1 << sum(g.to_right for g in site.generators) for site in sites)]
        self.bond = max(self.bonds) * self.n_slices
        # At most: branches that differ only inside a site share an entry.
        self.entries = np.array([1 << len(site.generators) for site in sites])
        self.n_products = sum(
            len(set(xor_table(site.sliced))) * max(1, len(site.factors)) << len(site.generators)
            for site in sites
        )

    @cached_property
    def slices(self) -> list[list[TrellisTensor]]:
        """Return each slice's site tensors. Slices share the tensors that they agree on."""
        n_values = 0
        columns = []
        for site in self._sites:
            shifts = xor_table(site.sliced)
            tensors = {}
            for shift in dict.fromkeys(shifts):
                pattern, products = _pattern(site.generators, shift, len(site.factors))
                tensors[shift] = TrellisTensor(pattern, (n_values,), site.factors, products)
                n_values += len(products)
            columns.append([tensors[shift] for shift in shifts])
        return [list(chain) for chain in zip(*columns, strict=True)]


@lru_cache(maxsize=64)
def trellis_of(program: Program) -> Trellis | None:
    """Return the program's trellis, or None if the circuit is too deep to have a small one."""
    opened = Counter(op.wires[0] for op in program.operations if op.kind == Kind.MATRIX)
    if (
        max(opened.values(), default=0) > _MAX_BRANCH_BITS + _MAX_SLICE_BITS
        or 2 * opened.total() * len(program.operations) > _MAX_CODE_BITS
    ):
        return None
    factors, readings = _readings(program)
    starts = [0, *accumulate(map(len, readings))]
    site_of = [site for site, read in enumerate(readings) for _ in read]
    basis = shortest_basis(transposed([form for read in readings for form in read], opened.total()))

    def local(vector: int, site: int) -> int:
        return vector >> starts[site] & ((1 << len(readings[site])) - 1)

    last_site = program.n_qubits - 1
    generators: list[list[_Generator]] = [[] for _ in readings]
    carried: list[int] = []
    sliced: list[int] = []
    for vector in basis:
        first, last = site_of[lowest_bit(vector)], site_of[vector.bit_length() - 1]
        if first == 0 and last == last_site > 2 and len(sliced) < _MAX_SLICE_BITS:
            sliced.append(vector)
            continue
        carried.append(vector)
        for site in range(first, last + 1):
            generators[site].append(_Generator(local(vector, site), site > first, site < last))
            if len(generators[site]) > _MAX_BRANCH_BITS:
                return None
    # With nothing left of them inside the chain, all slices have the same inner tensors.
    inner = (1 << starts[last_site]) - (1 << starts[1]) if sliced else 0
    sliced = [cleared(vector, carried, inner) for vector in sliced]
    sites = [
        _Site(tuple(factors[site]), tuple(generators[site]), [local(v, site) for v in sliced])
        for site in range(program.n_qubits)
    ]
    return Trellis(program, sites)


def _readings(program: Program) -> tuple[list[list[int]], list[list[int]]]:
    """Return each site's factors, and the XORs of path bits (as masks) that the site reads."""
    pairs = [op.wires for op in program.operations if op.kind == Kind.PHASE]
    degree = Counter(wire for pair in pairs if pair[0] != pair[1] for wire in pair)
    factors: list[list[int]] = [[] for _ in range(program.n_qubits)]
    readings: list[list[int]] = [[] for _ in range(program.n_qubits)]
    forms = [0] * program.n_qubits
    path_bit = 1
    for kind, (first, second), factor in program.operations:
        if kind == Kind.CNOT:
            forms[second] ^= forms[first]
            continue
        column = forms[second]
        if kind == Kind.MATRIX:
            forms[first], path_bit = path_bit, path_bit << 1
        # The busier wire's bit travels, so that its many gates share one bond bit.
        site = min(first, second, key=lambda wire: (degree[wire], -wire))
        factors[site].append(factor)
        readings[site] += [column, forms[first]]
    return factors, [[*read, form] for read, form in zip(readings, forms, strict=True)]


@lru_cache(maxsize=1024)
def _pattern(
    generators: tuple[_Generator, ...], shift: int, n_factors: int
) -> tuple[Pattern, Integers]:
    """List a site's branches: every choice of its generators, XORed onto the slice's `shift`."""

    def bond_indices(carried: list[bool]) -> list[int]:
        places = accumulate(carried, initial=0)
        return xor_table(bit << place for bit, place in zip(carried, places, strict=False))

    lefts = bond_indices([g.from_left for g in generators])
    rights = bond_indices([g.to_right for g in generators])
    summands = defaultdict(list)
    for left, right, read in zip(
        lefts, rights, xor_table(g.readings for g in generators), strict=True
    ):
        bit, cells = divmod(read ^ shift, 4**n_factors)
        summands[left, bit, right].append(cells)
    values: dict[tuple[int, ...], int] = {}
    entries = [
        (*place, values.setdefault(tuple(sorted(summands[place])), len(values)))
        for place in sorted(summands)
    ]
    products = [[[cells >> 2 * f & 3 for f in range(n_factors)] for cells in v] for v in values]
    return Pattern(max(lefts) + 1, max(rights) + 1, np.array(entries)), np.array(products, np.int64)
