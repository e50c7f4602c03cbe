import subprocess

import numpy as np
import pandas as pd
import pytest
import requests
from starlette.testclient import TestClient

from qad_app.service import server
from qad_core import QuantumClassifier
from qad_core.base import web
from qad_core.detector.model import DetectorModel

TOKEN = "sixteen-letters-or-more"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=150, freq="7h").astype(str)
    return pd.DataFrame({"a": rng.normal(size=150), "b": rng.choice(["x", "y"], 150), "c": days})


@pytest.fixture(scope="module")
def model(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model"
    DetectorModel.fit(frame[:120]).save(path)
    return path


@pytest.fixture(scope="module")
def url(model, program, background):
    command = program("qad"), "serve", model, "--port", 0, "--max-request-mb", 0.02
    with background(command, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        assert "http://127.0.0.1:" in line, line + process.stderr.read()
        yield line.split()[-1]


def test_a_score_over_http_is_the_models_own(url, model, frame):
    rows = [*frame[120:].to_dict("records"), {"A": 99, "B": "x", "C": None, "other": 1}]
    expected = DetectorModel.load(model).detect(rows)
    batch = requests.post(f"{url}/score/batch", json={"rows": rows}).json()["rows"]
    assert [row["score"] for row in batch] == expected.scores.tolist()
    assert [row["p_value"] for row in batch] == expected.p_values.tolist()
    assert [requests.post(f"{url}/score", json=row).json() for row in rows] == batch
    assert batch[-1]["flag"] and "a" in batch[-1]["leading"]
    strict = requests.post(f"{url}/score?false_alarm_rate=0.0001", json=rows[-1])
    assert not strict.json()["flag"]


def test_it_describes_itself(url):
    assert requests.get(f"{url}/health").json() == {"status": "ok"}
    columns = requests.get(f"{url}/model").json()["columns"]
    assert columns == {"a": "number", "b": "category", "c": "date"}
    assert {"/score", "/score/batch"} < set(requests.get(f"{url}/openapi.json").json()["paths"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"a": 1, "b": "x"}', "missing: 'c'"),
        ('{"a": Infinity, "b": "x", "c": null}', "column 'a', is 'inf'"),
        ('{"a": "\\ud800", "b": "x", "c": null}', "a"),
        ('{"a": 1, "b": "x", "c": "01/02/2024"}', "day cannot be told from its month"),
        ('{"a": [1], "b": "x", "c": null}', "body.a"),
        ("{", "JSON"),
        ("[]", "dictionary"),
    ],
)
def test_a_bad_row_gets_a_sentence(url, body, message):
    reply = requests.post(f"{url}/score", body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 422 and message in reply.json()["detail"]


def test_size_host_and_origin_are_checked(url):
    assert requests.post(f"{url}/score", json={"a": "1" * 30_000}).status_code == 413
    assert requests.post(f"{url}/score", iter([b" " * 30_000])).status_code == 413
    for headers, status in (
        ({"Host": "other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": url}, 200),
    ):
        assert requests.get(f"{url}/model", headers=headers).status_code == status


@pytest.mark.parametrize(("host", "given"), [("0.0.0.0", None), ("127.0.0.1", TOKEN)])
def test_a_token_is_needed_off_loopback_or_when_set(host, given, model, qad_home, monkeypatch):
    class Listener:
        __enter__, __exit__ = lambda self: self, lambda *_: None

        def getsockname(self):
            return host, 8000

    served = []
    monkeypatch.setenv("QAD_SERVE_TOKEN", given or "")
    monkeypatch.setattr(web, "listen", lambda *_: Listener())
    monkeypatch.setattr(web, "serve", lambda application, _: served.append(application))
    server.serve_model(model, host, 8000, 1000)
    client, token = TestClient(served[0]), given or (qad_home / "serve-token").read_text()
    assert [client.get(path).status_code for path in ("/health", "/model")] == [200, 401]
    assert client.get("/model", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def test_a_classifier_is_served(frame, tmp_path):
    classifier = QuantumClassifier().fit(frame, np.where(frame["a"] > 0, "up", "down"))
    classifier.save(tmp_path / "m")
    client = TestClient(server.create_app(tmp_path / "m"))
    rows = client.post("/score/batch", json={"rows": frame.to_dict("records")}).json()["rows"]
    assert [row["label"] for row in rows] == classifier.predict(frame).tolist()
    found = [row["probabilities"]["up"] for row in rows]
    np.testing.assert_allclose(found, classifier.predict_proba(frame)[:, 1])
