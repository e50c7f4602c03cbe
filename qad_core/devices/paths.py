"""The cheapest path of a given length through a device's coupling graph.

Qubits are decided one by one, in the device's own numbering, which goes row by row. What the
decided qubits mean for the others is only which of those their pieces of path lead to. There are
few such states, and each keeps its least cost for every number of qubits used so far.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers

_END = -1  # of the whole path
_MOST_STATES = 1000  # more than a heavy-hex lattice has, so that its path is the best of all

Pieces = tuple[tuple[int, int], ...]  # of the path: the two qubits that each leads to, or `_END`
_WHOLE: Pieces = ((_END, _END),)


class _Choices(NamedTuple):
    """What can be done with one qubit: each choice leads from a state before it to one after."""

    before: Integers
    after: Integers
    links: list[tuple[int, ...] | None]  # to later qubits; None leaves the qubit out
    totals: Floats  # (n_choices, length + 1): the least cost, by the number of qubits used


def cheapest_path(
    qubit_costs: Sequence[float], link_costs: Mapping[tuple[int, int], float], length: int
) -> list[int] | None:
    """Return `length` ≥ 2 qubits in order, or None if none is found. A link is (lower, higher)."""
    states: list[Pieces] = [()]
    least = np.array([[0.0] + [np.inf] * length])
    # Pieces of unequal length are compared by what they cost beyond this much for each qubit.
    usual = np.median(qubit_costs) + np.median([*link_costs.values(), 0.0])
    history = []
    for qubit, own in enumerate(qubit_costs):
        later = {high: cost for (low, high), cost in link_costs.items() if low == qubit}
        numbers: dict[Pieces, int] = {}
        lines = [
            (number, numbers.setdefault(after, len(numbers)), links)
            for number, state in enumerate(states)
            for after, links in _continuations(state, qubit, list(later))
        ]
        if not lines:
            return None
        before, after = np.array([line[:2] for line in lines]).T
        links = [line[2] for line in lines]
        used = np.array([each is not None for each in links])
        added = [own + sum(later[end] for end in each) for each in links if each is not None]
        totals = least[before]
        totals[used, 1:] = totals[used, :-1] + np.reshape(added, (-1, 1))
        totals[used, 0] = np.inf
        totals[:, : max(0, length - (len(qubit_costs) - 1 - qubit))] = np.inf  # too few are left
        least = np.full((len(numbers), length + 1), np.inf)
        np.minimum.at(least, after, totals)
        if _WHOLE in numbers:
            least[numbers[_WHOLE], :length] = np.inf
            least[least > least[numbers[_WHOLE], length]] = np.inf
        promise = (least - usual * np.arange(length + 1)).min(axis=1)
        kept = np.argsort(promise, kind="stable")[: min(np.isfinite(promise).sum(), _MOST_STATES)]
        history.append((_Choices(before, after, links, totals), kept))
        every = list(numbers)
        states, least = [every[number] for number in kept], least[kept]
    if _WHOLE not in states:
        return None
    return _in_order(list(_links_behind(history, states.index(_WHOLE), length)))


def _continuations(
    state: Pieces, qubit: int, later: list[int]
) -> Iterator[tuple[Pieces, tuple[int, ...] | None]]:
    others = [piece for piece in state if qubit not in piece]
    far_ends = [sum(piece) - qubit for piece in state if qubit in piece]
    if not far_ends:
        yield state, None
    if state == _WHOLE or qubit in far_ends or len(far_ends) > 2:  # A loop, or a fork.
        return
    n_ends = sum(piece.count(_END) for piece in state)
    for new in combinations(later + [_END] * (n_ends < 2), 2 - len(far_ends)):
        first, second = sorted((*far_ends, *new))
        if first != second or (second == _END and not others):
            yield tuple(sorted([*others, (first, second)])), tuple(q for q in new if q != _END)


def _links_behind(
    history: list[tuple[_Choices, Integers]], state: int, length: int
) -> Iterator[tuple[int, int]]:
    for qubit, (choices, kept) in reversed(list(enumerate(history))):
        best = np.where(choices.after == kept[state], choices.totals[:, length], np.inf).argmin()
        state, links = choices.before[best], choices.links[best]
        length -= links is not None
        yield from ((qubit, other) for other in links or ())


def _in_order(links: list[tuple[int, int]]) -> list[int]:
    qubits, degrees = np.unique(links, return_counts=True)
    path = [int(qubits[degrees == 1][0])]
    while links:
        links.remove(link := next(link for link in links if path[-1] in link))
        path.append(sum(link) - path[-1])
    return path
