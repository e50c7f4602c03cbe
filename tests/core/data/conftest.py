import numpy as np
import pytest

from qad_core.data.sources import fraud


@pytest.fixture
def fraud_rows():
    """Made-up (40, 31) rows in the layout of the fraud data, a quarter of them frauds."""
    values = np.random.default_rng(0).normal(size=(40, 30)).round(6)
    return np.column_stack([values, np.arange(40) % 4 == 0])


@pytest.fixture
def fraud_lines(fraud_rows):
    rows = [",".join([*map(str, row[:-1]), str(int(row[-1]))]) for row in fraud_rows]
    return [",".join([*fraud.COLUMNS, "Class"]), *rows]


@pytest.fixture
def save(tmp_path):
    def save(lines, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(lines if isinstance(lines, bytes) else "\n".join(lines).encode())
        return path

    return save
