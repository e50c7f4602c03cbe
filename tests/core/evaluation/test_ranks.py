import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata, wilcoxon

from qad_core.evaluation.ranks import alike_groups, holm, mean_ranks, pairwise_tests, typical_gap


def test_ranks_and_pairs_agree_with_scipy():
    values = np.random.default_rng(0).normal([0.8, 0.83, 0.9], 0.03, (19, 3))
    results = pd.DataFrame(values, columns=[*"abc"]).assign(d=values[:, 0])
    expected = rankdata(-results.to_numpy(), axis=1).mean(axis=0)
    assert mean_ranks(results).to_dict() == dict(zip("abcd", expected, strict=True))
    pairs = pairwise_tests(results).set_index(["method", "against"])
    assert pairs.p["c", "b"] == wilcoxon(values[:, 2], values[:, 1]).pvalue
    assert pairs.wins["b", "a"] == (values[:, 1] > values[:, 0] + 0.01).sum()
    assert pairs.loc["a", "d"].tolist() == [0, 19, 0, 1, 1]


def test_holm_steps_down_and_never_falls():
    adjusted = holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9]))
    np.testing.assert_allclose(adjusted, [0.04, 0.09, 0.09, 0.025, 0.9])


@pytest.mark.parametrize("n", [6, 7, 19, 40])
def test_the_interval_ends_where_scipys_test_starts_to_reject(n):
    gaps = np.random.default_rng(n).normal(0.01, 0.02, n)
    gap, (low, high) = typical_gap(gaps)
    assert low < gap < high
    for end, outwards in ((low, -1e-9), (high, 1e-9)):
        outside, inside = (wilcoxon(gaps - end - step).pvalue for step in (outwards, -outwards))
        assert outside <= 0.05 < inside
    assert typical_gap(gaps[:5])[1] is None


def test_a_bar_never_joins_two_methods_that_differ():
    apart = {"ac", "ad", "ae", "be", "ce", "de"}
    assert alike_groups("abcde", lambda x, y: x + y in apart) == [range(2), range(1, 4)]
