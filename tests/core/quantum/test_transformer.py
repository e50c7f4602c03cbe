import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from qad_core import QuantumKernel, gram


def test_it_is_a_scikit_learn_transformer():
    results = check_estimator(QuantumKernel(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_it_feeds_an_estimator_with_a_precomputed_kernel():
    rng = np.random.default_rng(0)
    train, test = rng.normal(size=(40, 4)) / 3, rng.normal(size=(9, 4))
    model = make_pipeline(QuantumKernel("iqp", reps=1), OneClassSVM(kernel="precomputed"))
    expected = OneClassSVM(kernel="precomputed").fit(gram(train, feature_map="iqp", reps=1))
    np.testing.assert_allclose(
        model.fit(train).decision_function(test),
        expected.decision_function(gram(test, train, feature_map="iqp", reps=1)),
    )
