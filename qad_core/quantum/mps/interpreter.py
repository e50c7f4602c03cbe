"""Run steps from tables of their terms, where compiling them would take longer than the job.

Each term is done for four bras at once, which repays looking it up. So an environment is laid out
as (groups of bras, size, 4, LANES) here. Numbers are real, and in float64.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Integers
from qad_core.numerics.compiling import njit
from qad_core.quantum.mps.sites import BLOCK_ROWS
from qad_core.quantum.mps.steps import Name, Step
from qad_core.quantum.statevector.lanes import LANES, by_bit, load, store

_GROUP = 4 * LANES
# A sum goes to a temporary from the kets alone or from the environment, or else to the target.
_OF_KETS, _OF_ENVIRONMENT, _WRITES, _ADDS = range(4)


class StepTables(NamedTuple):
    steps: Integers  # lines of (first sum, end of its sums, a group's size in, and out)
    sums: Integers  # lines of (kind, place of the result, first term, end of its terms)
    terms: Integers  # lines of (place in the environment or temporaries, ket's or bra's value)
    n_temporary: int


def tables_of(steps: Sequence[Step]) -> StepTables:
    heads, sums, terms = ([np.empty((0, width), np.int64)] for width in (4, 4, 2))
    n_sums = n_terms = n_temporary = 0
    for step in steps:
        own_sums, own_terms, n_places = _tables(step)
        heads.append(
            np.array([n_sums, n_sums + len(own_sums), step.n_in * _GROUP, step.n_out * _GROUP])
        )
        sums.append(own_sums + np.array([0, 0, n_terms, n_terms]))
        terms.append(own_terms)
        n_sums, n_terms = n_sums + len(own_sums), n_terms + len(own_terms)
        n_temporary = max(n_temporary, n_places * _GROUP)
    return StepTables(np.vstack(heads), np.vstack(sums), np.vstack(terms), n_temporary)


@lru_cache(maxsize=4096)
def _tables(step: Step) -> tuple[Integers, Integers, int]:
    """A temporary's place is used again, so that all of them stay in the first-level cache."""
    last_use = {y: name for name, terms in step.sums for _, _, y in terms}
    places: dict[Name, int] = {}
    free: list[int] = []
    sums: list[tuple[int, ...]] = []
    lines: list[tuple[int, int]] = []
    for name, terms in step.sums:
        span = len(lines), len(lines) + len(terms)
        if name.role == "t":
            places[name] = free.pop() if free else len(places)
            sums.append((_OF_ENVIRONMENT if step.n_in else _OF_KETS, places[name], *span))
            lines += [(x.number, y.number) for _, x, y in terms]
        else:
            sums.append((_ADDS if step.adds else _WRITES, name.number, *span))
            lines += [(places[y], x.number) for _, x, y in terms]
            free += [places.pop(y) for y in {y for _, _, y in terms} if last_use[y] == name]
    return np.array(sums) * [1, _GROUP, 1, 1], np.array(lines) * [_GROUP, BLOCK_ROWS], len(free)


@njit(nogil=True, fastmath={"contract"}, _nrt=False)
def interpret(
    tables: StepTables,
    step: int,
    space: NDArray[Any],
    source: int,
    target: int,
    bras: NDArray[Any],
    bra: int,
    kets: NDArray[Any],
    ket: int,
    n_bras: int,
) -> None:
    """Do what the compiled step does. The temporaries are at the end of `space`."""
    sums, terms, temporary = tables.sums, tables.terms, len(space) - tables.n_temporary
    zero = by_bit(space, 0, 0.0, 0.0)
    for row in range(bra, bra + n_bras, 4):
        for line in range(np.uint64(tables.steps[step, 0]), np.uint64(tables.steps[step, 1])):
            kind, own = sums[line, 0], range(np.uint64(sums[line, 2]), np.uint64(sums[line, 3]))
            into = sums[line, 1] + (temporary if kind < _WRITES else target)
            a = b = c = d = zero
            if kind == _OF_ENVIRONMENT:
                for term in own:
                    at, value = source + terms[term, 0], load(kets, ket + terms[term, 1])
                    a = a + value * load(space, at)
                    b = b + value * load(space, at + LANES)
                    c = c + value * load(space, at + 2 * LANES)
                    d = d + value * load(space, at + 3 * LANES)
            elif kind == _OF_KETS:
                for term in own:
                    a = b = c = d = a + load(kets, ket + terms[term, 1])
            else:
                if kind == _ADDS:
                    a, b = load(space, into), load(space, into + LANES)
                    c, d = load(space, into + 2 * LANES), load(space, into + 3 * LANES)
                for term in own:
                    at, number = temporary + terms[term, 0], row + terms[term, 1]
                    a = a + _spread(bras, number) * load(space, at)
                    b = b + _spread(bras, number + 1) * load(space, at + LANES)
                    c = c + _spread(bras, number + 2) * load(space, at + 2 * LANES)
                    d = d + _spread(bras, number + 3) * load(space, at + 3 * LANES)
            store(space, into, a)
            store(space, into + LANES, b)
            store(space, into + 2 * LANES, c)
            store(space, into + 3 * LANES, d)
        source, target = source + tables.steps[step, 2], target + tables.steps[step, 3]


@njit(inline="always")
def _spread(array: NDArray[Any], position: int) -> Any:
    number = array[np.uint64(position)]
    return by_bit(array, 0, number, number)
