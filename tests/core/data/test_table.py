import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.data import table as table_module
from qad_core.data.table import make_table


@pytest.mark.parametrize("seed", range(5))
def test_the_first_of_equal_rows_is_kept(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 3, (400, 3)) * rng.choice([-1.0, 1.0], (400, 3))  # With -0.0.
    labels = rng.integers(0, 2, 400)
    first = {}
    for i, row in enumerate(np.column_stack([values, labels]).tolist()):
        first.setdefault(tuple(row), i)

    table = make_table(values, labels, "abc")

    assert table.source_rows.tolist() == list(first.values())
    assert table.n_source_rows == 400
    np.testing.assert_array_equal(table.values, values[table.source_rows])
    np.testing.assert_array_equal(table.labels, labels[table.source_rows])


def test_different_rows_with_one_hash_are_both_kept():
    def hash_of_one_cell(value):
        word = int(np.float64(value).view(np.uint64))
        word = (word ^ word >> 32) * int(table_module._ODD_MULTIPLIER) % 2**64
        return word ^ word >> 29

    # The second cell cancels the difference that the first one made.
    partner = np.uint64(hash_of_one_cell(1.0) ^ hash_of_one_cell(2.0)).view(np.float64)
    table = make_table([[1.0, 0.0], [2.0, partner], [3.0, 3.0]], [0, 0, 1], "ab")
    assert table.source_rows.tolist() == [0, 1, 2]


def test_the_digest_follows_values_labels_and_names():
    digests = [
        make_table(values, labels, columns).digest
        for values, labels, columns in [
            ([[0.0], [1.0]], [0, 1], "a"),
            ([[-0.0], [1.0], [1.0]], [0, 1, 1], "a"),
            ([[0.0], [2.0]], [0, 1], "a"),
            ([[0.0], [1.0]], [1, 0], "a"),
            ([[0.0], [1.0]], [0, 1], "b"),
        ]
    ]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        ([[1, 2], [3, np.inf]], [0, 1], "row 2, column 'b', is inf"),
        ([[np.nan, 2], [3, 4]], [0, 1], "row 1, column 'a', is nan"),
        ([[1, 2], [3, 4]], [0, 2], "row 2 has the label 2"),
        ([[1, 2], [3, 4]], [0, 0], "one class only: all 2 rows are normal"),
        ([[1, 2], [3, 4]], [1, 1], "one class only: all 2 rows are anomalies"),
        (np.empty((0, 2)), [], "no data rows"),
    ],
)
def test_bad_rows_are_named(values, labels, message):
    with pytest.raises(QadError, match=message):
        make_table(values, labels, "ab")
