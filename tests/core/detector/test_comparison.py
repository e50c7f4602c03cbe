import numpy as np
import pytest
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from qad_core import QadError
from qad_core.detector.comparison import compare
from qad_core.detector.folds import detect_out_of_fold
from qad_core.detector.model import DetectorModel
from qad_core.detector.settings import DetectorSettings

RNG = np.random.default_rng(0)
TRAIN, LABELS = RNG.normal(size=(200, 4)), (np.arange(300) < 30).astype(int)
ROWS = RNG.normal(size=(300, 4)) * (1 + 1.5 * LABELS[:, None])


@pytest.fixture(scope="module")
def model():
    return DetectorModel.fit(TRAIN)


def test_the_figures_are_scikit_learns(model):
    found = model.detect(ROWS)
    result = compare(ROWS, LABELS, found, train=TRAIN)
    roc_auc = pytest.approx(metrics.roc_auc_score(LABELS, found.scores))
    assert result.roc_auc == roc_auc and result.verdict.quantum.roc_auc == roc_auc
    assert result.at_budget.precision == metrics.precision_score(LABELS, found.flags)
    assert result.at_budget.recall == metrics.recall_score(LABELS, found.flags)
    assert result.at_anomaly_rate.recall == LABELS[np.argsort(-found.scores)[:30]].mean()
    scaler = StandardScaler().fit(TRAIN)
    knn = NearestNeighbors().fit(scaler.transform(TRAIN)).kneighbors(scaler.transform(ROWS))[0]
    assert result.results["raw:knn"] == pytest.approx(metrics.roc_auc_score(LABELS, knn.mean(1)))
    assert {"twin:rbf:detector", "quantum:dense:kernel-only"} < set(result.results)
    assert result.verdict.classical.method.startswith(("raw:", "twin:rbf"))
    assert result.verdict.sentence in result.lines() and "seeds" not in result.verdict.sentence


def test_repeats_and_training_rows_count_for_alerts_but_not_for_the_verdict(model):
    rows, labels = np.vstack([ROWS, ROWS, TRAIN]), np.concatenate([LABELS, LABELS, np.zeros(200)])
    padded = compare(rows, labels, model.detect(rows), train=TRAIN)
    assert (padded.rows, padded.anomalies, padded.compared_rows) == (800, 60, 300)
    assert padded.verdict == compare(ROWS, LABELS, model.detect(ROWS), train=TRAIN).verdict
    few = compare(ROWS[27:], LABELS[27:], model.detect(ROWS[27:]), train=TRAIN)
    assert few.verdict is None and "No verdict" in few.lines()[-1]


def test_other_labels_or_another_detection_are_refused(model):
    found = model.detect(ROWS)
    with pytest.raises(QadError, match="one label, 0 or 1"):
        compare(ROWS, LABELS * 2, found, train=TRAIN)
    with pytest.raises(QadError, match="one class only"):
        compare(ROWS, LABELS * 0, found, train=TRAIN)
    with pytest.raises(QadError, match="not that of these rows"):
        compare(ROWS, LABELS, found, train=TRAIN[:100])


def test_a_mixed_frame_is_compared_out_of_fold(payments):
    rows = payments(300, 0)
    rows.loc[:29, "fee"] *= RNG.uniform(3, 6, 30)
    found = detect_out_of_fold(rows)
    result = compare(rows, LABELS, found)
    assert result.results["quantum:dense:detector"] == pytest.approx(result.roc_auc)
    assert result.roc_auc > 0.8 and len(result.results) == 10
    assert found.flags.sum() == 3 and np.mean((found.leading[:30] == "fee").any(axis=1)) > 0.8
    assert sorted(found.p_values) == (np.arange(1, 301) / 300).tolist()
    assert "mostly normal" in found.meaning and list(found.left_out) == ["payment_id"]


def test_a_tight_cluster_of_anomalies_does_not_hide_itself():
    rows = np.random.default_rng(1).normal(size=(1000, 5))
    rows[:20] = 3 + 0.01 * rows[:20]
    rows[20:25] = -3
    found = detect_out_of_fold(rows, DetectorSettings(false_alarm_rate=0.04))
    assert found.flags[:25].all()


def test_a_false_discovery_rate_needs_known_good_rows():
    with pytest.raises(QadError, match="needs known-good rows"):
        detect_out_of_fold(ROWS, DetectorSettings(false_discovery_rate=0.1))


def test_detectors_that_cannot_be_fitted_are_named(model):
    assert compare(ROWS, LABELS, model.detect(ROWS), train=TRAIN).unfitted == []
    same = np.ones((200, 4))
    result = compare(ROWS, LABELS, DetectorModel.fit(same).detect(ROWS), train=same)
    assert result.unfitted == ["raw:rbf_ocsvm", "raw:isolation_forest", "raw:lof", "raw:knn"]
    assert any("Not compared" in line and "raw:knn" in line for line in result.lines())
