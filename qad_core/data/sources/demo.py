"""`demo`: Breast Cancer Wisconsin (Diagnostic), with benign samples as normal."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from qad_core.data.columns import column_key
from qad_core.data.table import Table, make_table
from qad_core.data.text import open_text

_MEASURES = (
    "radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity",
    "concave points", "symmetry", "fractal dimension",
)  # fmt: skip
COLUMNS = tuple(form.format(m) for form in ("mean {}", "{} error", "worst {}") for m in _MEASURES)
_DIAGNOSES = {"b": 0, "benign": 0, "m": 1, "malignant": 1}


def build() -> Table:
    """Read the copy that ships with scikit-learn, whose import would double a run's time."""
    file = distribution("scikit-learn").locate_file("sklearn/datasets/data/breast_cancer.csv")
    rows = np.loadtxt(str(file), delimiter=",", skiprows=1)
    return make_table(rows[:, :-1], 1 - rows[:, -1].astype(np.int64), COLUMNS)


def read(path: Path) -> Table:
    """Read UCI's `wdbc.data`, or a table of numbers with a `diagnosis` column of B and M."""
    with open_text(path) as text:
        text.assume_header(["id", "diagnosis", *COLUMNS])
        columns = [name for name in text.names if column_key(name) not in ("id", "diagnosis")]
        cells = text.read([*columns, "diagnosis"], text=["diagnosis"])
    return make_table(cells.values[:, :-1], cells.labels("diagnosis", _DIAGNOSES), columns)
