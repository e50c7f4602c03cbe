"""Find a row's near neighbours among many rows, by looking in the nearest clusters only.

This is an inverted-file index. A row gets the same neighbours in any batch, and one that was
indexed always finds itself.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.numerics.buffers import aligned_empty
from qad_core.numerics.compiling import njit
from qad_core.numerics.threads import in_pieces
from qad_core.numerics.tiles import MOST_KEPT, TILE, TOGETHER, keep_least, tile_distances

Singles = NDArray[np.float32]

_ROUNDS, _ROWS_PER_CENTRE = 5, 24  # of k-means
_FARTHEST = 1e15  # so that sums of squares stay finite in float32
_NO_ROW = 0x7F800000 << 32  # the key of an infinite distance
_NUMBER = (1 << 32) - 1


@dataclass(frozen=True, eq=False)
class Search:
    """What a model keeps of an index. The rest follows from the rows."""

    centres: Floats
    neighbours: int
    probes: int = 12
    """How many clusters are searched."""

    def __post_init__(self) -> None:
        check_floats(self, centres=(max(len(self.centres), 1), self.centres.shape[-1]))
        # No cluster is empty, so this many always hold enough rows.
        if not 1 <= self.neighbours <= self.probes <= MOST_KEPT:
            raise ValueError(f"it needs 1 ≤ neighbours ≤ probes ≤ {MOST_KEPT}")

    @classmethod
    def fit(cls, rows: Floats, n_indexed: int, neighbours: int) -> Self:
        """Cluster distinct rows, which are in random order, for an index of `n_indexed` rows."""
        n_centres = TILE * int(np.ceil(2 * np.sqrt(n_indexed) / TILE))
        sample = _singles(rows[: _ROWS_PER_CENTRE * n_centres])
        centres = sample[:n_centres].astype(np.float64)
        for _ in range(_ROUNDS):
            own = _Clusters.single(centres).nearest_in_all(sample, 1)[:, 0]
            order, sizes = np.argsort(own, kind="stable"), np.unique(own, return_counts=True)[1]
            sums = np.add.reduceat(sample[order], sizes.cumsum() - sizes, dtype=np.float64)
            centres = sums / sizes[:, None]
        return cls(centres, neighbours)


class Index:
    def __init__(self, rows: Floats, search: Search) -> None:
        if rows.shape[1] != search.centres.shape[1] or len(rows) < search.neighbours:
            raise ValueError("its search does not match its landmarks")
        own = _Clusters.single(search.centres).nearest_in_all(_singles(rows), 1)[:, 0]
        filled, own = np.unique(own, return_inverse=True)
        self.search, self._probes = search, min(search.probes, len(filled))
        self._centres, self._rows = _Clusters.single(search.centres[filled]), _Clusters(rows, own)

    def nearest(self, rows: Floats) -> Integers:
        """Return (n, neighbours) positions among the indexed rows, nearest first."""
        queries = _singles(rows)
        probed = self._centres.nearest_in_all(queries, self._probes)
        return self._rows.nearest(queries, probed, self.search.neighbours)

    def without(self, hidden: NDArray[np.bool_]) -> Self:
        """Return an index that passes over the marked rows, as long as it finds enough others."""
        index = copy(self)
        index._rows = self._rows.without(hidden)
        return index


class _Clusters:
    """Rows in tiles, cluster by cluster. Infinitely far rows fill each cluster's last tile."""

    def __init__(self, rows: Floats, own: Integers) -> None:
        sizes, order = np.bincount(own), np.argsort(own, kind="stable")
        self._starts = np.concatenate([[0], np.cumsum(-(-sizes // TILE))])
        slots = np.arange(len(rows)) + np.repeat(
            TILE * self._starts[:-1] - sizes.cumsum() + sizes, sizes
        )
        self._places = np.zeros(TILE * self._starts[-1], np.int64)
        self._places[slots] = order
        self._tiles = aligned_empty(len(self._places) * rows.shape[1], np.float32).reshape(
            -1, rows.shape[1], TILE
        )
        self._tiles[:] = np.inf
        self._tiles[slots // TILE, :, slots % TILE] = _singles(rows)[order]
        self._seconds = 2e-8 * (1 + rows.shape[1] / 60) * len(self._tiles) / len(sizes)

    @classmethod
    def single(cls, rows: Floats) -> Self:
        return cls(rows, np.zeros(len(rows), np.int64))

    def without(self, hidden: NDArray[np.bool_]) -> Self:
        clusters, slots = copy(self), np.flatnonzero(hidden[self._places])
        clusters._tiles = self._tiles.copy()
        clusters._tiles[slots // TILE, :, slots % TILE] = np.inf
        return clusters

    def nearest_in_all(self, queries: Singles, k: int) -> Integers:
        return self.nearest(queries, np.zeros((len(queries), 1), np.int64), k)

    def nearest(self, queries: Singles, probed: Integers, k: int) -> Integers:
        if queries.shape[1] != self._tiles.shape[1]:
            raise ValueError("its search does not match its encoder")
        keys = np.full((len(queries), MOST_KEPT), _NO_ROW)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            # The nearest cluster comes first, so that few rows of the others need a second look.
            for some in probed[part, :1], probed[part, 1:]:
                _scan(self._tiles, self._starts, queries[part], some.copy(), k, keys[part])

        # Queries in one piece share the reading of a cluster, so the pieces are long.
        in_pieces(work, len(queries), self._seconds * probed.shape[1], shortest=5e-3)
        return self._places[keys[:, :k] & _NUMBER]


def _singles(rows: Floats) -> Singles:
    return np.ascontiguousarray(rows.clip(-_FARTHEST, _FARTHEST), np.float32)


@njit(nogil=True)
def _scan(
    tiles: Singles, starts: Integers, queries: Singles, probed: Integers, k: int, keys: Integers
) -> None:
    """Go through the clusters in order, each with the queries that probe it."""
    ends = np.zeros(len(starts), np.int64)
    for cluster in probed.ravel():
        ends[cluster + 1] += 1
    ends, visitors = ends.cumsum(), np.zeros(probed.size + TOGETHER, np.int64)
    for query in range(len(probed)):
        for cluster in probed[query]:
            visitors[ends[cluster]] = query
            ends[cluster] += 1
    distances = np.empty((TOGETHER, TILE), np.float32)
    _visit(tiles, starts, queries, visitors, ends, k, keys, distances)


# Counting references to each view would cost more than a narrow tile does.
@njit(nogil=True, _nrt=False)
def _visit(
    tiles: Singles,
    starts: Integers,
    queries: Singles,
    visitors: Integers,
    ends: Integers,
    k: int,
    keys: Integers,
    distances: Singles,
) -> None:
    for cluster in range(len(starts) - 1):
        for first in range(ends[cluster - 1] if cluster else 0, ends[cluster], TOGETHER):
            for tile in range(starts[cluster], starts[cluster + 1]):
                tile_distances(tiles[tile], queries, visitors[first:], distances)
                for i in range(min(TOGETHER, ends[cluster] - first)):
                    keep_least(keys[visitors[first + i]], k, distances[i], tile * TILE)
