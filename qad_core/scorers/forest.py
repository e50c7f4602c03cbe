"""An isolation forest (Liu, Ting and Zhou, ICDM 2008) with scikit-learn's defaults.

scikit-learn spends most of a small forest's time on Python overhead per tree, and a comparison
grows two forests per seed, so the trees are grown and walked in compiled code here.
"""

import math

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.numerics.compiling import njit

TREES = 100
ROWS_PER_TREE = 256


def isolation_scores(train: Floats, query: Floats, seed: int, trees: int = TREES) -> Floats:
    """Return 2^(−mean depth / expected depth): scikit-learn's `score_samples`, sign flipped."""
    rng = np.random.default_rng(seed)
    size = min(ROWS_PER_TREE, len(train))
    height = math.ceil(math.log2(size))
    samples = np.stack([rng.choice(len(train), size, replace=False) for _ in range(trees)])
    draws = rng.random((trees, 2**height, 2))
    expected = _expected_depths(size)
    depths = _summed_depths(
        np.ascontiguousarray(train), np.ascontiguousarray(query), samples, draws, expected, height
    )
    return 2.0 ** (-depths / (trees * expected[size]))


def _expected_depths(largest: int) -> Floats:
    """The mean depth of a random tree on 0, 1, … `largest` rows (the paper's equation 1)."""
    n = np.arange(3, largest + 1)
    return np.concatenate([[0, 0, 1], 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n])


@njit(nogil=True)
def _summed_depths(
    train: Floats, query: Floats, samples: np.ndarray, draws: Floats, expected: Floats, height: int
) -> Floats:
    """Grow each tree as a heap (node i has children 2i and 2i + 1), then walk the query rows.

    A node that cannot split sends every row left, so all walks take `height` branch-free steps.
    """
    n_inner, n_columns = 1 << height, train.shape[1]
    column, cut = np.zeros(n_inner, np.int64), np.empty(n_inner)
    start, stop = np.zeros(2 * n_inner, np.int64), np.zeros(2 * n_inner, np.int64)
    depth = np.zeros(2 * n_inner)
    columns = np.arange(n_columns)
    position = np.empty(len(query), np.int64)
    total = np.zeros(len(query))
    for tree in range(len(samples)):
        rows = samples[tree]
        stop[1] = len(rows)
        for node in range(1, n_inner):
            middle, cut[node] = stop[node], np.inf
            draw, untried = draws[tree, node, 0], n_columns
            while untried > 0 and stop[node] - start[node] > 1:
                # Draw columns without replacement until one varies; the draw's remainder is
                # uniform again, so one random number serves every try.
                pick = int(draw * untried)
                draw = draw * untried - pick
                untried -= 1
                tried = columns[pick]
                columns[pick], columns[untried] = columns[untried], tried
                low, high = np.inf, -np.inf
                for i in range(start[node], stop[node]):
                    low, high = min(low, train[rows[i], tried]), max(high, train[rows[i], tried])
                # As in scikit-learn, a spread within float32 rounding counts as constant.
                if high - low > 1e-7:
                    column[node], cut[node] = tried, low + draws[tree, node, 1] * (high - low)
                    middle = start[node]
                    for i in range(start[node], stop[node]):
                        if train[rows[i], tried] <= cut[node]:
                            rows[i], rows[middle] = rows[middle], rows[i]
                            middle += 1
                    break
            start[2 * node], stop[2 * node] = start[node], middle
            start[2 * node + 1], stop[2 * node + 1] = middle, stop[node]
            depth[2 * node] = depth[2 * node + 1] = depth[node] + (cut[node] < np.inf)
        for leaf in range(n_inner, 2 * n_inner):
            depth[leaf] += expected[stop[leaf] - start[leaf]]
        for i in range(len(query)):
            position[i] = 1
        for _ in range(height):
            for i in range(len(query)):
                node = position[i]
                position[i] = 2 * node + (query[i, column[node]] > cut[node])
        for i in range(len(query)):
            total[i] += depth[position[i]]
    return total
