"""`sanity`: synthetic rows that any working detector separates."""

from pathlib import Path

import numpy as np

from qad_core.data.columns import column_key
from qad_core.data.table import Table, make_table
from qad_core.data.text import open_text

_N_NORMAL, _N_ANOMALIES, _N_COLUMNS = 5000, 1000, 16
_SHELL_RADIUS = 12.0  # Normal rows lie about √16 = 4 from the centre.


def build() -> Table:
    """A correlated Gaussian cloud inside a shell of anomalies, the same on every call."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((_N_NORMAL + _N_ANOMALIES, _N_COLUMNS))
    labels = rng.permutation(len(points)) < _N_ANOMALIES
    points[labels] *= _SHELL_RADIUS / np.linalg.norm(points[labels], axis=1, keepdims=True)
    values = points + 0.5 * np.roll(points, 1, axis=1)
    return make_table(values, labels, [f"x{i}" for i in range(_N_COLUMNS)])


def read(path: Path) -> Table:
    """Read a user's own check: columns of numbers, and a `label` column of 0 and 1."""
    with open_text(path) as text:
        columns = [name for name in text.names if column_key(name) != "label"]
        cells = text.read([*columns, "label"], text=["label"])
    return make_table(cells.values[:, :-1], cells.labels("label"), columns)
