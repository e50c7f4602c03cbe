"""Whatever a run compares can be kept, and gives the scores that it was judged by."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pyod.models.knn import KNN
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qad_core import QadError, QuantumDetector, run, study, sweep
from qad_core.detector.choice import MethodChoice
from qad_core.detector.model import DetectorModel
from qad_core.keeping import FitRequest, fit_model
from qad_core.pipeline.spec import SCORER_NAMES
from qad_core.runs.store import find_run
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS

SCORE = """
import json, sys, pandas as pd
from qad_core import QuantumDetector
models, rows = {path: QuantumDetector.load(path) for path in sys.argv[1:]}, pd.read_csv("test.csv")
print(json.dumps({p: m.anomaly_scores(rows).tolist() for p, m in models.items()}))
"""


@pytest.fixture
def spec(orders, monkeypatch):
    monkeypatch.chdir(orders.parent)
    data = {"path": "orders.csv", "label": "fraud", "n_train": 60, "n_val": 40, "n_test": 40}
    return {"seeds": [3, 4], "data": data}


def keep(**request):
    return fit_model(FitRequest(**{"run": "latest", "out": "model.qad"} | request))


@pytest.mark.parametrize(
    "changes",
    [
        {
            "quantum.scorers": sorted({*SCORER_NAMES} - {"svm"}),
            "baselines": [*BASELINES, "pyod:KNN", "pyod:INNE"],
        },
        {
            "quantum.kernel": "projected",
            "quantum.bandwidth": 0.4,
            "quantum.scorers": ["gp", "detector"],
        },
        {
            "data.n_labelled": 6,
            "quantum.train.steps": 3,
            "quantum.qubits": 3,
            "quantum.scorers": ["svm", "detector"],
            "baselines": ["logistic", "rbf_svm"],
        },
        {"encoder.kind": "jet_autoencoder", "quantum.angles": "minmax"},
        {"encoder": {"kind": "none", "categories": "codes"}, "quantum.feature_map": "covariant"},
        {
            "quantum.feature_map": "ladder.qasm",
            "quantum.qubits": 5,
            "quantum.scorers": ["qsvm", "detector"],
        },
    ],
)
def test_a_kept_method_gives_its_seeds_test_scores_in_a_new_process(spec, ladder, changes):
    pytest.importorskip("torch")
    run(spec | {"quantum.scorers": ["knn"], "baselines": ["lof"]} | changes)
    arrays, rows = find_run().arrays(), pd.read_csv("orders.csv")
    for part in "train", "test":
        rows.iloc[arrays[f"{part}_rows"][1] - 1].to_csv(f"{part}.csv", index=False)
    names, known = arrays["methods"].tolist(), {}
    if "data.n_labelled" in changes:
        rows.iloc[arrays["labelled_rows"][1] - 1].to_csv("known.csv", index=False)
        known, names = {"anomalies": "known.csv"}, names[:4]  # with the RBF twins
    if changes.get("encoder.kind"):  # A network is trained six times for each model.
        names = names[:1]
    models = [
        keep(file="train.csv", method=name, seed=4, out=f"{i}.qad", **known).out
        for i, name in enumerate(names)
    ]
    found = json.loads(subprocess.check_output([sys.executable, "-c", SCORE, *models]))
    for name, model, expected in zip(names, models, arrays["test_scores"][1], strict=False):
        np.testing.assert_allclose(
            found[model], expected, rtol=1e-7, atol=1e-5 if known else 1e-7, err_msg=name
        )


def test_a_verdict_ends_with_the_command_that_keeps_its_winner(qad):
    last = qad("run", "--set", "seeds=3").out.splitlines()[-1]
    words, command = last.split(": qad ")
    fitted = qad(*command.split(), "--json").json()
    assert fitted["method"] == find_run().summary().winner and fitted["method"] in words
    assert fitted["rows"] == 357 and "357 held-out normal rows" in fitted["meaning"]
    assert f"--from {find_run().folder.name}" in (find_run().folder / "report.html").read_text()


@pytest.mark.parametrize(
    "name",
    [
        "quantum:dense:qsvm",
        "twin:rbf:gp",
        "quantum:zz:kpca",
        "raw:rbf_ocsvm",
        "raw:isolation_forest",
        "lof",
    ],
)
def test_any_method_keeps_its_false_alarm_rate(name):
    rng, choice, rates = np.random.default_rng(0), MethodChoice.from_keys({}, name), []
    for _ in range(6):
        model = DetectorModel.fit(rng.normal(size=(400, 4)), choice=choice)
        rates.append(model.detect(rng.normal(size=(2000, 4)), false_alarm_rate=0.05).flags.mean())
    assert 0.025 < np.mean(rates) < 0.06
    assert model.detect([[0, 0, 9, 0]]).leading[0].tolist() == ["x3", "", ""]


def test_a_sweeps_winner_comes_from_its_own_cell(spec):
    grid = {"quantum.qubits": [2, 3], "quantum.bandwidth": [0.2, 3], "scoring.noise": [0.1, 1]}
    summary = sweep(spec | {"quantum.scorers": ["gp"], "baselines": ["lof"]}, grid)
    [compared], [confirmation] = summary.comparisons, find_run().confirmations()
    arrays, rows = confirmation.arrays(), pd.read_csv("orders.csv")
    rows.iloc[arrays["train_rows"][0] - 1].to_csv("train.csv", index=False)
    assert keep().method == compared.confirmation.winner.partition("@")[0]
    for name, expected in zip(arrays["methods"], arrays["test_scores"][0], strict=True):
        keep(file="train.csv", method=name, seed=3)
        found = QuantumDetector.load("model.qad").anomaly_scores(
            rows.iloc[arrays["test_rows"][0] - 1]
        )
        np.testing.assert_allclose(found, expected, atol=1e-7, err_msg=name)


def test_a_studys_method_can_be_kept(spec):
    keys = {"quantum.maps": "zz", "quantum.qubits": 3, "baselines": ["lof"]}
    summary = study("kernels", spec, keys)
    assert keep().method == summary.winner
    keep(method="polynomial:kpca")
    rows = pd.read_csv("orders.csv")
    assert QuantumDetector.load("model.qad").detect(rows.assign(amount=1e4)[:5]).flags.all()


def test_own_rivals_give_their_librarys_scores_and_can_be_kept(spec):
    opaque = make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True))
    rivals = [
        KNN(method="mean"),
        IsolationForest(n_estimators=20),
        opaque,
        "pyod:ecod",
        "knn",
        "lof",
    ]
    summary = run({"seeds": 2, "quantum.scorers": ["gp"], "baselines": rivals})
    results = summary.results
    assert results["raw:pyod:KNN(method='mean')"].roc_auc == pytest.approx(
        results["raw:knn"].roc_auc
    )
    assert results["raw:Pipeline()"].roc_auc == pytest.approx(results["raw:lof"].roc_auc)
    assert results["sklearn:IsolationForest(n_estimators=20)"].roc_auc > 0.85
    keep(method="pyod:ECOD")
    model, rows = QuantumDetector.load("model.qad"), np.random.default_rng(0).uniform(0, 9, (8, 30))
    assert model.anomaly_scores(rows)[0] == model.anomaly_scores(rows[:1])[0]
    for action in lambda: keep(method="raw:Pipeline()"), lambda: run("latest"):
        with pytest.raises(QadError, match="was a Python object"):
            action()


@pytest.mark.parametrize(
    "name", ["pyod:os.system", "pyod:KNN(__import__('os'))", "os:system", "pyod:KNN(a=b)"]
)
def test_a_baselines_name_can_run_no_code(name):
    with pytest.raises(QadError, match=r"Unknown|plain parameters"):
        run({"baselines": [name]}, out=None)


def test_what_cannot_be_kept_gets_its_cause(spec, qad, monkeypatch):
    @dataclass(frozen=True)
    class Unstored:
        def anomaly_scores(self, gram, diagonal=1.0):
            return -gram.mean(axis=1)

    monkeypatch.setitem(SCORERS, "own", lambda *_: Unstored())
    run(spec | {"quantum.scorers": ["own"]})
    for options, message in [
        (["--from", "latest", "--method", "quantum:dense:own"], "@stored"),
        (["--from", "latest", "--method", "raw:kn"], "Did you mean 'raw:knn'"),
        (["--from", "latest", "--label", "fraud"], "give a file"),
        ([], "--from"),
        (["orders.csv", "--set", "seeds=3"], "Unknown key 'seeds'"),
        (["orders.csv", "--set", "quantum.shots=100"], "exactly"),
        (["orders.csv", "--set", "encoder.kind=pca"], "its own encoder"),
    ]:
        assert message in qad("fit", *options, "--out", "model.qad").err
    assert "overwrite the input" in qad("fit", "--from", "latest", "--out", "orders.csv").err
    pd.read_csv("orders.csv")[1:].to_csv("orders.csv", index=False)
    assert (
        "no longer gives the run's rows" in qad("fit", "--from", "latest", "--out", "model.qad").err
    )


def test_fit_and_detect_take_keys(spec, qad):
    keys = "--set", "quantum.feature_map=iqp", "--set", "quantum.qubits=3", "--label", "fraud"
    fitted = qad("fit", "orders.csv", *keys, "--out", "model.qad", "--json").json()
    assert (fitted["method"], fitted["qubits"]) == ("quantum:iqp:detector", 3)
    more = "--set", "quantum.scorers=gp", "--set", "baselines=pyod:HBOS", "--json"
    results = qad("detect", "orders.csv", *keys, *more).json()["comparison"]["results"]
    assert {*results} == {"quantum:iqp:gp", "twin:rbf:gp", "twin:product:gp", "raw:pyod:HBOS"}


def test_the_methods_that_labels_add_to_a_run_can_be_kept(spec):
    spec["data"]["n_labelled"] = 6
    run(spec | {"seeds": 1, "baselines": ["logistic"]})
    for name in "quantum:dense:svm", "twin:rbf:svm", "twin:product:svm":
        assert keep(method=name).method == name


@pytest.mark.usefixtures("qad")  # for its empty folder
def test_a_question_keeps_the_method_of_its_answer_and_not_of_its_verdict():
    spec = {"seeds": 3, "quantum.scorers": "qkmeans"}
    summary = sweep(spec, {}, questions=["least quantum.qubits=1 mark=0.6"])
    assert summary.comparisons[0].confirmation.winner != "quantum:dense:qkmeans"
    assert keep().method == "quantum:dense:qkmeans"
