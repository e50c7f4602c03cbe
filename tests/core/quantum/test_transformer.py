import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from qad_core import QuantumKernel, gram, run
from qad_core.data.datasets import load_table
from qad_core.data.split import split_table
from qad_core.encoders import fit_encoder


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


def test_an_automatic_bandwidth_is_a_runs():
    summary = run({"seeds": 1, "quantum.scorers": "gp"}, out=None).kernels["quantum:dense"]
    table = load_table("demo")
    train = split_table(table, n_train=100, n_val=100, n_test=150, anomaly_rate=0.1, seed=0).train
    latents = fit_encoder("pca", train.values, 8, 0).transform(train.values)
    kernel = QuantumKernel(bandwidth="auto")
    values = kernel.fit_transform(latents + 40)
    assert kernel.angles_.bandwidth == pytest.approx(summary.bandwidth)
    assert values[~np.eye(100, dtype=bool)].mean() == pytest.approx(summary.mean)
    np.testing.assert_allclose(kernel.transform(latents[:3] + 40), values[:3])
