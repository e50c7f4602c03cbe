import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

from qad_core import BayesianLearner, QadError


@pytest.fixture(scope="module")
def xor():
    points = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    frame = pd.DataFrame(points, columns=["a", "b"])
    return train_test_split(
        frame, np.where(points.prod(axis=1) > 0, "same", "apart"), random_state=0
    )


@pytest.mark.parametrize("prior", [None, "mixed"])
def test_it_is_a_scikit_learn_classifier(prior):
    check_estimator(BayesianLearner(prior=prior, steps=60), on_skip=None)


@pytest.mark.parametrize("prior", [None, "zero", "mixed"])
def test_it_learns_the_breast_cancer_table(prior):
    X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    learner = BayesianLearner(prior=prior, steps=200).fit(X, y)
    assert learner.score(X_test, y_test) > 0.88
    accepted = learner.acceptance(X_test)
    assert ((accepted > 0) & (accepted < 1)).all() if prior else (accepted == 1).all()


def test_pruning_finds_that_xor_needs_an_entangler(xor):
    X, X_test, y, y_test = xor
    learners = BayesianLearner(steps=200, retrain_steps=100).prune(X, y)
    assert [each.mask_.sum() for each in learners] == list(range(13))
    assert [sum(len(g.wires) == 2 for g in each.circuit_.gates) for each in learners] == [
        *range(13)
    ]
    assert learners[0].score(X_test, y_test) < 0.8 < 0.93 < learners[2].score(X_test, y_test)
    np.testing.assert_array_equal(clone(learners[2]).fit(X, y).mask_, learners[2].mask_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mask": [1, 0]}, "each of 12 terms"),
        ({"mask": [2] * 12}, "a 0 or a 1"),
        ({"prior": "mix"}, "Did you mean 'mixed'"),
        ({"entanglement": "rings"}, "Did you mean 'ring'"),
        ({"qubits": 22, "steps": 10**6}, "hours"),
        ({"qubits": 14, "prior": "zero"}, "MB"),
    ],
)
def test_bad_settings_are_refused(xor, settings, message):
    with pytest.raises(QadError, match=message):
        BayesianLearner(**settings).fit(xor[0], xor[2])
