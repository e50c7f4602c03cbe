"""The protocol's own tools against `qad mcp`. They need Node, so this file runs only by name.

npm install --prefix FOLDER @modelcontextprotocol/inspector @modelcontextprotocol/conformance
PATH=FOLDER/node_modules/.bin:$PATH pytest tests/mcp_server/outside_checks.py
"""

import json
import os
import socket
import subprocess
import threading

import pytest
import uvicorn

from qad_infra import approvals
from qad_mcp import web
from qad_mcp.server import QadServer
from qad_mcp.workspace import Workspace
from tests.flows.machines.conftest import _no_real_account, cloud, vm  # noqa: F401
from tests.infra.fixtures import PASSPHRASE

TOKEN = "a-token-for-the-tests"

# The other scenarios call the suite's own sample tools, prompts and resources by name, or need
# capabilities that qad does not declare.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-error",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


@pytest.fixture(scope="module")
def signed_url(tmp_path_factory):
    """The HTTP app behind a shim that adds the token, which the suite has no option to send."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    app = web.application(QadServer(Workspace(tmp_path_factory.mktemp("workspace"))), TOKEN, port)

    async def signed(scope, receive, send):
        headers = [*scope.get("headers", ()), (b"authorization", f"Bearer {TOKEN}".encode())]
        await app(scope | {"headers": headers}, receive, send)

    server = uvicorn.Server(uvicorn.Config(signed, log_level="error", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    yield f"http://127.0.0.1:{port}/mcp"
    server.should_exit = True
    thread.join()


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(signed_url, program, scenario, tmp_path):
    command = [program("conformance"), "server", "--url", signed_url, "--scenario", scenario]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr


@pytest.fixture(params=["stdio", "http"])
def inspect(request, program, connect, up, tmp_path):
    """Run the Inspector's command line once, against a server that uses the shared `qad up`."""
    with connect(request.param, home=up.home) as session:
        if session.url:
            server = {"type": "http", "url": session.url}
            server["headers"] = {"Authorization": f"Bearer {TOKEN}"}
        else:
            arguments = [program("qad"), "mcp", "--workspace", session.workspace, "--config"]
            server = json.loads(subprocess.check_output(arguments))["mcpServers"]["qad"]
            server["env"]["QAD_EMBEDDING_MODEL"] = "none"
        config = tmp_path / "config.json"
        config.write_text(json.dumps({"mcpServers": {"qad": server}}))

        def run(*arguments):
            command = [program("mcp-inspector"), "--cli", "--config", config, "--server", "qad"]
            env = os.environ | {"HOME": str(tmp_path)}
            done = subprocess.run([*command, *arguments], env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return json.loads(done.stdout)

        run.workspace = session.workspace
        yield run


def test_the_inspector_lists_and_calls_every_tool(inspect, cloud, small):  # noqa: F811
    left = {tool["name"] for tool in inspect("--method", "tools/list", "--strict")["tools"]}

    def call(tool, **arguments):
        left.discard(tool)
        given = "--tool-name", tool, "--tool-args-json", json.dumps(arguments)
        return inspect("--method", "tools/call", *given)["structuredContent"]

    machine = (request := call("provision_vm", flavor="n3-A100x1"))["machine"]
    approvals.approve(request["approval_id"], PASSPHRASE)
    assert call("list_options")["prefect_up"]
    assert call("download_dataset", name="demo")["ready"]
    assert call("query_papers", question="product twin")["passages"]
    assert call("estimate_cost", flavor="n3-A100x1", spec=small)["local"]["quick"]
    assert call("wait_active", machine=machine)["state"] == "active"
    assert call("ssh_run", machine=machine, command="echo hello")["stdout"] == "hello\n"
    approvals.reject(call("teardown_vm", machine=machine)["approval_id"])
    run_id = call("run_pipeline", spec=small)["run_id"]
    assert call("run_sweep", spec=small, grid={"quantum.reps": [1, 2]}, search_id="s")["cells"]
    assert call("confirm_search", search_id="s")["verdict"]
    assert call("get_run", run_id=run_id)["verdict"]
    assert call("cancel_run", run_id=run_id)["state"] == "completed"
    assert len(call("list_runs")["runs"]) == 3
    uri = call("generate_report", run_id=run_id)["uri"]
    assert "<html" in inspect("--method", "resources/read", "--uri", uri)["contents"][0]["text"]
    assert call("describe_data")
    assert call("run_study", name="advantage", spec={"seeds": 2})["study"]["tables"]
    (inspect.workspace / "rows.csv").write_text(
        "a\n" + "".join(f"{i % 97 / 7}\n" for i in range(300))
    )
    model = call("fit_detector", file="rows.csv")["fitted"]["out"]
    assert call("score_rows", model=model, file="rows.csv")["scored"]["rows"] == 300
    assert call("detect_anomalies", file="rows.csv")["scored"]["rows"] == 300
    assert not left
