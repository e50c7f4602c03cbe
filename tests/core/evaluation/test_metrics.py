import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from qad_core.base.errors import QadError
from qad_core.evaluation.metrics import curve, placements, rejection
from qad_core.noise.shots import concentration


@pytest.mark.parametrize("seed", range(12))
def test_metrics_match_scikit_learn_with_and_without_ties(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat([0, 1], rng.integers(1, 60, 2)))
    scores = (rng.normal(size=len(labels)) + labels).round([-2, 0, 1, 12][seed % 4])
    found, expected = curve(labels, scores), roc_auc_score(labels, scores)
    assert found.roc_auc() == pytest.approx(expected)
    assert found.average_precision() == pytest.approx(average_precision_score(labels, scores))
    for label in (0, 1):
        assert placements(labels, scores)[labels == label].mean() == pytest.approx(expected)


def test_sic_at_half_recall_and_one_percent_false_alarms():
    labels = np.repeat([1, 0, 1, 0], [50, 100, 50, 9900])
    recall, sic = curve(labels, np.repeat([1.0, 0.0], [150, 9950])).sic()
    assert (recall[0], sic[0]) == pytest.approx((0.5, 5))


def test_sic_of_perfect_separation_stops_at_26_background_events():
    labels = np.repeat([0, 1], [10_000, 40])
    assert curve(labels, np.arange(10_040.0)).max_sic() == pytest.approx(19.6116, abs=1e-4)
    assert curve(labels[-65:], np.arange(65.0)).max_sic() is None


def test_one_class_has_no_metrics():
    with pytest.raises(QadError, match="one class only"):
        curve(np.zeros(5, int), np.arange(5.0))


def test_concentration_leaves_out_the_diagonal():
    gram = np.array([[1, 0.1, 0.2], [0.1, 1, 0.6], [0.2, 0.6, 1]])
    assert concentration(gram) == pytest.approx((0.3, np.var([0.1, 0.2, 0.6])))


def test_concentration_of_uniform_rotations():
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (1000, 4))
    gram = (np.cos((angles[:, None] - angles) / 2) ** 2).prod(axis=2)
    assert concentration(gram) == pytest.approx((2**-4, 0.015869), rel=0.02)


def test_background_efficiency_is_read_from_the_roc_curve():
    labels = np.array([1, 0, 1, 0, 0, 1, 1, 0])
    distinct, tied = curve(labels, -np.arange(8.0)), curve(labels, np.zeros(8))
    assert [distinct.false_alarm_rate_at(r) for r in (0.25, 0.5, 0.6, 1)] == [0, 0.25, 0.75, 0.75]
    assert tied.false_alarm_rate_at(0.3) == pytest.approx(0.3)
    assert (rejection([0, 0.25]), rejection([0, 0])) == (8, None)
