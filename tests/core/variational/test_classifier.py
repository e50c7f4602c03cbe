from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, make_moons
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from qad_core import QadError, QuantumClassifier
from qad_core.base.model_file import save_model
from qad_core.variational.model import ClassifierModel


def test_it_is_a_scikit_learn_classifier():
    check_estimator(QuantumClassifier(qubits=3, layers=2, epochs=20), on_skip=None)


@pytest.mark.parametrize("optimiser", ["adam", "natural"])
def test_it_learns_the_breast_cancer_table(optimiser):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    assert cross_val_score(QuantumClassifier(optimiser=optimiser), X, y, cv=3).mean() >= 0.93


@pytest.mark.parametrize("scaling", ["standard", "quantile", "minmax"])
def test_it_learns_three_named_classes(scaling):
    X, y = load_iris(return_X_y=True)
    y = np.array(["a", "b", "c"])[y]
    fitted = QuantumClassifier(scaling=scaling).fit(X[::2], y[::2])
    assert fitted.score(X[1::2], y[1::2]) > 0.88


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(300) < 0.05, np.nan, rng.normal(size=300)),
            "city": rng.choice(["Oslo", "Lima"], 300),
            "day": pd.date_range("2024-01-01", periods=300),
        }
    )
    y = np.where((frame.amount > 0) ^ (frame.city == "Oslo"), "late", "on time")
    return frame, y, QuantumClassifier(class_weight="balanced").fit(frame[:200], y[:200])


def test_a_mixed_table_is_matched_by_name_and_survives_its_file(orders, tmp_path):
    frame, y, fitted = orders
    assert fitted.score(frame[200:], y[200:]) > 0.85
    fitted.save(tmp_path / "m.qad")
    loaded, expected = QuantumClassifier.load(tmp_path / "m.qad"), fitted.predict_proba(frame)
    renamed = frame.iloc[:, ::-1].rename(columns=str.upper)
    assert np.array_equal(loaded.predict_proba(renamed), expected)
    assert loaded.predict_proba(frame[:3].to_dict("records")) == pytest.approx(expected[:3])
    assert np.array_equal(loaded.fit(frame[:200], y[:200]).predict_proba(frame), expected)
    extreme = [{"amount": -1.7e308, "city": "Unseen", "day": None}]
    assert fitted.predict_proba(extreme).sum() == pytest.approx(1)


def test_a_file_whose_parts_do_not_fit_is_refused(orders, tmp_path):
    model = orders[2].model_
    for change in ({"layers": 5}, {"embedding": replace(model.embedding, kept=np.array([99]))}):
        save_model(tmp_path / "m.qad", "classifier", vars(model) | change)
        with pytest.raises(QadError, match="damaged"):
            ClassifierModel.load(tmp_path / "m.qad")


def test_early_stopping_keeps_the_best_epoch(capsys):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.integers(2, size=200)
    fitted = QuantumClassifier(patience=3, verbose=True)
    fitted.fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:])
    losses = fitted.history_.validation_loss
    assert len(losses) == fitted.best_epoch_ + 3 < 100
    logs = fitted.predict_log_proba(X[100:])[np.arange(100), y[100:]]
    assert -logs.mean() == pytest.approx(losses.min())
    out, err = capsys.readouterr()
    assert not out and "Training" in err


def test_class_weights_move_the_probabilities_to_their_ratio():
    X, y = np.tile([[0.0], [1.0]], (20, 1)), np.repeat([0, 1], 20)
    fitted = QuantumClassifier(1, 1, class_weight={0: 1, 1: 2}, batch_size=40, epochs=200).fit(X, y)
    assert fitted.n_validation_rows_ == 0
    assert fitted.predict_proba(X)[:, 1] == pytest.approx(2 / 3, abs=0.005)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"qubits": 40}, {}, "qubits"),
        ({"optimiser": "sgd"}, {}, "'adam' or 'natural'"),
        ({"learning_rate": float("nan")}, {}, "learning_rate"),
        ({"class_weight": {0: -1, 1: 1}}, {}, "positive"),
        ({}, {"y": [1] * 20}, "one class"),
        ({}, {"y": ["a", "b", None, "a"] * 5}, "row 2 has no label"),
        ({}, {"X": np.ones((20, 2))}, "the same"),
        ({}, {"X_val": np.ones((1, 2))}, "both"),
        ({}, {"X_val": np.ones((1, 2)), "y_val": [7]}, "7"),
    ],
)
def test_bad_input_is_named(settings, arguments, message):
    X, y = make_moons(20, random_state=0)
    with pytest.raises(QadError, match=message):
        QuantumClassifier(**settings).fit(**{"X": X, "y": y} | arguments)
