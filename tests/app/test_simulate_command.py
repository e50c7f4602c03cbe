"""`qad simulate`: a saved detector under a device's calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from qad_core.base.progress import unheard
from qad_core.detector.model import DetectorModel
from qad_core.noise.settings import MitigationSpec, NoiseSpec
from qad_core.noise.simulators import NoiseModel
from qad_core.pipeline.measured_kernel import MeasuredKernel

ON_MANILA = "simulate", "model.qad", "new.csv", "--device", "fake_manila"


@pytest.fixture
def rows(qad):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=[*"abc"])
    rows.iloc[260:] *= 3
    rows[:150].to_csv("normal.csv", index=False)
    rows[150:].assign(y=rows.index[150:] >= 260).to_csv("new.csv", index=False)
    return rows[150:]


def fit(qad, *keys):
    assert qad("fit", "normal.csv", "--out", "model.qad", *keys).code == 0
    return DetectorModel.load("model.qad")


def test_few_shots_lose_what_many_keep_and_a_row_has_its_price(qad, rows):
    model = fit(qad, "--method", "quantum:dense:knn")
    many = qad(*ON_MANILA, "--label", "y", "--shots", 10**8, "--json").json()
    few = qad(*ON_MANILA, "--label", "y", "--shots", 3, "--mitigation", "none", "--json").json()
    exact = roc_auc_score(rows.index >= 260, model.anomaly_scores(rows))
    assert many["exact_roc_auc"] == pytest.approx(exact) and many["anomalies"] == 40
    [kept], [lost] = many["results"], few["results"]
    assert lost["outcome"] == "loses" and lost["interval"][0] < lost["change"] < kept["change"]
    assert kept["rank_correlation"] > 0.8 > lost["rank_correlation"]
    assert (kept["circuits_per_row"], lost["circuits_per_row"]) == (2 * (150 + 2), 150)
    assert lost["seconds_per_row"] == pytest.approx(150 * 3 * 0.00035)
    assert "loses quality on fake_manila" in few["answer"]


@pytest.mark.parametrize("kernel", ["fidelity", "projected"])
def test_without_noise_the_measured_kernel_gives_the_models_own_scores(qad, rows, kernel):
    model = fit(qad, "--set", f"quantum.kernel={kernel}")
    source, how = NoiseModel(NoiseSpec()), MitigationSpec.model_validate("none")
    measured = MeasuredKernel(model.method.kernel, source, how, 10**12, 0, unheard)
    scores = replace(model.method, kernel=measured).rank(rows).scores
    np.testing.assert_allclose(scores, model.anomaly_scores(rows), atol=0.05)


def test_without_labels_it_compares_rankings_and_survives_a_lost_diagonal(qad, rows):
    fit(qad)
    options = "--rows", 50, "--shots", 2, "--mitigation", "none,default"
    text = " ".join(qad(*ON_MANILA[:-1], "ibm_manila", *options).out.split())
    assert "Nothing is sent to ibm_manila" in text and "drew 50 of the 150 rows" in text
    assert "of the top tenth of rows stay there" in text and "too few shots match" in text


def test_refusals(qad, rows):
    fit(qad)
    for options, message in (
        (("--mitigation", "bitflips"), "Did you mean 'bit_flips'"),
        (("--shots", 1), "cannot be shared"),
        (("--device", "fake_manilla"), "Did you mean 'fake_manila'"),
        (("--label", "z"), "'z'"),
    ):
        refused = qad(*ON_MANILA, *options)
        assert refused.code == 2 and message in refused.err
    fit(qad, "--method", "raw:knn")
    assert "needs no device" in qad(*ON_MANILA).err


def test_a_long_simulation_states_its_estimate_on_stderr(qad, rows, monkeypatch):
    monkeypatch.setattr("qad_core.noise.announcing._QUIET_SECONDS", 0)
    fit(qad, "--method", "quantum:dense:knn")
    done = qad(*ON_MANILA, "--rows", 17, "--json")
    assert done.json()["rows"] == 17 and "3 qubits for 17 rows takes about" in done.err
