"""An isolation forest (Liu, Ting and Zhou, ICDM 2008) with scikit-learn's defaults.

scikit-learn spends most of a small forest's time on Python overhead per tree, and a comparison
grows two forests per seed, so the trees are grown and walked in compiled code here.
"""

import math
from dataclasses import dataclass

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.base.stored import stored
from qad_core.numerics.compiling import njit

TREES = 100
ROWS_PER_TREE = 256


@stored("isolation-forest")
@dataclass(frozen=True, eq=False)
class IsolationForest:
    """Each tree is a heap: node i has the children 2i and 2i + 1.

    A node that cannot split sends every row left, so all walks take as many branch-free steps.
    """

    columns: Integers  # (trees, inner nodes)
    cuts: Floats  # likewise
    depths: Floats  # (trees, leaves), with the expected depth of the rows that a leaf holds
    expected_depth: float

    def __post_init__(self) -> None:
        shape = self.columns.shape
        check_floats(self, depths=shape)
        if self.cuts.shape != shape or shape[1].bit_count() != 1 or self.columns.min() < 0:
            raise ValueError("its trees are not whole")

    def anomaly_scores(self, rows: Floats) -> Floats:
        """Return 2^(−mean depth / expected depth): scikit-learn's `score_samples`, sign flipped."""
        if self.columns.max() >= rows.shape[1]:
            raise ValueError("its trees do not match its columns")
        trees, n_inner = self.columns.shape
        forest = self.columns, self.cuts, self.depths, n_inner.bit_length() - 1
        total = _walk(np.ascontiguousarray(rows), *forest)
        return 2.0 ** (-total / (trees * self.expected_depth))


def grow_forest(train: Floats, seed: int, trees: int = TREES) -> IsolationForest:
    rng = np.random.default_rng(seed)
    size = min(ROWS_PER_TREE, len(train))
    samples = np.stack([rng.choice(len(train), size, replace=False) for _ in range(trees)])
    draws = rng.random((trees, 2 ** math.ceil(math.log2(size)), 2))
    expected = _expected_depths(size)
    columns, cuts, depths = _grow(np.ascontiguousarray(train), samples, draws, expected)
    return IsolationForest(columns, cuts, depths, float(expected[size]))


def _expected_depths(largest: int) -> Floats:
    """The mean depth of a random tree on 0, 1, … `largest` rows (the paper's equation 1)."""
    n = np.arange(3, largest + 1)
    return np.concatenate([[0, 0, 1], 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n])


@njit(nogil=True)
def _grow(
    train: Floats, samples: np.ndarray, draws: Floats, expected: Floats
) -> tuple[Integers, Floats, Floats]:
    trees, n_inner, n_columns = len(samples), draws.shape[1], train.shape[1]
    split_columns, cuts = np.zeros((trees, n_inner), np.int64), np.zeros((trees, n_inner))
    depths = np.empty((trees, n_inner))
    start, stop = np.zeros(2 * n_inner, np.int64), np.zeros(2 * n_inner, np.int64)
    depth = np.zeros(2 * n_inner)
    columns = np.arange(n_columns)
    for tree in range(trees):
        rows, column, cut = samples[tree], split_columns[tree], cuts[tree]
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
            depths[tree, leaf - n_inner] = depth[leaf] + expected[stop[leaf] - start[leaf]]
    return split_columns, cuts, depths


@njit(nogil=True)
def _walk(query: Floats, columns: Integers, cuts: Floats, depths: Floats, height: int) -> Floats:
    position, total = np.empty(len(query), np.int64), np.zeros(len(query))
    for tree in range(len(columns)):
        column, cut, depth = columns[tree], cuts[tree], depths[tree]
        for i in range(len(query)):
            position[i] = 1
        for _ in range(height):
            for i in range(len(query)):
                node = position[i]
                position[i] = 2 * node + (query[i, column[node]] > cut[node])
        for i in range(len(query)):
            total[i] += depth[position[i] - len(depth)]
    return total
