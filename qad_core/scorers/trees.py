"""An ensemble of scikit-learn's decision trees, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.base.stored import stored
from qad_core.numerics.compiling import njit

_LARGEST = 1e30  # Sums of such values stay finite in float32.


def as_float32(rows: Floats) -> NDArray[np.float32]:
    """scikit-learn's trees compare rows in this precision."""
    return np.ascontiguousarray(rows.clip(-_LARGEST, _LARGEST), np.float32)


@stored("tree-sum")
@dataclass(frozen=True, eq=False)
class TreeSum:
    """A row's score is the sum of the leaves that it reaches. All trees' nodes are in one list."""

    roots: Integers
    links: Integers
    """(n_nodes, 3): the column, and the nodes up to and above the cut. A leaf's column is −1."""
    values: Floats
    """The cut of an inner node, and the value of a leaf."""

    def __post_init__(self) -> None:
        n = len(self.links)
        check_floats(self, values=(n,))
        sound = self.links.shape == (n, 3) and self.roots.ndim == 1
        if sound and self.links.dtype == self.roots.dtype == np.int64:
            inner = np.flatnonzero(self.links[:, 0] >= 0)
            later, roots = self.links[inner, 1:], self.roots
            if ((inner[:, None] < later) & (later < n)).all() and (
                (roots >= 0) & (roots < n)
            ).all():
                return
        raise ValueError("its trees are not whole")

    @classmethod
    def of(cls, trees: Sequence[Any], leaves: Sequence[Floats]) -> Self:
        """Take each estimator's `tree_`, and a value for each of its nodes."""
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
        links = [
            np.column_stack([t.feature.clip(-1), root + t.children_left, root + t.children_right])
            for t, root in zip(trees, roots, strict=True)
        ]
        cuts, columns = np.hstack([tree.threshold for tree in trees]), np.vstack(links)
        return cls(roots, columns, np.where(columns[:, 0] < 0, np.hstack(leaves), cuts))

    def anomaly_scores(self, rows: Floats) -> Floats:
        if self.links[:, 0].max() >= rows.shape[1]:
            raise ValueError("its trees do not match its columns")
        return _walk(as_float32(rows), self.roots, self.links, self.values)


@njit(nogil=True)
def _walk(rows: NDArray[np.float32], roots: Integers, links: Integers, values: Floats) -> Floats:
    total = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while links[node, 0] >= 0:
                node = links[node, 1 + (rows[row, links[node, 0]] > values[node])]
            total[row] += values[node]
    return total
