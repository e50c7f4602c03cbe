"""What one seed leaves for the verdict: its rows and every method's scores on them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """`index` identifies a row across seeds; `scores` holds one array per method."""

    index: np.ndarray
    labels: np.ndarray
    scores: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Trial:
    train_index: np.ndarray
    val: ScoredRows
    test: ScoredRows
