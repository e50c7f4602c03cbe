import json
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import requests
import uvicorn
from starlette.testclient import TestClient

from qad_app.service import routes, server
from qad_core import QuantumClassifier
from qad_core.base import slow_clients, web
from qad_core.detector.model import DetectorModel

TOKEN = "sixteen-letters-or-more"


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
    assert batch[-1]["expected"][batch[-1]["leading"].index("a")].startswith("expected about")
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
        ('{"a": [1], "b": "x", "c": null}', "column 'a', holds a list"),
        ("{", "JSON"),
        ("[" * 10_000, "JSON"),
        ("[]", "must be an object"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_row_gets_a_sentence(url, body, message):
    reply = requests.post(f"{url}/score", body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 422 and message in reply.json()["detail"]


@pytest.mark.parametrize("copies", [1, 40])
def test_on_request_a_bad_row_gets_an_error_and_changes_no_other(url, copies):
    good = [{"id": i, "a": i / 10, "b": "x", "c": None} for i in range(2 * copies)]
    bad = [good[0] | {"id": "\ud800", "a": "much"}, {"id": "short"}, good[0] | {"a": {}}, 7]
    rows = [*good[:-1], *bad, good[-1]]

    def post(rows, **query):
        query |= {"false_discovery_rate": 0.9}
        return requests.post(f"{url}/score/batch", json={"rows": rows}, params=query)

    assert post(rows).status_code == 422
    answers = post(rows, bad_rows="report").json()["rows"]
    assert [*answers[:-5], answers[-1]] == post(good).json()["rows"]
    assert [answer.get("id") for answer in answers[-5:]] == ["?", "short", 0, None, len(good) - 1]
    causes = "is 'much'", "missing: 'a'", "holds a list or an object", "must be an object"
    for number, (answer, cause) in enumerate(zip(answers[-5:-1], causes, strict=True), len(good)):
        assert f"row {number}" in answer["error"] and cause in answer["error"]
    assert [list(row) for row in post([7], bad_rows="report").json()["rows"]] == [["error"]]


def test_a_row_is_named_by_its_id_the_model_s_identifier_or_a_chosen_key(frame, tmp_path):
    named = frame.assign(order_id=range(1000, 1150))
    DetectorModel.fit(named).save(tmp_path / "m")
    client, row = TestClient(server.create_app(tmp_path / "m")), frame.iloc[0].to_dict()
    assert "id" not in client.post("/score", json=row).json()
    row |= {"Order ID": 2**70, "ticket": "<b>"}
    assert client.post("/score", json=row).json()["id"] == 2**70
    assert client.post("/score", json=row | {"ID": "007"}).json()["id"] == "007"
    assert client.post("/score?id=ticket", json=row).json()["id"] == "<b>"
    assert "has no 'tiket'" in client.post("/score?id=tiket", json=row).json()["detail"]


def test_nested_rows_are_read_as_in_json_lines(frame, tmp_path):
    model = DetectorModel.fit(frame.rename(columns={"a": "user.geo.lat"}))
    model.save(tmp_path / "m")
    client, rest = TestClient(server.create_app(tmp_path / "m")), {"b": "x", "c": None}
    users = {"geo": {"lat": 9}}, {"geo.lat": 9}, {"geo": None}, None
    rows = [rest | {"user": user, "unused": [{}]} for user in users]
    flat = [rest | {"user.geo.lat": lat} for lat in (9, 9, None, None)]
    answers = client.post("/score/batch", json={"rows": rows}).json()["rows"]
    assert [answer["score"] for answer in answers] == model.detect(flat).scores.tolist()
    misspelt = client.post("/score", json=rest | {"user": {"gao": {"lat": 9}}})
    assert "missing: 'user.geo.lat'" in misspelt.json()["detail"]


@pytest.mark.parametrize("body", [[], {"rows": []}, {"rows": {}}, {"rows": [{}], "row": 1}])
def test_a_batch_of_another_shape_is_refused(url, body):
    reply = requests.post(f"{url}/score/batch?bad_rows=report", json=body)
    assert reply.status_code == 422 and "rows" in reply.json()["detail"]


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


def test_a_classifier_is_served(frame, model, tmp_path):
    classifier = QuantumClassifier().fit(frame, np.where(frame["a"] > 0, "up", "down"))
    classifier.save(tmp_path / "m")
    with TestClient(server.create_app(tmp_path / "m")) as client:
        rows = client.post("/score/batch", json={"rows": frame.to_dict("records")}).json()["rows"]
        shutil.copy(model, tmp_path / "m")
        assert "no longer a classifier" in client.post("/reload").json()["detail"]
    assert [row["label"] for row in rows] == classifier.predict(frame).tolist()
    found = [row["probabilities"]["up"] for row in rows]
    np.testing.assert_allclose(found, classifier.predict_proba(frame)[:, 1])


@pytest.fixture
def serve_here(model, monkeypatch):
    """Serve on a thread, so that a test can reach into the service."""

    @contextmanager
    def serve():
        stop = threading.Event()

        async def until_stopped(*_):
            return stop.is_set()

        monkeypatch.setattr(uvicorn.Server, "on_tick", until_stopped)
        with web.listen(0) as listener:
            address = listener.getsockname()
            application = server.guarded(server.create_app(model), 10**7, None, web.LOOPBACK)
            (thread := threading.Thread(target=web.serve, args=[application, listener])).start()
            try:
                yield lambda: socket.create_connection(address, 180)
            finally:
                stop.set()
                thread.join()

    return serve


def batch_request(n_rows):
    body = json.dumps({"rows": [{"a": 1, "b": "x", "c": None}] * n_rows})
    head = "POST /score/batch HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def test_the_batch_of_a_client_that_has_gone_is_not_scored(serve_here, monkeypatch, until):
    monkeypatch.setattr(routes, "SMALL_ROWS", 5000)  # so that all are scored in this process
    scored, go_on, detect = [], threading.Event(), DetectorModel.detect

    def slowly(self, rows, **rates):
        scored.append(len(rows))
        go_on.wait(180)
        return detect(self, rows, **rates)

    with serve_here() as connect, connect() as first, connect() as last:
        monkeypatch.setattr(DetectorModel, "detect", slowly)
        first.sendall(batch_request(2))
        until(lambda: scored)
        for n_rows in 3, 5000:  # uvicorn stops reading its socket after a large body.
            with connect() as impatient:
                impatient.sendall(batch_request(n_rows))
                impatient.shutdown(socket.SHUT_WR)
                assert impatient.recv(1) == b""
        last.sendall(batch_request(1))
        go_on.set()
        assert first.recv(12) == last.recv(12) == b"HTTP/1.1 200"
    assert scored == [2, 1]


def test_a_half_sent_request_is_dropped_and_a_slow_answer_is_not(serve_here, monkeypatch, capfd):
    monkeypatch.setattr(slow_clients, "SILENT_SECONDS", 0.5)
    dropped, detect, request = threading.Event(), DetectorModel.detect, batch_request(1)
    with serve_here() as connect, connect() as patient:
        monkeypatch.setattr(
            DetectorModel, "detect", lambda *a, **k: dropped.wait(180) and detect(*a, **k)
        )
        patient.sendall(request)
        for part in b"", request[:20], request[:-5]:
            with connect() as stalled:
                stalled.sendall(part)
                assert stalled.recv(1) == b""
        monkeypatch.setattr(slow_clients, "SILENT_SECONDS", 60)
        monkeypatch.setattr(slow_clients, "REQUEST_SECONDS", 0.3)
        with connect() as dripping, pytest.raises(ConnectionError):
            for byte in request:
                dripping.sendall(bytes([byte]))
                dropped.wait(0.05)
        dropped.set()
        assert patient.recv(12) == b"HTTP/1.1 200"
    assert "Traceback" not in capfd.readouterr().err
