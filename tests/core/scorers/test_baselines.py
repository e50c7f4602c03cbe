import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.svm import OneClassSVM

from qad_core.numerics import distances
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.forest import grow_forest
from qad_core.scorers.settings import ScoringSpec


@pytest.fixture(params=[12, 300])
def rows(request, monkeypatch):
    """Centred, skewed rows with a constant column, and queries that take several blocks."""
    monkeypatch.setattr(distances, "_BLOCK_ENTRIES", 1)
    rng = np.random.default_rng(request.param)
    train = rng.exponential(size=(request.param, 5)) * [1, 2, 0, 0.5, 1]
    return train - train.mean(axis=0), 2 * rng.normal(size=(600, 5))


def scores(name, train, query, seed=0):
    return BASELINES[name](train, query, ScoringSpec(), seed)


def test_rbf_ocsvm_matches_scikit_learn(rows):
    train, query = rows
    expected = -OneClassSVM(gamma="scale", nu=0.1).fit(train).decision_function(query)
    np.testing.assert_allclose(scores("rbf_ocsvm", train, query), expected, atol=2e-3)


def test_lof_matches_scikit_learn(rows):
    train, query = rows
    oracle = LocalOutlierFactor(min(20, len(train) - 1), novelty=True).fit(train)
    np.testing.assert_allclose(scores("lof", train, query), -oracle.score_samples(query))


def test_knn_matches_scikit_learn(rows):
    train, query = rows
    expected = NearestNeighbors(n_neighbors=5).fit(train).kneighbors(query)[0].mean(axis=1)
    np.testing.assert_allclose(scores("knn", train, query), expected)


def test_isolation_forest_converges_to_scikit_learns(rows):
    train, query = rows
    query = np.vstack([query[:100], train])
    expected = -IsolationForest(n_estimators=600, random_state=0).fit(train).score_samples(query)
    error = grow_forest(train, seed=0, trees=5000).anomaly_scores(query) - expected
    # The oracle's own sampling error at 600 trees is about 0.005; the scores span 0.3.
    assert np.abs(error).mean() < 0.008
    assert np.abs(error).max() < 0.025


def test_isolation_forest_on_two_rows():
    train = np.array([[0.0], [1.0]])
    assert grow_forest(train, 0).anomaly_scores(np.array([[0.2], [9.0]])) == pytest.approx(
        [0.5, 0.5]
    )


def test_isolation_forest_depends_on_its_seed_alone(rows):
    first, again, other = (scores("isolation_forest", *rows, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_autoencoder_finds_rows_off_the_normal_plane():
    pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 6))
    query = np.vstack([normal[200:], rng.normal(size=(100, 6))])
    found = scores("autoencoder", normal[:200], query)
    assert roc_auc_score(np.repeat([0, 1], 100), found) > 0.9
