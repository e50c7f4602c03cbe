"""Real `qad mcp` processes, reached through the official client."""

import hashlib
import os
import re
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import httpx2
import pytest
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

TOKEN = "a-token-for-the-tests"


@dataclass
class Session:
    portal: BlockingPortal
    client: Client
    workspace: Path
    home: Path
    url: str | None

    def raw(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        if tool.partition("_")[0] in (
            "run",
            "confirm",
            "download",
            "detect",
            "fit",
            "score",
            "simulate",
        ):
            arguments.setdefault("wait_seconds", 300)
        result = self.raw(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    def error(self, tool, **arguments):
        result = self.raw(tool, **arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text


@pytest.fixture(scope="session")
def noisy_env(tmp_path_factory):
    """An environment whose libraries print, and whose `fraud` comes from loopback."""
    folder = tmp_path_factory.mktemp("provider")
    (folder / "cards.csv").write_bytes(b"cards")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        url = f"http://127.0.0.1:{server.server_port}/cards.csv"
        yield {
            "PYTHONPATH": os.pathsep.join(
                filter(None, [str(Path(__file__).with_name("noisy")), os.getenv("PYTHONPATH")])
            ),
            "FRAUD_REMOTE": f"{url} md5:{hashlib.md5(b'cards').hexdigest()}",
            "no_proxy": "127.0.0.1",
        }
        server.shutdown()


@pytest.fixture(scope="session")
def connect(tmp_path_factory, program, background, until, noisy_env):
    @contextmanager
    def start(transport, home=None, mode="auto"):
        workspace, scratch = (tmp_path_factory.mktemp(name) for name in ("workspace", "mcp"))
        home, log_file, url = home or scratch, scratch / "mcp.log", None
        env = os.environ | noisy_env
        env |= {"QAD_HOME": str(home), "QAD_MCP_TOKEN": TOKEN, "QAD_EMBEDDING_MODEL": "none"}
        with ExitStack() as stack:
            log = stack.enter_context(log_file.open("w"))
            portal = stack.enter_context(start_blocking_portal())
            if transport == "stdio":
                server = StdioServerParameters(
                    command=program("qad"), args=["mcp"], env=env, cwd=workspace
                )
                link = stdio_client(server, log)
            else:
                command = [program("qad"), "mcp", "--http", "--port", 0, "--workspace", workspace]
                process = stack.enter_context(background(command, env=env, stderr=log))
                until(lambda: "/mcp\n" in log_file.read_text() or process.poll() is not None)
                url = re.findall(r"http://\S+", log_file.read_text())[0]
                headers = {"Authorization": f"Bearer {TOKEN}"}
                http = httpx2.AsyncClient(headers=headers, timeout=400, trust_env=False)
                stack.enter_context(portal.wrap_async_context_manager(http))
                link = streamable_http_client(url, http_client=http)
            client = stack.enter_context(portal.wrap_async_context_manager(Client(link, mode=mode)))
            yield Session(portal, client, workspace, home, url)

    return start


@pytest.fixture(scope="package")
def stdio(connect):
    with connect("stdio") as session:
        yield session


@pytest.fixture(scope="package")
def http(connect):
    with connect("http", mode="legacy") as session:  # So both generations of the protocol are met.
        yield session


@pytest.fixture(params=["stdio", "http"])
def call(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def small():
    return {"seeds": 2, "quantum": {"qubits": 3, "scorers": ["gp"]}, "baselines": ["knn"]}
