import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from qad_core import QuantumDetector


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("city", "Atlantis"),
        ("version", 0.1001),
        ("amount", np.nan),
        ("age", 140),
        ("time", pd.Timestamp("2026-02-03 03:00")),
    ],
)
def test_one_odd_cell_is_flagged_and_named(detector, payments, column, value):
    found = detector.detect(payments(100, 1).assign(**{column: value}))
    assert np.mean(found.p_values <= 0.02) > 0.95
    assert np.mean(found.leading[:, 0] == column) > 0.9
    assert "Drift" in found.drift


def test_a_broken_relation_is_flagged_though_each_value_is_ordinary():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1100, 6)), columns=list("abcdef"))
    rows["d"] = rows["b"] + rng.normal(0, 0.05, 1100)
    found = QuantumDetector().fit(rows[:1000]).detect(rows[1000:].assign(b=1.3, d=-1.3))
    assert found.flags.mean() > 0.9
    assert np.mean([set(names[:2]) == {"b", "d"} for names in found.leading]) > 0.9


def test_a_constant_that_was_only_rounded_has_not_changed(detector, payments):
    rows = payments(20, 2)
    rounded = rows.assign(version=np.nextafter(0.1, 1))
    assert np.array_equal(detector.anomaly_scores(rounded), detector.anomaly_scores(rows))


@pytest.mark.parametrize("known_normal", [True, False])
@pytest.mark.parametrize("width", [1, 2, 9, 30])
def test_farther_outliers_score_higher(width, known_normal):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(300, width)) @ rng.normal(size=(width, width))
    rows = np.column_stack([rows / rows.std(axis=0), np.zeros(300)])
    fitted = QuantumDetector(max_qubits=16, known_normal=known_normal).fit(rows)
    steps = np.array([*np.geomspace(6, 1e3, 30), 1e6, 1e12, 1e40, 1e90])
    axes = np.eye(width + 1)
    for direction in [axes[0], -axes[width // 2], axes[-1], *rng.choice([-1, 1], (3, width + 1))]:
        found = fitted.detect(steps[:, None] * direction)
        assert (np.diff(found.scores) > 0).all() and found.flags[steps > 10].all()
    assert np.isfinite(fitted.anomaly_scores(np.full((1, width + 1), -1.7e308))).all()


def test_scores_do_not_depend_on_units():
    rows = np.random.default_rng(0).normal(size=(260, 4))
    other = rows * [1e-200, 3, 1e200, 0.5] + [0, 100, 0, -7]
    first, second = (QuantumDetector().fit(r[:200]).anomaly_scores(r[200:]) for r in (rows, other))
    np.testing.assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize("known_normal", [True, False])
def test_a_wild_training_cell_does_not_blind_its_column(known_normal):
    rows = np.random.default_rng(0).normal(size=(500, 4))
    rows[:2, 1] = 1e12, -999_999
    test = np.zeros((3, 4))
    test[:, 1] = 8, 1e3, 1e7
    found = QuantumDetector(known_normal=known_normal).fit(rows).detect(test)
    assert found.flags.all() and (np.diff(found.scores) > 0).all()


def test_a_change_outside_the_principal_components_is_seen():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 50)) + rng.normal(0, 0.05, (400, 50))
    fitted = QuantumDetector(max_qubits=4).fit(rows[:300])
    found = fitted.detect(rows[300:] + 3 * (np.arange(50) == 17))
    assert fitted.n_qubits_ == 4
    assert found.flags.mean() > 0.9 and np.mean(found.leading[:, 0] == "x18") > 0.9


def test_repeated_rows_are_ranked_by_how_often_they_were_seen():
    kinds = pd.DataFrame({"a": list("xyxy"), "b": list("uvvu")})
    fitted = QuantumDetector().fit(kinds.iloc[np.repeat([0, 1, 2], [500, 300, 3])])
    assert (np.diff(fitted.anomaly_scores(kinds)) > 0).all()
    assert fitted.predict(kinds).tolist() == [1, 1, -1, -1]


def test_rows_that_are_all_the_same_need_no_qubit():
    fitted = QuantumDetector().fit(np.full((200, 2), 0.3))
    found = fitted.detect([[0.3, 0.3], [0.3, 0.4], [0.3, 9]])
    assert fitted.n_qubits_ == 0 and found.flags.tolist() == [False, True, True]
    assert found.scores[2] > found.scores[1] and found.leading[:, 0].tolist() == ["", "x2", "x2"]


def test_levels_that_are_often_new_do_not_bury_real_anomalies():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"host": [f"h{k}" for k in rng.zipf(1.3, 1500)], "load": rng.normal(size=1500)}
    )
    fitted, test = QuantumDetector().fit(rows[:800]), rows[800:].copy()
    assert not fitted.left_out_ and (~test.host.isin(rows.host[:800])).mean() > 0.1
    test.iloc[:50, 1] = rng.choice([-4.5, 4.5], 50)
    found = fitted.detect(test)
    assert found.flags[50:].mean() < 0.025 and found.flags[:50].mean() > 0.8
    assert roc_auc_score(np.arange(700) < 50, found.scores) > 0.98


def test_on_real_rows_it_ranks_as_well_as_nearest_neighbours():
    gaps = []
    for load, anomaly in ((load_breast_cancer, 0), (load_digits, 8), (load_wine, 1)):
        rows, classes = load(return_X_y=True)
        train = np.flatnonzero(classes != anomaly)[::2]
        test, truth = np.delete(rows, train, axis=0), np.delete(classes, train) == anomaly
        scaler = StandardScaler().fit(rows[train])
        search = NearestNeighbors().fit(scaler.transform(rows[train]))
        knn = search.kneighbors(scaler.transform(test))[0].mean(axis=1)
        own = QuantumDetector().fit(rows[train]).anomaly_scores(test)
        gaps.append(roc_auc_score(truth, own) - roc_auc_score(truth, knn))
    assert min(gaps) > -0.02 and np.mean(gaps) > -0.005, gaps
