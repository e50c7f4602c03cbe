from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from qad_core import run, sweep
from qad_core.base.errors import QadError
from qad_core.data.datasets import load_table
from qad_core.runs.pools import pools
from qad_core.runs.presets import load_spec
from qad_core.runs.stages import split
from qad_core.scorers.settings import ScoringSpec
from qad_core.scorers.supervised import SUPERVISED_BASELINES

SMALL = {
    "data": {"n_train": 40, "n_val": 40, "n_test": 40, "n_labelled": 8},
    "seeds": 2,
    "quantum": {"qubits": 3, "scorers": ["gp", "svm"]},
    "baselines": ["knn", "logistic"],
}


@pytest.mark.parametrize("name", SUPERVISED_BASELINES)
def test_a_supervised_rival_scores_as_scikit_learn_does(name):
    rng, labels = np.random.default_rng(0), np.arange(60) >= 52
    rows, new = rng.normal(size=(60, 4)) + labels[:, None], 2 * rng.normal(size=(30, 4))
    oracle = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")),
        "rbf_svm": SVC(gamma=1 / rows[:52].var(axis=0).sum(), class_weight="balanced", tol=1e-6),
        "extra_trees": ExtraTreesClassifier(class_weight="balanced", random_state=3),
        "gradient_boosting": GradientBoostingClassifier(
            max_features="sqrt", init="zero", random_state=3
        ),
    }[name]
    weights = [compute_sample_weight("balanced", labels)] * (name == "gradient_boosting")
    oracle.fit(rows, labels, *weights)
    score = getattr(oracle, "decision_function", lambda rows: oracle.predict_proba(rows)[:, 1])
    found = SUPERVISED_BASELINES[name].fit(rows, labels, ScoringSpec(), 3)
    np.testing.assert_allclose(found.anomaly_scores(new), score(new), atol=1e-5)
    if hasattr(found, "links"):
        with pytest.raises(ValueError, match="not whole"):  # A loop would never end.
            replace(found, links=np.zeros_like(found.links))


@pytest.mark.parametrize("phase", [None, "search", "confirmation"])
def test_labelled_anomalies_are_further_rows_that_move_no_other(phase):
    table, data = load_table("demo"), load_spec(SMALL).data
    for seed in range(5):
        rows = split(table, data, seed, phase)
        plain = split(table, data.model_copy(update={"n_labelled": 0}), seed, phase)
        assert rows.labelled.labels.tolist() == [1] * 8 == [1] * len(set(rows.labelled.index))
        for part in ("train", "val", "test"):
            np.testing.assert_array_equal(getattr(rows, part).index, getattr(plain, part).index)
            assert not set(getattr(rows, part).index) & set(rows.labelled.index)
        assert not phase or set(rows.labelled.index) <= set(pools(table)["search"].anomalies)


def test_labels_change_only_the_methods_that_learn_from_them(tmp_path):
    summary = run(SMALL, out=tmp_path)
    keys = {"data.n_labelled": 0, "quantum.scorers": "gp", "baselines": "knn"}
    for name, result in run(load_spec(SMALL, keys), out=None).results.items():
        assert summary.results[name].roc_auc == pytest.approx(result.roc_auc)
    for name in ("quantum:dense:svm", "twin:rbf:svm", "twin:product:svm", "raw:logistic"):
        assert summary.results[name].roc_auc > 0.85
    assert np.load(f"{summary.folder}/scores.npz")["labelled_rows"].shape == (2, 8)


def test_labels_bring_the_svm_and_its_rivals_unless_some_are_named():
    spec = load_spec("demo", {"data.n_labelled": 5, "baselines": "knn"})
    assert "svm" in spec.scorer_names
    assert spec.baseline_names == ("knn", *SUPERVISED_BASELINES)
    assert load_spec(SMALL).baseline_names == ("knn", "logistic")


def test_a_sweep_confirms_a_trained_svm(tmp_path):
    keys = {"quantum.train": {"steps": 3}, "quantum.scorers": "svm"}
    [found] = sweep(load_spec(SMALL, keys), {"scoring.svm_c": [1, 10]}, out=tmp_path).comparisons
    assert (found.quantum.method, found.quantum.trials) == ("quantum:dense:svm", 2)


def test_a_files_sizes_leave_room_for_labels_and_a_split_by_time_labels_the_past(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "rows.csv"
    bad, days = np.arange(400) % 8 == 0, pd.date_range("2020-01-01", periods=400)
    frame = pd.DataFrame({"a": rng.normal(size=400) + 4 * bad, "bad": 1 * bad, "day": days})
    frame.assign(kind=rng.choice(list("xyz"), 400)).to_csv(path, index=False)
    keys = {"data.path": path, "data.label": "bad", "data.n_labelled": 20, "seeds": 2}
    keys |= {"quantum.scorers": "svm", "baselines": "logistic"}
    assert run(load_spec("demo", keys), out=None).results["raw:logistic"].roc_auc > 0.9
    data = load_spec("demo", keys | {"data.time": "day", "data.n_labelled": 5}).data
    rows = split(load_table(*data.source), data, 0)
    assert rows.labelled.index.max() < rows.val.index.min()


@pytest.mark.parametrize("n_labelled", [0, 300])
def test_too_few_or_too_many_labels_are_refused(n_labelled):
    with pytest.raises(QadError, match=r"data\.n_labelled"):
        run(load_spec(SMALL, {"data.n_labelled": n_labelled}), out=None)
