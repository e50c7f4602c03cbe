"""Linear algebra over GF(2), on Python integers as bit vectors."""

from collections.abc import Iterable, Sequence

import numpy as np


def xor_table(masks: Iterable[int]) -> list[int]:
    """Return every XOR of the masks; entry i takes mask k if i has bit k."""
    table = [0]
    for mask in masks:
        table += [entry ^ mask for entry in table]
    return table


def lowest_bit(vector: int) -> int:
    return (vector & -vector).bit_length() - 1


def transposed(vectors: Sequence[int], width: int) -> list[int]:
    """Return `width` vectors, where bit i of vector k is bit k of `vectors[i]`."""
    n_bytes = (width + 7) // 8
    packed = np.frombuffer(b"".join(v.to_bytes(n_bytes, "little") for v in vectors), np.uint8)
    columns = np.ascontiguousarray(packed.reshape(len(vectors), n_bytes).T)
    return [
        int.from_bytes(np.packbits(columns[k // 8] & (1 << k % 8), bitorder="little"), "little")
        for k in range(width)
    ]


def shortest_basis(vectors: Iterable[int]) -> list[int]:
    """Rebase independent vectors so that no two share a lowest or a highest bit.

    No basis has shorter spans from lowest to highest bit (Kschischang & Sorokine 1995). The result
    is ordered by lowest bit.
    """
    by_lowest: dict[int, int] = {}
    for vector in vectors:
        while (lowest := lowest_bit(vector)) in by_lowest:
            # Keeping the newer one adds neighbours to each other, and so ends this loop at once.
            by_lowest[lowest], vector = vector, vector ^ by_lowest[lowest]
        by_lowest[lowest] = vector
    by_highest: dict[int, int] = {}
    for lowest in sorted(by_lowest):
        vector = by_lowest[lowest]
        while (highest := vector.bit_length()) in by_highest:
            # The vector that starts later keeps this end; their sum starts where the other did.
            other = by_highest[highest]
            by_highest[highest] = max(vector, other, key=lowest_bit)
            vector ^= other
        by_highest[highest] = vector
    return sorted(by_highest.values(), key=lowest_bit)


def cleared(vector: int, others: Iterable[int], within: int) -> int:
    """Add `others` to `vector` so as to clear its bits inside the mask `within`, where possible."""
    pivots: dict[int, int] = {}
    for other in others:
        while other & within and (lowest := lowest_bit(other & within)) in pivots:
            other ^= pivots[lowest]
        if other & within:
            pivots[lowest] = other
    for lowest in sorted(pivots):
        if vector >> lowest & 1:
            vector ^= pivots[lowest]
    return vector
