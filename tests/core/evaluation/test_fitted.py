import numpy as np
import pytest
from scipy.stats import t

from qad_core.evaluation.fitted import _best_placements, decide_fitted
from qad_core.evaluation.interval import SAFETY
from qad_core.evaluation.metrics import curve


def test_delongs_example():
    labels = np.array([1, 1, 1, 0, 0, 0])
    scores = {"q": np.array([3.0, 5, 6, 1, 2, 4]), "c": np.array([2.0, 4, 6, 1, 3, 5])}
    verdict = decide_fitted(labels, scores, "q", ["c"])
    assert (verdict.quantum.roc_auc, verdict.classical.roc_auc) == pytest.approx((8 / 9, 2 / 3))
    error = (2 / 9) / np.sqrt(2)  # z = √2, and the rows give 4 degrees of freedom.
    assert verdict.interval[1] - 2 / 9 == pytest.approx(SAFETY * t.ppf(0.975, 4) * error)
    assert verdict.outcome == "inconclusive" and "more labelled rows" in verdict.sentence
    assert decide_fitted(labels, scores | {"c": scores["q"]}, "q", ["c"]).outcome == "tie"


def test_each_pair_is_ranked_by_the_best_method_outside_its_folds():
    rng = np.random.default_rng(0)
    anomalous = np.arange(47) < 13
    methods = list(rng.integers(6, size=(3, 47)).astype(float))
    right = np.array([np.sign(m[:13, None] - m[13:]) / 2 + 0.5 for m in methods])
    expected = np.empty((13, 34))
    for i, j in np.ndindex(13, 34):
        outside = right[:, np.arange(13) % 10 != i % 10][:, :, np.arange(34) % 10 != j % 10]
        expected[i, j] = right[outside.sum(axis=(1, 2)).argmax(), i, j]
    placed, chosen = _best_placements(anomalous, methods)
    assert len(set(chosen)) > 1
    np.testing.assert_allclose(placed, [*expected.mean(axis=1), *expected.mean(axis=0)])


@pytest.mark.parametrize("n_anomalies", [5, 20, 100])
@pytest.mark.parametrize("n_rivals", [1, 6])
def test_equal_methods_seldom_get_a_winner(n_anomalies, n_rivals):
    rng, labels = np.random.default_rng(0), (np.arange(300) < n_anomalies).astype(int)
    names, outcomes = list("abcdef"[:n_rivals]), []
    for _ in range(200):
        shared = 1.5 * labels + rng.normal(size=300)
        scores = {name: shared + 0.5 * rng.normal(size=300) for name in ["q", *names]}
        outcomes.append(decide_fitted(labels, scores, "q", names).outcome)
    assert outcomes.count("quantum") + outcomes.count("classical") <= 0.05 * 200


def test_a_win_is_held_against_the_unentangled_twin():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    good, poor = (shift * labels + rng.normal(size=400) for shift in (2, 0.5))
    scores = {"q": good, "c": poor, "d": -poor, "product": good}
    verdict = decide_fitted(labels, scores, "q", ["d", "c"], "product")
    assert (verdict.outcome, verdict.classical.method) == ("quantum", "c")
    assert "without entanglers" in verdict.sentence
    assert decide_fitted(labels, scores, "c", ["q", "d"]).outcome == "classical"


def test_a_tie_at_the_edge_of_the_alerts_is_shared_out():
    ranked = curve(np.array([1, 1, 0, 0, 1]), np.array([3.0, 2, 2, 2, 1]))
    assert [ranked.caught_in_top(k) for k in (0, 1, 2, 5)] == pytest.approx([0, 1, 4 / 3, 3])
