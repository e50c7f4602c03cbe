"""The contraction of two sparse MPS, as a schedule of straight-line steps.

A step takes the *environment* (the overlap so far, one number per pair of bond indices) across one
site. It holds only the products that can be non-zero and that reach the last site. A chain has few
distinct steps, and the CPU and the GPU compile the same ones.

Where the bra is a polynomial in t, so is the environment, and each of a site's coefficients has a
step of its own.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.quantum.mps.sites import Pattern, Slices, Tensor
from qad_core.quantum.mps.trellis import Trellis

_MAX_BOND = 8  # beyond this, matrix products are as fast and need no compiling
MAX_SCHEDULE = 500_000
_MOST_POOLED = 1.3  # times the places that the slices need by themselves

Places = tuple[tuple[int, int], ...]  # (bra's bond index, ket's bond index)


class Name(NamedTuple):
    """A real number: of the environment `e`, the bra `a`, the ket `b`, a temporary `t`, the next
    environment `o`; or `one`."""

    role: str
    number: int

    def __str__(self) -> str:
        return f"{self.role}{self.number}"


Term = tuple[int, Name, Name]  # sign · first · second


@dataclass(frozen=True, eq=False)
class Step:
    sums: tuple[tuple[Name, tuple[Term, ...]], ...]
    n_in: int
    n_out: int
    closes: bool  # its outputs are the slice's amplitude, to be added to the total
    power: int = 0  # of t, by which it multiplies the environment

    @property
    def adds(self) -> bool:
        """Whether it adds to its target, which another step has written."""
        return self.closes or self.power > 0

    @property
    def n_terms(self) -> int:
        return sum(len(terms) for _, terms in self.sums)


class ReverseStep(Step):
    """Takes a loss's slopes back across a site. The slope by `e`, say, has the role `de`.

    It reads `e` and `do`, writes `de`, and adds to `da` and `db`.
    """


@dataclass(frozen=True, eq=False)
class ContractionSchedule:
    steps: tuple[Step, ...]
    lines: NDArray[np.int64]  # (step number, offset of the bra's values, offset of the ket's)

    @property
    def n_terms(self) -> int:
        """Count the multiply-adds for one fidelity."""
        return int(np.array([step.n_terms for step in self.steps])[self.lines[:, 0]].sum())

    @property
    def environment_size(self) -> int:
        return max(step.n_out for step in self.steps)


@lru_cache(maxsize=64)
def schedule_of(trellis: Trellis) -> ContractionSchedule | None:
    """Return the schedule of a fidelity, or None if the bonds are too large for one."""
    if max(trellis.bonds) > _MAX_BOND or trellis.n_slices**2 * len(trellis.bonds) > MAX_SCHEDULE:
        return None
    return schedule_between(trellis.slices, trellis.slices, trellis.program.planes)


def schedule_between(
    bra_slices: Slices, ket_slices: Slices, planes: int, few_steps: bool = False
) -> ContractionSchedule:
    """Chain the steps of every pair of slices. `few_steps` accepts some products of zeros."""
    numbers: dict[Step, int] = {}
    lines = []
    chains = [list(zip(*pair, strict=True)) for pair in product(bra_slices, ket_slices)]
    places = [_live_places(sites) for sites in chains]
    for sites, live in zip(chains, _pooled(places) if few_steps else places, strict=True):
        for site, (bra, ket) in enumerate(sites if live[0] else ()):
            ends = (site == 0, site == len(sites) - 1)
            first = _step(bra.pattern, ket.pattern, live[site], live[site + 1], planes, *ends)
            for power, offset in enumerate(bra.offsets):
                step = _times_power(first, power) if power else first
                number = numbers.setdefault(step, len(numbers))
                lines.append((number, planes * offset, planes * ket.offsets[0]))
    return ContractionSchedule(tuple(numbers), np.array(lines))


def _live_places(sites: list[tuple[Tensor, Tensor]]) -> list[Places]:
    """Return, per bond, the places of the environment that connect both ends of the chain."""
    live: list[Places] = [((0, 0),)]
    for bra, ket in sites:
        live.append(_reached(bra.pattern, ket.pattern, live[-1], None))
    for site, (bra, ket) in reversed(list(enumerate(sites))):
        live[site] = _reached(bra.pattern, ket.pattern, live[site + 1], live[site])
    return live


def _pooled(chains: list[list[Places]]) -> list[list[Places]]:
    """Give each chain the places of all, unless that adds too many.

    The slices of a ring differ only at its ends, and then share every step in between.
    """
    live = [places for places in chains if places[0]]
    pooled = [tuple(sorted(set().union(*set(bond)))) for bond in zip(*live, strict=True)]
    own = sum(len(bond) for places in live for bond in places)
    if len(live) * sum(map(len, pooled)) > _MOST_POOLED * own:
        return chains
    return [pooled if places[0] else places for places in chains]


@lru_cache(maxsize=4096)
def _reached(bra: Pattern, ket: Pattern, places: Places, backwards_to: Places | None) -> Places:
    """Cross a site from the left, or from the right keeping to the places `backwards_to`."""
    near, far = (0, 2) if backwards_to is None else (2, 0)
    links: tuple[dict[tuple[int, int], list[int]], ...] = (defaultdict(list), defaultdict(list))
    for pattern, linked in zip((bra, ket), links, strict=True):
        for entry in pattern.entries.tolist():
            linked[entry[near], entry[1]].append(entry[far])
    reached = {
        place
        for (i, j), index in product(places, np.unique(bra.entries[:, 1]).tolist())
        for place in product(links[0][i, index], links[1][j, index])
    }
    return tuple(sorted(reached if backwards_to is None else reached & set(backwards_to)))


@lru_cache(maxsize=4096)
def _step(
    bra: Pattern,
    ket: Pattern,
    before: Places,
    after: Places,
    planes: int,
    opens: bool,
    closes: bool,
) -> Step:
    """Write out next[r, r'] = Σ conj(bra[l, s, r]) · (Σ environment[l, l'] · ket[l', s, r'])."""

    @cache
    def parts(role: str, number: int) -> list[Name]:
        return [Name(role, number * planes + plane) for plane in range(planes)]

    environment = {p: [Name("one", 0)] if opens else parts("e", i) for i, p in enumerate(before)}
    into: tuple[dict[int, list[tuple[int, int, int]]], ...] = (defaultdict(list), defaultdict(list))
    for pattern, entries in zip((bra, ket), into, strict=True):
        for left, bit, right, value in pattern.entries.tolist():
            entries[right].append((left, bit, value))
    sums: list[tuple[Name, tuple[Term, ...]]] = []
    inner: dict[tuple[tuple[tuple[int, int], int], ...], list[Name]] = {}
    # Outputs that share a ket index share their inner sums, so few of those are alive at once.
    for number, (right, ket_right) in sorted(enumerate(after), key=lambda item: item[1][::-1]):
        outer = []
        for left, bit, value in into[0][right]:
            key = tuple(
                ((left, ket_left), ket_value)
                for ket_left, ket_bit, ket_value in into[1][ket_right]
                if ket_bit == bit and (left, ket_left) in environment
            )
            if not key:
                continue
            if key not in inner:
                inner[key] = parts("t", len(inner))
                pairs = [(environment[place], parts("b", ket_value)) for place, ket_value in key]
                sums += _real_sums(inner[key], pairs, conjugate=False)
            outer.append((parts("a", value), inner[key]))
        sums += _real_sums(parts("o", number), outer, conjugate=True)
    n_in = 0 if opens else planes * len(before)
    return _shared(tuple(sums), n_in, planes * len(after), closes)


_shared = lru_cache(maxsize=4096)(Step)  # Equal steps are one object, and so compiled once.


@lru_cache(maxsize=4096)
def _times_power(step: Step, power: int) -> Step:
    return replace(step, power=power)


def _real_sums(
    targets: list[Name], pairs: list[tuple[list[Name], list[Name]]], conjugate: bool
) -> list[tuple[Name, tuple[Term, ...]]]:
    """Split Σ x·y, or Σ conj(x)·y, into real and imaginary parts."""
    if len(targets) == 1:
        return [(targets[0], tuple((1, xs[0], ys[0]) for xs, ys in pairs))]
    terms: list[list[Term]] = [[] for _ in targets]
    for xs, ys in pairs:
        for (i, x), (j, y) in product(enumerate(xs), enumerate(ys)):
            negative = i == 1 and (j == 1) != conjugate
            terms[i ^ j].append((-1 if negative else 1, x, y))
    return [(target, tuple(part)) for target, part in zip(targets, terms, strict=True)]
