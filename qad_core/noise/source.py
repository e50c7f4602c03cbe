"""What mitigation asks of whatever measures overlaps: a simulator, a calibration or a device."""

from dataclasses import dataclass
from math import comb
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.quantum.circuit import Circuit

_CHUNK = 1 << 13


@dataclass(frozen=True, eq=False)
class OverlapRequest:
    """The overlap circuits of one training Gram and one query block, at each noise scale.

    The circuit of a pair is U(first), then U†(second), then a measurement of every qubit. At the
    odd scale s, each gate G of either half runs as G(G†G)^((s − 1)/2). A shot is a match if it
    reads at most `bit_flips` ones.
    """

    circuit: Circuit
    train: Floats  # (n_train, n_features) angles
    query: Floats  # (n_query, n_features) angles
    scales: tuple[int, ...]
    shots: int | None  # of each circuit; None asks for the probabilities themselves
    seed: int
    bit_flips: int = 0

    @property
    def rows(self) -> Floats:
        return np.vstack([self.train, self.query])

    def pairs(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return each circuit's first and second row, as positions in `rows`.

        The order is: training pairs once each, the query block, then every row with itself.
        """
        n, m = len(self.train), len(self.query)
        first, second = np.triu_indices(n, 1)
        queries, trains = np.indices((m, n)).reshape(2, -1)
        own = np.arange(n + m)
        return np.hstack([first, trains, own]), np.hstack([second, n + queries, own])


class OverlapSource(Protocol):
    @property
    def name(self) -> str:
        """Tell this source from any that would measure other values. Caches key on it."""

    def measure(self, request: OverlapRequest) -> Floats:
        """Return (n_scales, n_pairs): the share of shots that match, in `pairs` order."""

    def self_matches(self, request: OverlapRequest) -> Floats:
        """Return the training rows' mean k(x, x) at the first scale, for 0 to `bit_flips` ones."""


def chance_match(n_qubits: int, bit_flips: int = 0) -> float:
    """Return the chance that pure noise gives a match."""
    return sum(comb(n_qubits, ones) for ones in range(bit_flips + 1)) / 2**n_qubits


def n_pairs(n_train: int, n_query: int) -> int:
    """Count the circuits of a request at one scale."""
    return n_train * (n_train + 1) // 2 + n_query * (n_train + 1)


class Blocks(NamedTuple):
    """A kernel whose diagonal need not be 1."""

    train: Floats  # (n_train, n_train), symmetric
    query: Floats  # (n_query, n_train)
    query_diagonal: Floats  # (n_query,)

    @classmethod
    def from_pairs(cls, values: Floats, n_train: int, n_query: int) -> "Blocks":
        """Arrange values that are in the order of `OverlapRequest.pairs`."""
        upper = ~np.tri(n_train, dtype=bool)
        ends = np.cumsum([n_train * (n_train - 1) // 2, n_query * n_train, n_train])
        pairs, query, diagonal, query_diagonal = np.split(values, ends)
        train = np.diag(diagonal)
        train[upper] = train.T[upper] = pairs
        return cls(train, query.reshape(n_query, n_train).copy(), query_diagonal.copy())

    def to_pairs(self) -> Floats:
        """List the values in the order of `OverlapRequest.pairs`; `train` counts as symmetric."""
        upper = self.train[~np.tri(len(self.train), dtype=bool)]
        return np.hstack([upper, self.query.ravel(), self.train.diagonal(), self.query_diagonal])


def sample(probabilities: Floats, shots: int | None, seed: int) -> Floats:
    """Return the share of `shots` that succeed, for each probability."""
    from qad_core.numerics.threads import in_pieces

    if shots is None:
        return probabilities
    shares = np.clip(probabilities, 0.0, 1.0, order="C")
    flat = shares.reshape(-1)

    def draw(start: int, stop: int) -> None:
        # A stream per chunk, so that the draws do not depend on the number of threads.
        for chunk in range(start, stop):
            part = flat[chunk * _CHUNK : (chunk + 1) * _CHUNK]
            part[:] = np.random.default_rng([seed, chunk, shots]).binomial(shots, part) / shots

    in_pieces(draw, -(-len(flat) // _CHUNK), 5e-8 * _CHUNK)
    return shares
