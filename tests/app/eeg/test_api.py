import json
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pennylane as qml
import pytest
from fastapi.testclient import TestClient

from qad_app.eeg import api
from qad_app.eeg.analysis import BAND_KEYS
from qad_core import study
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.pennylane_io import to_pennylane
from qad_core.studies.eeg.bundle import EegBundle

READING = dict(zip(BAND_KEYS, [4e5, 2e5, 4e4, 6e4, 2e4, 3e4, 2e4, 3e4], strict=True))


@pytest.fixture
def app(eeg_model):
    return api.create_app(eeg_model)


def test_a_reading_gets_the_circuits_own_values_and_they_are_exported(app, eeg_model):
    caller = TestClient(app)
    answer = caller.post("/analyze", json=READING).json()
    metrics = answer["metrics"]
    assert metrics["focus_ratio"] == 4 and answer["analysis"]["state"].startswith("Distracted")
    assert metrics["entropy"] == pytest.approx(1 / 2 + 2 / 4 + 3 / 8 + 2 * 4 / 16)
    assert metrics["band_power"] == pytest.approx(
        {"theta": 400 / 7, "alpha": 200 / 7, "beta": 100 / 7}
    )

    archive = ZipFile(BytesIO(caller.get("/research/export").content))
    stored = json.loads(archive.read("circuit.json"))
    angles = EegBundle.load(eeg_model).model.angles([READING | {"focus_ratio": 4}])[0]
    gates = to_pennylane(Circuit.from_json(json.dumps(stored["record"])), angles, stored["weights"])
    tape = qml.tape.QuantumScript(gates, [qml.expval(qml.Z(wire)) for wire in range(9)])
    z = qml.device("default.qubit").execute(tape)
    assert metrics["research"]["pauli_z"] == pytest.approx(z)
    p = 1 / (1 + np.exp(-np.dot(stored["head"], [*z, 1])))
    assert metrics["lapse_probability"] == pytest.approx(p)
    assert pd.read_csv(archive.open("records.csv")).lapse_prob.tolist() == pytest.approx([p])
    assert b"no medical tool" in archive.read("report.txt")
    tiny = caller.post("/analyze", json=READING | {"gamma2": 0}).json()
    assert tiny["metrics"]["outside_training_range"] == ["gamma2"]


def test_each_client_calibrates_alone_and_exports_every_reading(app):
    first, second = TestClient(app), TestClient(app)
    readings, answers = first.get("/recordings/0").json()[:110], []
    for reading in readings:
        answers.append(
            first.post("/analyze", json=reading | {"sensitivity": 0.01, "subject": "Ann"}).json()
        )
        if len(answers) <= 16:
            other = second.post("/analyze", json=READING).json()["metrics"]
    metrics = pd.DataFrame(answer["metrics"] for answer in answers)
    p = metrics.lapse_probability
    assert metrics.is_calibrating.tolist() == [True] * 15 + [False] * 95
    assert metrics.baseline_value[15:].tolist() == pytest.approx([p[:15].mean()] * 95)
    assert other["baseline_value"] == pytest.approx(other["lapse_probability"])
    confused = p > np.where(metrics.is_calibrating, 0.5, p[:15].mean() + 0.01)
    assert 0 < confused.mean() < 1
    assert [answer["analysis"]["state"].endswith("Confused") for answer in answers] == list(
        confused
    )
    assert metrics.interventions.iloc[-1] == (confused | (metrics.focus_ratio > 2)).sum()

    assert [log["lapse_prob"] for log in first.get("/research/logs").json()] == list(p[-30:])
    assert len(second.get("/research/logs").json()) == 16
    assert TestClient(app).get("/research/logs").json() == []
    exported = ZipFile(BytesIO(first.get("/research/export").content)).read("records.csv")
    records = pd.read_csv(BytesIO(exported))
    assert records.reading.tolist() == list(range(1, 111)) and set(records.subject) == {"Ann"}
    assert records.threshold.tolist() == pytest.approx(metrics.threshold.tolist())
    assert records[list(BAND_KEYS)].to_dict("records") == readings


def test_the_client_longest_unheard_is_forgotten_and_told_so(app, monkeypatch):
    monkeypatch.setattr(api, "MAX_CLIENTS", 2)

    def send(client=None):
        headers = {"X-Client": client} if client else {}
        return TestClient(app).post("/analyze", json=READING, headers=headers)

    first, second = send().json()["client"], send().json()["client"]
    send(first), send()
    assert send(first).json()["metrics"]["readings"] == 3
    assert send(second).status_code == send("made-up").status_code == 404
    monkeypatch.setattr(api, "MAX_RECORDS", 3)
    assert send().status_code == 200 and send(first).status_code == 404


def test_a_split_by_rows_still_gives_recordings_to_calibrate_on(test_data, tmp_path):
    data = {"path": test_data / "eeg_confusion" / "processed_eeg.csv.gz"}
    keys = {"data": data, "variants": [], "subset": 200, "epochs": 1}
    folder = study("eeg", "reference", keys, out=tmp_path).folder
    held_out = EegBundle.load(f"{folder}/model.qad").held_out
    whole = pd.read_csv(data["path"]).groupby(["SubjectID", "VideoID"]).size()
    left_out = [whole[float(r.subject), float(r.video)] - len(r.bands) for r in held_out]
    assert min(len(r.bands) for r in held_out) > 100 and 0 < sum(left_out) <= 200


def test_bad_readings_get_422_and_count_for_nothing(app):
    caller = TestClient(app)
    caller.post("/analyze", json=READING)
    values = (-1, float("nan"), float("inf"), 1e308, None, "3", True, [1])
    bodies = [READING | {"theta": value} for value in values] + [
        {key: READING[key] for key in BAND_KEYS[1:]},
        READING | {"beta1": 0, "beta2": 0},
        READING | {"beta1": 0, "beta2": 1e-320},
        READING | {"sensitivity": -0.1},
        READING | {"sensitivty": 0.1},
        [],
    ]
    for text in [*map(json.dumps, bodies), "{"]:
        refused = caller.post(
            "/analyze", content=text, headers={"Content-Type": "application/json"}
        )
        assert refused.status_code == 422 and isinstance(refused.json()["detail"], str), text
    assert len(caller.get("/research/logs").json()) == 1
    assert (
        caller.get("/recordings/-1").status_code == caller.get("/static/api.py").status_code == 404
    )


def test_a_missing_or_cut_model_refuses_to_serve(qad, eeg_model, tmp_path):
    (tmp_path / "cut.qad").write_bytes(eeg_model.read_bytes()[:-999])
    for name, message in (("missing.qad", "Cannot read"), ("cut.qad", "damaged")):
        result = qad("serve", name, "--port", 0)
        assert result.code == 2 and message in result.err
