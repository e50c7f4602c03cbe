"""Rows that are too alike to count one by one in an interval."""

import numpy as np

from qad_core.base.arrays import Integers
from qad_core.context.histories import NOBODY

_WINDOWS = 4  # in a block of normal rows


def block_numbers(labels: np.ndarray, entities: Integers, window: int) -> Integers:
    """Number the blocks of rows that are in order of time. A block holds one class.

    In a series, a run of anomalies is one block, however long: it is one event. Without a window,
    an entity's rows of a class are one block, since they are held against the same history.
    """
    n = len(labels)
    if not window:
        keys = np.where(entities == NOBODY, -1 - np.arange(n), 2 * entities + labels)
        return np.unique(keys, return_inverse=True)[1]
    order = np.argsort(entities, kind="stable")
    starts = np.diff(2 * entities[order] + labels[order], prepend=-1) != 0
    place = np.arange(n) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
    starts |= (labels[order] == 0) & (place % (_WINDOWS * window) == 0)
    return (np.cumsum(starts) - 1)[np.argsort(order)]
