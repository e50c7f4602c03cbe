import numpy as np
import pytest

from qad_core import QadError
from qad_core.data.table import make_table
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pools import fit_to_pools, pools, split_pools

DATA = DataSpec(n_train=50, n_val=60, n_test=70)


def table(n_rows=3000):
    values = np.random.default_rng(0).normal(size=(n_rows, 3)).round(3)
    return make_table(values, np.arange(n_rows) % 10 == 0, "abc")


def aside(rows):
    pool = pools(rows)["confirmation"]
    return np.concatenate([pool.normal, pool.anomalies])


def test_a_row_stays_in_its_pool_whatever_the_other_rows_are():
    whole = table()
    order = np.random.default_rng(1).permutation(3000)[:2000]
    part = make_table(whole.values[order], whole.labels[order], "abc")
    assert set(order[aside(part)]) == set(aside(whole)) & set(order)


def test_a_new_category_moves_no_row():
    values = np.column_stack([np.arange(300), np.arange(300) % 2])
    labels = np.arange(300) % 10 == 0
    before = make_table(values, labels, "ab", {"b": ("tcp", "udp")})
    after = make_table(values + np.array([0, 1]), labels, "ab", {"b": ("icmp", "tcp", "udp")})
    np.testing.assert_array_equal(aside(before), aside(after))


@pytest.mark.parametrize("step", [1, 3, 1024, 0.1])
def test_a_third_is_set_aside_even_of_regular_values(step):
    rows = make_table(step * np.arange(9000.0)[:, None], np.arange(9000) % 3 == 0, "a")
    pool = pools(rows)["confirmation"]
    assert len(pool.normal) == pytest.approx(2000, abs=150)
    assert len(pool.anomalies) == pytest.approx(1000, abs=100)


@pytest.mark.parametrize("seed", range(5))
def test_only_a_confirmations_test_rows_come_from_the_pool(seed):
    rows = table()
    search, confirmation = (split_pools(rows, DATA, seed, p) for p in ("search", "confirmation"))
    for split in search, confirmation:
        seen = {*split.train.index, *split.val.index}
        assert len(seen) == 110
        assert not seen & set(aside(rows))
        assert (split.train.labels.sum(), split.val.labels.sum()) == (0, 6)
    assert len(search.test.index) == 0
    assert len(set(confirmation.test.index) & set(aside(rows))) == 70
    assert set(confirmation.train.index) != set(search.train.index)


def test_every_training_size_meets_the_same_other_rows():
    rows, more = table(), DATA.model_copy(update={"n_train": 900})
    first, second = (split_pools(rows, data, 0, "confirmation") for data in (DATA, more))
    np.testing.assert_array_equal(first.val.index, second.val.index)
    np.testing.assert_array_equal(first.test.index, second.test.index)


def test_a_small_pool_gives_all_the_test_rows_that_it_can():
    rows = table(300)
    fitted = fit_to_pools(rows, DATA.model_copy(update={"n_test": 1000}))
    assert len(split_pools(rows, fitted, 0, "confirmation").test.index) == fitted.n_test
    with pytest.raises(ValueError, match="larger sample"):
        split_pools(
            rows, fitted.model_copy(update={"n_test": fitted.n_test + 1}), 0, "confirmation"
        )


def test_sizes_that_the_search_cannot_supply_are_refused():
    with pytest.raises(QadError, match=r"Too few normal rows.*a third.*data\.n_train"):
        fit_to_pools(table(300), DATA.model_copy(update={"n_train": 200}))
