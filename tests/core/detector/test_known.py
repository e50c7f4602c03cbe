import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from qad_core import QuantumDetector, run
from qad_core.base.errors import QadError


def rows(n, seed, **shifts):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 8)), columns=list("abcdefgh"))
    frame["kind"] = rng.choice(["x", "y"], n)
    return frame.assign(**{name: frame[name] + shift for name, shift in shifts.items()})


@pytest.fixture(scope="module")
def detectors():
    normal = rows(400, 0)
    return QuantumDetector().fit(normal), QuantumDetector().fit(
        normal, anomalies=rows(10, 1, c=2.5)
    )


def test_the_labelled_kind_ranks_higher_and_is_blamed_on_its_column(detectors):
    new, truth = pd.concat([rows(300, 2), rows(100, 3, c=2.5)]), np.arange(400) >= 300
    plain, knowing = (roc_auc_score(truth, each.anomaly_scores(new)) for each in detectors)
    assert knowing > max(plain + 0.1, 0.93)  # The best possible is 0.96.
    assert np.mean(detectors[1].detect(new[truth]).leading[:, 0] == "c") > 0.8


@pytest.mark.parametrize("shift", [{"c": -8}, {"f": 8}, {"a": 1e9}], ids=str)
def test_kinds_that_nobody_labelled_are_still_flagged(detectors, shift):
    assert detectors[1].detect(rows(100, 4, **shift)).flags.mean() > 0.95


def test_false_alarms_keep_their_rate_and_a_saved_model_its_scores(detectors, tmp_path):
    new = rows(3000, 5)
    assert 0.025 < np.mean(detectors[1].p_values(new) <= 0.05) < 0.075
    detectors[1].save(tmp_path / "model.qad")
    alone = QuantumDetector.load(tmp_path / "model.qad").anomaly_scores(new[7:8])
    assert alone == pytest.approx(detectors[1].anomaly_scores(new)[7], abs=1e-9)


@pytest.mark.parametrize("normal", [np.ones((20, 2)), np.arange(40.0).reshape(20, 2)])
def test_one_anomaly_will_do_even_beside_constant_rows(normal):
    detector = QuantumDetector().fit(normal, anomalies=[[5.0, -30.0]])
    usual, odd = detector.anomaly_scores([normal[3], [5.0, -29.0]])
    assert odd > usual


def test_commands_take_a_file_of_anomalies_or_its_labelled_rows(qad, tmp_path):
    normal, known = rows(150, 0).assign(bad=0), rows(8, 1, c=3).assign(bad=1)
    both = pd.concat([normal, known])
    new = pd.concat([rows(60, 2).assign(bad=0), rows(20, 3, c=3).assign(bad=1), known])
    for name, frame in {"both": both, "known": known, "new": new}.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    for name in "both", "known":
        fit = "fit", "both.csv", "--label", "bad", "--anomalies", f"{name}.csv"
        assert "learns from: 8." in qad(*fit, "--out", f"{name}.qad").out
    assert (tmp_path / "both.qad").read_bytes() == (tmp_path / "known.qad").read_bytes()
    detect = "detect", "new.csv", "--label", "bad", "--anomalies", "known.csv", "--json"
    rivals = "--set", "baselines=[knn,logistic]"
    for train in ("--train", "both.csv"), ():
        found = qad(*detect, *train, *rivals).json()["comparison"]
        assert (found["anomalies"], found["compared_anomalies"]) == (28, 20)
        assert found["results"]["raw:logistic"] > 0.8
    refused = qad(*fit, "--method", "knn", "--out", "knn.qad")
    assert refused.code == 2 and "--anomalies" in refused.err
    assert qad(*fit, "--out", "known.csv").code == 2


def test_a_kept_winner_learns_from_its_runs_anomalies(qad, tmp_path):
    keys = {"data.n_labelled": 5, "seeds": 1, "quantum.scorers": "svm", "baselines": "extra_trees"}
    folder = run(keys, out=tmp_path).folder
    kept = qad("fit", "--from", folder, "--method", "raw:extra_trees", "--out", "model.qad")
    assert "learns from: 212." in kept.out
    assert QuantumDetector.load(tmp_path / "model.qad").model_.name == "raw:extra_trees"


def test_anomalies_that_cannot_be_used_are_refused():
    with pytest.raises(QadError, match="No anomaly"):
        QuantumDetector().fit(rows(30, 0), anomalies=rows(0, 0))
    with pytest.raises(QadError, match="'c'"):
        QuantumDetector().fit(rows(30, 0), anomalies=rows(3, 0).drop(columns="c"))
    with pytest.raises(QadError, match="--window"):
        QuantumDetector(window=3).fit(rows(90, 0), anomalies=rows(3, 0))
