import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import OneClassSVM

from qad_core import gram, study
from qad_core.base.errors import QadError
from qad_core.data.datasets import load_table
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.runs.stages import split
from qad_core.runs.store import SavedRun
from qad_core.studies import find_study
from qad_core.studies.kernels.metrics import best_threshold, measure


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    summary = study("kernels", "reference", {"data.name": "demo"}, out=tmp_path_factory.mktemp("r"))
    return summary, SavedRun(Path(summary.folder)).tables()


def test_the_reference_has_15_models_and_names_no_winner_from_one_split(reference):
    summary, tables = reference
    assert len(tables["models"]) == 15 and len(tables["kernels"]) == 6
    assert summary.results["verdict"]["outcome"] == "inconclusive"
    assert "Eigenspectrum" in Path(summary.folder, "report.html").read_text("utf-8")
    five = tables["kernels"].query("kernel != 'polynomial'")
    found = summary.results["dimension_correlation"]
    assert (found["r"], found["p"]) == pytest.approx(
        pearsonr(five.effective_dimension, five.roc_auc)
    )


def test_the_reference_equals_a_scikit_learn_pipeline(reference):
    data = find_study("kernels").load("reference", {"data.name": "demo"}).data
    rows = split(load_table("demo", None), data, 0)
    scale = make_pipeline(StandardScaler(), PCA(5), MinMaxScaler((0, 2 * np.pi), clip=True))
    train, test = scale.fit_transform(rows.train.values), scale.transform(rows.test.values)

    def roc_auc(train, test, **options):
        svm = OneClassSVM(nu=0.05, tol=1e-8, **options).fit(train)
        return roc_auc_score(rows.test.labels, -svm.decision_function(test))

    zz = (gram(a, train, feature_map="zz", entanglement="linear") for a in (train, test))
    expected = {
        "rbf:qsvm": roc_auc(train, test),
        "polynomial:qsvm": roc_auc(train, test, kernel="poly", coef0=1),
        "quantum:zz:qsvm": roc_auc(*zz, kernel="precomputed"),
    }
    found = reference[1]["models"].set_index("model").roc_auc
    assert found[list(expected)].to_dict() == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_the_metrics_match_scikit_learn_and_the_threshold_ignores_test_rows(seed):
    rng, labels = np.random.default_rng(seed), (np.arange(200) < 40).astype(int)
    val, test = (rng.normal(size=(2, 200)) + 1.5 * labels).round(1)
    parts = (ScoredRows(np.arange(200), labels, {"m": scores}) for scores in (val, test))
    found, threshold = measure(Trial(np.arange(2), *parts), "m"), best_threshold(labels, val)

    def best_f1(scores):
        precision, recall, _ = precision_recall_curve(labels, scores)
        return (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()

    assert f1_score(labels, val >= threshold) == pytest.approx(best_f1(val))
    assert found["f1"] == pytest.approx(f1_score(labels, test >= threshold))
    assert found["f1_in_hindsight"] == pytest.approx(best_f1(test))
    false_alarms, recall, _ = roc_curve(labels, test, drop_intermediate=False)
    assert found["fpr95"] == pytest.approx(false_alarms[recall >= 0.95].min())


def test_a_small_file_gets_sizes_and_qubits_that_fit(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(150) < 20
    frame = pd.DataFrame(rng.normal(size=(150, 3)) + 4 * labels[:, None], columns=list("abc"))
    frame.assign(bad=labels.astype(int)).to_csv(tmp_path / "own.csv", index=False)
    own = {"data.path": tmp_path / "own.csv", "data.label": "bad", "baselines": "lof", "seeds": 2}
    summary = study("kernels", "default", own, out=tmp_path)
    spec = json.loads(Path(summary.folder, "manifest.json").read_text())["spec"]
    assert spec["quantum"]["qubits"] == 3 and spec["data"]["n_train"] < 130
    assert summary.scope.startswith("own.csv on 3 qubits")
    roc_aucs = {row["model"]: row["roc_auc"] for row in summary.tables["models"]}
    assert min(roc_aucs["raw:knn"], roc_aucs["polynomial:kpca"]) > 0.9


@pytest.mark.parametrize("name", ["kernels", "noise"])
def test_the_frauds_are_the_default_and_nothing_stands_in_for_them(name, tmp_path):
    assert find_study(name).load("default").data.name == "fraud"
    with pytest.raises(QadError, match=r"missing\.csv"):
        study(name, "reference", {"data.path": tmp_path / "missing.csv"}, out=tmp_path)


def test_an_own_file_without_its_label_is_told_what_to_add(tmp_path):
    (tmp_path / "own.csv").write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(QadError, match="--label COLUMN"):
        study("noise", "default", {"data.path": tmp_path / "own.csv"}, out=tmp_path)
