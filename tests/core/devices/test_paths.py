from itertools import combinations, pairwise, permutations

import numpy as np
import pytest

from qad_core.devices.paths import cheapest_path


@pytest.mark.parametrize("seed", range(12))
def test_the_path_is_the_cheapest_of_all(seed):
    rng = np.random.default_rng(seed)
    qubits = rng.random(7).tolist()
    links = {pair: rng.random() for pair in combinations(range(7), 2) if rng.random() < seed / 20}

    def cost(path):
        steps = (links.get(tuple(sorted(link)), np.inf) for link in pairwise(path))
        return sum(steps) + sum(qubits[qubit] for qubit in path)

    for length in range(2, 8):
        path, least = (
            cheapest_path(qubits, links, length),
            min(map(cost, permutations(range(7), length))),
        )
        if least == np.inf:
            assert path is None
        else:
            assert len(set(path)) == length and cost(path) == pytest.approx(least)
