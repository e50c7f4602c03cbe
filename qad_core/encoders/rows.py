"""Rows as users hand them over: a frame, a 2-D array or a list of dicts."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows

_MOST_SPARSE_CELLS = 1 << 28  # 2 GB once they are dense


def are_records(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and bool(rows) and isinstance(rows[0], Mapping)


def as_rows(rows: Any) -> Any:
    """Return a frame, a list of dicts or typed rows unchanged, and all else as a 2-D array."""
    if isinstance(rows, pd.DataFrame | TypedRows) or are_records(rows):
        return rows
    if hasattr(rows, "toarray"):  # a sparse matrix
        if (n_cells := math.prod(rows.shape)) > _MOST_SPARSE_CELLS:
            raise QadError(
                f"This sparse matrix has {n_cells:,} cells, and the limit is "
                f"{_MOST_SPARSE_CELLS:,}. Give its rows in batches, or its categories as text."
            )
        rows = rows.toarray()
    array = np.asarray(rows)
    if array.dtype.kind == "U" and not isinstance(rows, np.ndarray):
        array = np.asarray(rows, dtype=object)  # Keeps the numbers in lists that also hold text.
    if array.ndim != 2:
        raise QadError(
            f"Expected rows and columns, got {array.ndim} dimensions. Reshape your data: one row "
            "is `[row]`."
        )
    return array


def names_of(rows: pd.DataFrame | NDArray) -> tuple[str, ...] | None:
    labels = rows.columns.tolist() if isinstance(rows, pd.DataFrame) else []
    return tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else None


def column_at(rows: pd.DataFrame | NDArray, position: int) -> pd.Series | NDArray:
    return rows.iloc[:, position] if isinstance(rows, pd.DataFrame) else rows[:, position]
