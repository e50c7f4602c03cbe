import json
import os
import subprocess
from contextlib import suppress

import psutil
import pytest
import requests

from qad_mcp.jobs import Jobs
from qad_mcp.workspace import Workspace

HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


class Wire:
    """A client by hand, for which any line that is not JSON-RPC is an error."""

    def __init__(self, process):
        self.process = process
        self.ask("initialize", HELLO)
        self.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}))

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def read(self):
        reply = json.loads(self.process.stdout.readline())
        assert reply["jsonrpc"] == "2.0"
        return reply

    def ask(self, method, params):
        self.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
        return self.read()["result"]

    def call(self, name, **arguments):
        return self.ask("tools/call", {"name": name, "arguments": arguments})


@pytest.fixture
def wire(tmp_path, program, background, noisy_env):
    (tmp_path / "numpy.py").write_text("raise SystemExit('A file in the workspace was imported')")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with (
        (tmp_path / "log").open("w") as log,
        background(
            [program("qad"), "mcp"], cwd=tmp_path, env=env | noisy_env, stderr=log, **pipes
        ) as process,
    ):
        yield Wire(process)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_stdout_is_json_rpc_whatever_is_printed_and_the_end_of_input_ends_all(
    wire, tmp_path, small
):
    done = wire.call("run_pipeline", spec=small, wait_seconds=300)["structuredContent"]
    assert done["state"] == "completed"
    endless = wire.call("run_pipeline", spec={"seeds": 10_000}, wait_seconds=0)["structuredContent"]
    workers = psutil.Process(wire.process.pid).children()
    wire.process.stdin.close()
    assert wire.process.stdout.read() == ""
    assert wire.process.wait() == 0
    assert workers
    assert all(map(is_gone, workers))
    log = (tmp_path / "log").read_text()
    assert all(f"noise {source}" in log for source in ("from Python", "from C", "at exit"))
    assert "Traceback" not in log
    assert "server stopped" in Jobs(Workspace(tmp_path)).status(endless["run_id"]).detail


def test_a_killed_worker_fails_its_run_and_a_killed_server_leaves_no_worker(wire, tmp_path, until):
    def start():
        answer = wire.call("run_pipeline", spec={"seeds": 10_000}, wait_seconds=0)
        run_id = answer["structuredContent"]["run_id"]
        until(lambda: wire.call("get_run", run_id=run_id)["structuredContent"]["progress"])
        [worker] = psutil.Process(wire.process.pid).children()
        return run_id, worker

    run_id, worker = start()
    worker.kill()
    status = wire.call("get_run", run_id=run_id, wait_seconds=300)["structuredContent"]
    assert (status["state"], "status -9" in status["detail"]) == ("failed", True)

    run_id, worker = start()
    other_server = Jobs(Workspace(tmp_path))
    assert other_server.status(run_id).state == "running"
    wire.process.kill()
    wire.process.wait()
    until(lambda: is_gone(worker))
    assert other_server.status(run_id).state == "failed"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer a-token-for-the-testé"}, 401),
        ({"Authorization": "Basic a-token-for-the-tests"}, 401),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "example.org"}, 421),
    ],
)
def test_http_needs_the_token_and_its_own_origin(http, headers, status):
    base = {"Authorization": "Bearer a-token-for-the-tests", "Accept": "application/json"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    with requests.Session() as session:
        session.trust_env = False
        assert session.post(http.url, json=message, headers=base | headers).status_code == status


def test_configurations_to_paste(qad, qad_home, tmp_path):
    server = qad("mcp", "--config").json()["mcpServers"]["qad"]
    assert server["args"] == ["mcp", "--workspace", str(tmp_path)]
    assert server["env"] == {"QAD_HOME": str(qad_home)}
    first, second = (qad("mcp", "--http", "--config").json()["mcpServers"]["qad"] for _ in range(2))
    token = qad_home / "mcp-token"
    assert first == second
    assert first["headers"] == {"Authorization": f"Bearer {token.read_text()}"}
    assert token.stat().st_mode & 0o777 == 0o600


def test_unsafe_or_wrong_starts_are_refused(qad, tmp_path, monkeypatch):
    assert "not a folder" in qad("mcp", "--config", "--workspace", "absent").err
    assert "needs --http" in qad("mcp", "--port", 1).err
    monkeypatch.setenv("QAD_MCP_TOKEN", "short")
    assert "16 or more" in qad("mcp", "--http", "--config").err
    monkeypatch.setenv("HOME", str(tmp_path))
    refusal = qad("mcp", "--config")
    assert (refusal.code, "--workspace" in refusal.err) == (2, True)
