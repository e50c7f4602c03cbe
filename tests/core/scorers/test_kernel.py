import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import OneClassSVM

from qad_core import gram
from qad_core.base.errors import QadError
from qad_core.scorers.kernel import SCORERS, fit_scorer
from qad_core.scorers.settings import ScoringSpec

GAMMA = 0.25


@pytest.fixture(params=range(3))
def rows(request):
    rng = np.random.default_rng(request.param)
    return rng.normal(size=(80, 4)), 1.5 * rng.normal(size=(50, 4))


def linear_scores(name, train, query, **settings):
    train, query = np.array(train, float), np.array(query, float)
    scorer = fit_scorer(name, train @ train.T, ScoringSpec(**settings))
    return scorer.anomaly_scores(query @ train.T, (query**2).sum(axis=1))


def rbf_scores(name, train, query, **settings):
    scorer = fit_scorer(name, rbf_kernel(train, gamma=GAMMA), ScoringSpec(**settings))
    return scorer.anomaly_scores(rbf_kernel(query, train, gamma=GAMMA))


@pytest.mark.parametrize(("name", "expected"), [("qkmeans", 1 / 3), ("qkmedians", 3)])
def test_distance_to_one_cluster(name, expected):
    assert linear_scores(name, [[0], [1], [10]], [[4]], clusters=1) == pytest.approx([expected])


@pytest.mark.parametrize("components", [1, 2, 10])
def test_kpca_error_off_a_line_ignores_empty_directions(components):
    scores = linear_scores("kpca", [[0, 1], [1, 1], [2, 1]], [[5, 3]], components=components)
    assert scores == pytest.approx([4])


def test_gp_variance_with_one_row():
    scorer = fit_scorer("gp", np.ones((1, 1)), ScoringSpec(noise=0.1))
    assert scorer.anomaly_scores(np.array([[0.5]])) == pytest.approx([0.772727], abs=1e-6)


@pytest.mark.parametrize("nu", [0.005, 0.11, 0.33, 0.99])
@pytest.mark.parametrize("scale", [0.1, 1, 5])
def test_qsvm_is_the_flipped_one_class_svm(rows, nu, scale):
    train, query = (scale * block for block in rows)
    oracle = OneClassSVM(gamma=GAMMA, nu=nu, tol=1e-9).fit(train)
    scores = rbf_scores("qsvm", train, query, nu=nu)
    np.testing.assert_allclose(scores, -oracle.decision_function(query), atol=1e-4)


def test_qsvm_puts_its_boundary_midway_when_no_row_lies_on_it():
    # Both units of weight go to the rows nearest the origin: w = 3, and ρ is between 6 and 12.
    assert linear_scores("qsvm", [[4], [1], [7], [2]], [[3], [0]], nu=0.5) == pytest.approx([0, 9])


def test_a_very_wide_kernel_ranks_as_a_wide_one(rows):
    wide, very_wide = (rbf_scores("qsvm", *(s * block for block in rows)) for s in (1e-2, 1e-4))
    assert np.corrcoef(wide, very_wide)[0, 1] > 0.999


def test_gp_is_the_posterior_variance(rows):
    train, query = rows
    oracle = GaussianProcessRegressor(RBF((2 * GAMMA) ** -0.5), alpha=0.05, optimizer=None)
    _, std = oracle.fit(train, np.zeros(len(train))).predict(query, return_std=True)
    np.testing.assert_allclose(rbf_scores("gp", train, query, noise=0.05), std**2, atol=1e-10)


def test_linear_kpca_is_the_pca_reconstruction_error(rows):
    train, query = rows
    pca = PCA(2).fit(train)
    error = ((pca.inverse_transform(pca.transform(query)) - query) ** 2).sum(axis=1)
    np.testing.assert_allclose(linear_scores("kpca", train, query, components=2), error)


@pytest.mark.parametrize("rank", [0, 3])
def test_kpca_on_many_rows_of_low_rank(rank):
    train = np.ones((400, 4))
    train[:, :rank] = np.random.default_rng(0).normal(size=(400, rank))
    assert linear_scores("kpca", train, [[1, 1, 1, 3]]) == pytest.approx([4])


@pytest.mark.parametrize("n_train", [80, 400])
def test_kpca_removes_scikit_learns_projections(n_train):
    train, query = np.random.default_rng(0).normal(size=(2, n_train, 4))
    projections = KernelPCA(6, kernel="rbf", gamma=GAMMA).fit(train).transform(query)
    from_mean = rbf_scores("qkmeans", train, query, clusters=1) ** 2
    expected = from_mean - (projections**2).sum(axis=1)
    np.testing.assert_allclose(rbf_scores("kpca", train, query, components=6), expected)


def test_linear_knn_is_the_mean_neighbour_distance(rows):
    train, query = rows
    distances, _ = NearestNeighbors(n_neighbors=3).fit(train).kneighbors(query)
    scores = linear_scores("knn", train, query, neighbours=3)
    np.testing.assert_allclose(scores, distances.mean(axis=1))


def test_clusters_are_found(rows):
    train, query = rows
    blob = np.arange(len(train)) % 3
    train = train + 20 * np.eye(4)[blob]
    means = KMeans(3, n_init=10, random_state=0).fit(train).transform(query).min(axis=1)
    np.testing.assert_allclose(linear_scores("qkmeans", train, query, clusters=3), means)

    blobs = [train[blob == i] for i in range(3)]
    medoids = np.array([min(b, key=lambda x: np.linalg.norm(b - x, axis=1).sum()) for b in blobs])
    nearest = np.linalg.norm(query[:, None] - medoids, axis=2).min(axis=1)
    np.testing.assert_allclose(linear_scores("qkmedians", train, query, clusters=3), nearest)


@pytest.mark.parametrize("name", SCORERS)
def test_outliers_score_higher_alone_or_in_a_batch(name, rows):
    train, query = rows
    query = np.vstack([query / 1.5, query + 4])
    scores = rbf_scores(name, train, query)
    assert roc_auc_score(np.repeat([0, 1], 50), scores) > 0.95
    assert rbf_scores(name, train, query[7:8]) == pytest.approx(scores[7:8])


@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("gram", [np.ones((12, 12)), np.eye(12), np.eye(12, dtype=np.float32)])
def test_a_degenerate_gram_still_ranks_a_stranger_above_a_training_row(name, gram):
    scorer = fit_scorer(name, gram, ScoringSpec(clusters=12, components=12))
    known, stranger = scorer.anomaly_scores(np.vstack([gram[0], np.zeros(12)]))
    assert known < stranger


@pytest.mark.parametrize(
    ("name", "gram", "message"),
    [
        ("knn", np.eye(3), "scoring.neighbours=5 is more than the 3"),
        ("qkmeans", np.eye(3), "scoring.clusters=4 is more than the 3"),
        ("gp", np.array([[1.0, 2], [2, 1]]), "not positive definite"),
        ("qsvn", np.eye(3), "Did you mean 'qsvm'"),
    ],
)
def test_refusals(name, gram, message):
    with pytest.raises(QadError, match=message):
        fit_scorer(name, gram).anomaly_scores(gram)


@pytest.mark.parametrize("name", SCORERS)
def test_a_block_of_the_wrong_shape_gets_a_message(name):
    fitted = fit_scorer(name, np.eye(12))
    for block in np.ones((12, 5)), np.ones(12), np.ones((3, 13)):
        with pytest.raises(QadError, match=r"shape \(n_query, 12\)"):
            fitted.anomaly_scores(block)
    with pytest.raises(QadError, match="each of the 3 query rows"):
        fitted.anomaly_scores(np.ones((3, 12)), np.ones(12))
    with pytest.raises(QadError, match="square Gram"):
        fit_scorer(name, np.ones((5, 12)))


@pytest.mark.parametrize("qubits", [1, 2])
def test_kernel_pca_still_ranks_rows_where_its_components_span_every_state(qubits):
    rng = np.random.default_rng(0)
    train, query = rng.normal(0, 0.2, (100, qubits)), rng.normal(0, 0.2, (200, qubits))
    query[:50] += 0.8
    grams = (gram(rows, train, feature_map="angle", reps=1) for rows in (train, query))
    scores = fit_scorer("kpca", next(grams)).anomaly_scores(next(grams))
    assert roc_auc_score(np.arange(200) < 50, scores) > 0.95 and scores.max() > 1e-4
