"""k-means and k-medoids in a kernel's feature space.

Both return centres as (n_train, k) weights on the training rows, with their squared norms.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.numerics.distances import squared_distances

RESTARTS = 4
MAX_ROUNDS = 100


def cluster_means(gram: Floats, k: int, seed: int) -> tuple[Floats, Floats]:
    """Centres are cluster means, and minimise the summed squared distance."""
    return _lloyd(gram, k, seed, lambda members: members / members.sum(axis=0), power=2)


def cluster_medoids(gram: Floats, k: int, seed: int) -> tuple[Floats, Floats]:
    """Centres are the members with the least summed distance to the rest of their cluster."""
    distances = np.sqrt(squared_distances(gram, gram.diagonal(), gram.diagonal()))

    def medoids(members: NDArray[np.bool_]) -> Floats:
        best = np.where(members, distances @ members, np.inf).argmin(axis=0)
        return (np.arange(len(gram))[:, None] == best).astype(np.float64)

    return _lloyd(gram, k, seed, medoids, power=1)


def _lloyd(
    gram: Floats, k: int, seed: int, centres_of: Callable[[NDArray[np.bool_]], Floats], power: int
) -> tuple[Floats, Floats]:
    """Alternate assignment and update from several starts, and keep the tightest result."""
    if k > len(gram):
        raise QadError(
            f"scoring.clusters={k} is more than the {len(gram)} training rows. "
            "Lower it, or raise data.n_train."
        )
    rng = np.random.default_rng(seed)
    found = []
    for _ in range(RESTARTS):
        labels = _spread_start(gram, k, rng)
        for _ in range(MAX_ROUNDS):
            weights = centres_of(labels[:, None] == np.unique(labels))
            products = gram @ weights
            norms = np.einsum("ij,ij->j", weights, products)
            squared = squared_distances(products, gram.diagonal(), norms)
            labels, previous = squared.argmin(axis=1), labels
            if np.array_equal(labels, previous):
                break
        found.append(((squared.min(axis=1) ** (power / 2)).sum(), weights, norms))
    _, weights, norms = min(found, key=lambda result: result[0])
    return weights, norms


def _spread_start(gram: Floats, k: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Assign rows to k-means++ starting rows; fewer than k when the others coincide with them."""
    diagonal = gram.diagonal()
    starts = [int(rng.integers(len(gram)))]
    while True:
        squared = squared_distances(gram[:, starts], diagonal, diagonal[starts])
        nearest = squared.min(axis=1)
        if len(starts) == k or not nearest.any():
            return squared.argmin(axis=1)
        starts.append(int(rng.choice(len(gram), p=nearest / nearest.sum())))
