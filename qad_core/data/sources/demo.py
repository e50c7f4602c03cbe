"""`demo`: Breast Cancer Wisconsin (Diagnostic), with benign samples as normal."""

from pathlib import Path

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
    """The copy that ships with scikit-learn."""
    from sklearn.datasets import load_breast_cancer

    values, benign = load_breast_cancer(return_X_y=True)
    return make_table(values, 1 - benign, COLUMNS)


def read(path: Path) -> Table:
    """Read UCI's `wdbc.data`, or a table of numbers with a `diagnosis` column of B and M."""
    with open_text(path) as text:
        text.assume_header(["id", "diagnosis", *COLUMNS])
        columns = [name for name in text.names if column_key(name) not in ("id", "diagnosis")]
        cells = text.read([*columns, "diagnosis"], text=["diagnosis"])
    return make_table(cells.values[:, :-1], cells.labels("diagnosis", _DIAGNOSES), columns)
