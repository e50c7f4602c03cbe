"""Rows as users pass them: a data frame, a 2-D array, or a list of dicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def as_rows(rows: Any) -> Any:
    """Return something that `take` and the column encoder both accept."""
    if isinstance(rows, pd.DataFrame) or are_records(rows):
        return rows
    array = np.asarray(rows)
    # NumPy would turn the numbers in lists that also hold text into text.
    return np.asarray(rows, dtype=object) if array.dtype.kind == "U" else array


def are_records(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and bool(rows) and isinstance(rows[0], Mapping)


def take(rows: Any, index: np.ndarray | slice) -> Any:
    if isinstance(rows, pd.DataFrame):
        return rows.iloc[index]
    if isinstance(rows, np.ndarray) or isinstance(index, slice):
        return rows[index]
    return [rows[i] for i in index]
