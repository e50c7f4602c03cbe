"""What an operator needs of `qad serve`: logs, metrics, reloads and a page of the API."""

import hashlib
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace

import psutil
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from qad_app.service import monitoring
from qad_app.service.app import new_app
from qad_core.detector.model import DetectorModel
from tests.infra.fixtures import is_gone

TOKEN = "sixteen-letters-or-more"
ROW = {"a": 0.1, "b": "x", "c": "2024-01-03T08:00:00"}
LARGE = {"rows": [ROW] * 50}


def follow(log, lines):
    for line in log:
        lines.append(json.loads(line))


@pytest.fixture(scope="module")
def service(model, program, background, tmp_path_factory):
    path, lines = shutil.copy(model, tmp_path_factory.mktemp("service") / "model.qad"), []
    command = "env", f"QAD_SERVE_TOKEN={TOKEN}", program("qad"), "serve", path, "--port", 0
    with background(command, stderr=subprocess.PIPE, text=True) as process:
        url, _ = process.stderr.readline().split()[-1], process.stderr.readline()
        threading.Thread(target=follow, args=[process.stderr, lines], daemon=True).start()

        def call(route, body=None, method=None):
            login = {"Authorization": f"Bearer {TOKEN}"}
            method = method or ("GET" if body is None else "POST")
            return requests.request(method, url + route, json=body, headers=login, timeout=120)

        yield SimpleNamespace(url=url, call=call, path=path, log=lines, process=process)


def metrics(service):
    families = text_string_to_metric_families(service.call("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


def batch_process(pid):
    return next(p for p in psutil.Process(pid).children() if "spawn_main" in " ".join(p.cmdline()))


def test_requests_are_logged_and_counted(service, until):
    before, logged = metrics(service), len(service.log)
    service.call("/score/batch?bad_rows=report", {"rows": [ROW, ROW | {"a": 99}, {}]})
    service.call("/score", ROW | {"a": "one\ntwo"})
    service.call("/no%0Asuch")
    requests.get(f"{service.url}/metrics")
    grown = {key: n - before.get(key, 0) for key, n in metrics(service).items()}
    outcomes = {"not_flagged": 1, "flagged": 1, "bad": 1}
    assert {name: grown["qad_rows_total", name] for name in outcomes} == outcomes
    for labels in ("/score/batch", "200"), ("/score", "422"), ("other", "404"), ("other", "401"):
        assert grown["qad_requests_total", *labels] == 1
    assert grown["qad_request_seconds_count", "/score"] == 1

    until(lambda: any(line["status"] == 401 for line in service.log[logged:]))
    lines = {(line["path"], line["status"]): line for line in service.log[logged:]}
    assert lines["/score/batch", 200]["rows"] == outcomes
    assert "column 'a'" in lines["/score", 422]["error"]
    assert lines["/no\nsuch", 404]["level"] == "warning"
    assert TOKEN not in str(service.log)


def test_a_reload_drops_no_request_and_each_answer_names_its_model(service, frame, until):
    def digest():
        return hashlib.sha256(service.path.read_bytes()).hexdigest()

    expected = {digest(): DetectorModel.load(service.path).detect([ROW]).scores[0]}
    described = service.call("/model").json()
    saved_at = datetime.fromisoformat(described["saved_at"]).timestamp()
    assert described["sha256"] == digest()
    assert saved_at == pytest.approx(service.path.stat().st_mtime, rel=0, abs=1e-3)
    seen, stop = set(), threading.Event()

    def keep_asking(route, body):
        while not stop.is_set():
            reply = service.call(route, body)
            answer, model = reply.json(), reply.headers["Qad-Model"]
            assert answer.get("rows", [answer])[-1]["score"] == expected[model]
            seen.add((route, model))

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, *r) for r in (("/score", ROW), ("/score/batch", LARGE))]
        try:
            until(lambda: len(seen) == 2)
            service.path.write_bytes(service.path.read_bytes()[:-99])
            refused = service.call("/reload", method="POST")
            assert refused.status_code == 422 and "stays in use" in refused.json()["detail"]
            (refitted := DetectorModel.fit(frame[30:])).save(service.path)
            expected[digest()] = refitted.detect([ROW]).scores[0]
            assert service.call("/reload", method="POST").json()["sha256"] == digest()
            until(lambda: len(seen) == 4 or any(client.done() for client in clients))
        finally:
            stop.set()
    assert [client.result() for client in clients] == [None, None]
    assert len(set(expected.values())) == 2
    assert any(key[0] == "qad_model_info" and digest() in key for key in metrics(service))


def test_a_stuck_batch_holds_up_no_row_and_a_killed_one_no_later_batch(service, until):
    expected = service.call("/score/batch", LARGE).json()
    (worker := batch_process(service.process.pid)).suspend()
    with ThreadPoolExecutor() as pool:
        stuck = pool.submit(service.call, "/score/batch", LARGE)
        try:
            until(lambda: metrics(service)["qad_queued_requests", "large"] == 1)
            assert service.call("/score", ROW).json() == expected["rows"][0]
            assert service.call("/score/batch", {"rows": [ROW] * 16}).ok
        finally:
            worker.kill()
    assert stuck.result().status_code == 500 and "log" in stuck.result().json()["detail"]
    until(lambda: any("batch process ended" in line.get("error", "") for line in service.log))
    assert service.call("/score/batch", LARGE).json() == expected


def test_the_page_describes_and_tries_each_route_with_nothing_from_elsewhere(
    service, program, page_faults
):
    browsers = pytest.importorskip("playwright.sync_api")
    with browsers.sync_playwright() as playwright:
        page, faults = (
            playwright.chromium.launch(executable_path=program("chromium")).new_page(),
            [],
        )
        page.set_viewport_size({"width": 390, "height": 800})
        page.emulate_media(color_scheme="dark")
        page.on("request", lambda sent: sent.url.startswith(service.url) or faults.append(sent.url))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{service.url}/docs")
        routes = page.locator("form").evaluate_all("all => all.map(form => form.dataset.path)")
        assert set(routes) == set(service.call("/openapi.json").json()["paths"])
        page.get_by_label("Token").fill(TOKEN)
        (form := page.locator("[data-path='/score']")).get_by_label("?id").fill("b")
        browsers.expect(form.get_by_label("Body")).not_to_have_value("", timeout=60_000)
        form.get_by_role("button").click()
        browsers.expect(form.get_by_role("status")).to_contain_text(
            '"id":"","score"', timeout=60_000
        )
        assert not page_faults(page) and not faults


def test_a_killed_service_leaves_no_process(model, program, background, until):
    with background([program("qad"), "serve", model, "--port", 0]) as process:
        until(lambda: len(psutil.Process(process.pid).children()) == 2)  # with Python's tracker
        family = psutil.Process(process.pid).children()
        process.kill()
        until(lambda: all(is_gone(each.pid) for each in family))


def test_a_log_that_nobody_reads_holds_up_no_request(monkeypatch):
    unread, written = os.pipe()
    monkeypatch.setattr("sys.stderr", SimpleNamespace(fileno=lambda: written))
    monkeypatch.setattr(monitoring, "_WAITING_LINES", 5)
    with TestClient(monitoring.monitored(new_app("test"), access_log=False)) as client:
        assert client.get("/metrics").is_success
        for _ in range(200):
            assert client.get("/" + "a" * 500).status_code == 404
        assert "qad_log_lines_dropped_total 0.0" not in client.get("/metrics").text
    assert json.loads(os.read(unread, 4096).splitlines()[0])["status"] == 404
