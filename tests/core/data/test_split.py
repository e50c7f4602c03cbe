import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.data.split import split_table
from qad_core.data.table import make_table
from qad_core.encoders.columns import ColumnEncoder

SIZES = {"n_train": 30, "n_val": 50, "n_test": 100, "anomaly_rate": 0.1}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    values = np.column_stack([np.arange(300), 19 - np.minimum(rng.geometric(0.3, 300), 19)])
    texts = tuple("abcdefghijklmnopqrst")
    return make_table(values, rng.permutation(300) < 40, ["id", "kind"], {"kind": texts})


@pytest.mark.parametrize("seed", range(10))
def test_parts_are_disjoint_and_training_rows_are_normal(table, seed):
    split = split_table(table, **SIZES, seed=seed)
    parts = (split.train, split.val, split.test)
    assert [(len(p.index), p.labels.sum()) for p in parts] == [(30, 0), (50, 5), (100, 10)]
    assert len({i for part in parts for i in part.index}) == 180
    for part in parts:
        np.testing.assert_array_equal(part.values[:, 0], part.index)
        np.testing.assert_array_equal(part.labels, table.labels[part.index])
    assert split.test.labels[:90].any()


def test_the_seed_fixes_the_rows(table):
    a, again, b = (split_table(table, **SIZES, seed=seed).test.index for seed in (1, 1, 2))
    assert a.tolist() == again.tolist() != b.tolist()


def test_category_codes_come_from_training_rows_alone(table):
    split = split_table(table, **SIZES, seed=0)
    order = sorted(set(table.values[split.train.index, 1]))
    kinds = table.values[split.test.index, 1]
    assert set(kinds) - set(order)
    expected = [order.index(kind) if kind in order else len(order) for kind in kinds]
    columns = ColumnEncoder.fit(split.training, coded=True)
    codes = columns.transform(split.test.cells)[:, columns.outputs.index(table.columns[1])]
    assert codes.tolist() == expected


def test_validation_rows_may_be_left_out(table):
    assert split_table(table, **SIZES | {"n_val": 0}, seed=0).val.values.shape == (0, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_train": 126}, r"normal rows: the data has 260 .* needs 261 .* data\.n_train"),
        ({"anomaly_rate": 0.3}, r"anomalies: the data has 40 .* needs 45 .* data\.anomaly_rate"),
        ({"n_test": 4}, r"data\.n_test=4 .* holds no anomaly"),
        ({"anomaly_rate": 0.999}, r"data\.n_val=50 .* holds no normal row"),
        ({"n_train": 1}, "at least 2 rows"),
    ],
)
def test_impossible_sizes_say_what_to_set(table, change, message):
    with pytest.raises(QadError, match=message):
        split_table(table, **SIZES | change, seed=0)
