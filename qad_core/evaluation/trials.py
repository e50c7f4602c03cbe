"""What one seed leaves for the verdict: its rows and every method's scores on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from qad_core.data.split import Split


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """`index` identifies a row across seeds; `scores` holds one array per method."""

    index: np.ndarray
    labels: np.ndarray
    scores: Mapping[str, np.ndarray]
    blocks: np.ndarray | None = None
    """Rows with one number, which are of one class, count as one in an interval."""


@dataclass(frozen=True, eq=False)
class Trial:
    train_index: np.ndarray
    val: ScoredRows
    test: ScoredRows
    labelled_index: np.ndarray | None = None  # of the anomalies that methods may learn from

    @classmethod
    def of(cls, rows: Split, scores: Mapping[str, np.ndarray]) -> Self:
        """Take each method's scores of the validation rows followed by the test rows."""
        n_val = len(rows.val.index)
        val, test = (
            ScoredRows(
                part.index,
                part.labels,
                {name: both[span] for name, both in scores.items()},
                part.blocks,
            )
            for part, span in ((rows.val, slice(n_val)), (rows.test, slice(n_val, None)))
        )
        return cls(rows.train.index, val, test, rows.labelled.index if rows.labelled else None)
