"""`fraud`: the ULB credit-card transactions."""

from pathlib import Path

from qad_core.data.download import Remote
from qad_core.data.table import Table, make_table
from qad_core.data.text import open_text

# OpenML 1597, version 1, with the MD5 that OpenML publishes.
REMOTES = (
    Remote(
        "creditcard.arff",
        "https://www.openml.org/data/v1/download/1673544/creditcard.arff",
        "md5:178bcf9bb1f31a3dfe12d0e577884add",
        151_000_000,
    ),
)
COLUMNS = ("Time", *(f"V{i}" for i in range(1, 29)), "Amount")


def read(path: Path) -> Table:
    """Read the ARFF or CSV form. `Class` may be a number, a truth value or quoted text."""
    with open_text(path) as text:
        cells = text.read([*COLUMNS, "Class"], text=["Class"])
    return make_table(cells.values[:, :-1], cells.labels("Class"), COLUMNS)
