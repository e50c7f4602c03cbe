"""A client of each interface. Each context yields a function that does one job to its end."""

import json
import os
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path
from subprocess import DEVNULL, PIPE

import httpx2
import pandas as pd
from anyio.from_thread import start_blocking_portal
from features import QAD, Job, qad
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from qad_flows.presence import find_server
from qad_mcp.results import UNDER_WAY

Call = Callable[[Job], object]
_INTERPRETER = "import sys\nfor line in sys.stdin: exec(line); print(flush=True)"


@contextmanager
def running(*command: str, **streams: int) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, text=True, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def python() -> Iterator[Call]:
    with running(sys.executable, "-c", _INTERPRETER, stdin=PIPE, stdout=PIPE) as process:

        def call(job: Job) -> None:
            print(job.python, file=process.stdin, flush=True)
            if not process.stdout.readline():
                sys.exit(f"This failed: {job.python}")

        yield call


@contextmanager
def cli() -> Iterator[Call]:
    yield lambda job: qad(*job.cli)


@contextmanager
def flow() -> Iterator[Call]:
    with running(QAD, "up", "--port=0", stdout=PIPE, stderr=DEVNULL) as process:
        if "qad is up" not in process.stdout.readline():
            sys.exit("`qad up` did not start.")
        server = find_server()

        def call(job: Job) -> None:
            if job.flow is True:
                qad(*job.cli)
            else:
                server.wait(server.start(*job.flow))

        yield call


@asynccontextmanager
async def _mcp_client(over_http: bool) -> AsyncIterator[Client]:
    os.environ["QAD_MCP_TOKEN"] = token = secrets.token_hex()
    if not over_http:
        stdio = StdioServerParameters(command=QAD, args=["mcp"], env=dict(os.environ))
        async with Client(stdio) as client:
            yield client
        return
    with running(QAD, "mcp", "--http", "--port=0", stderr=PIPE) as server:
        [url] = re.findall(r"http://\S+", server.stderr.readline())
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=400, trust_env=False) as web,
            Client(streamable_http_client(url, http_client=web)) as client,
        ):
            yield client


@contextmanager
def mcp(over_http: bool = False) -> Iterator[Call]:
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_mcp_client(over_http)) as client,
    ):
        portal.call(client.list_tools)

        def call(job: Job) -> None:
            result = portal.call(client.call_tool, *job.mcp)
            while not result.is_error and result.structured_content.get("state") in UNDER_WAY:
                follow = {"run_id": result.structured_content["run_id"], "wait_seconds": 10}
                result = portal.call(client.call_tool, "get_run", follow)
            if result.is_error or result.structured_content.get("state") not in (None, "completed"):
                sys.exit(f"{job.mcp} failed: {result.content[0].text}")

        yield call


@cache
def bodies(file: str, batch: int = 5000) -> list[str]:
    rows = pd.read_csv(file).to_dict("records")
    starts = range(0, len(rows), batch)
    return [json.dumps({"rows": rows[start : start + batch]}) for start in starts]


@contextmanager
def serving(model: str | Path) -> Iterator[int]:
    """Yield the port of a `qad serve`, whose log is read as a user's terminal would."""
    with running(QAD, "serve", str(model), "--port=0", stderr=PIPE) as server:
        port = int(server.stderr.readline().split(":")[-1])
        threading.Thread(target=server.stderr.read, daemon=True).start()
        yield port


def poster(port: int) -> Callable[[str, str | bytes], None]:
    connection = HTTPConnection("127.0.0.1", port)

    def post(path: str, body: str | bytes) -> None:
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        if (text := reply.read()) and reply.status != 200:
            sys.exit(f"{path} answered {reply.status}: {text[:300]}")

    return post


@contextmanager
def posting(model: str | Path) -> Iterator[Callable[[str, str], None]]:
    with serving(model) as port:
        yield poster(port)


@contextmanager
def http(model: str) -> Iterator[Call]:
    with posting(model) as post:
        yield lambda job: [post("/score/batch", body) for body in bodies(job.http[1])]


mcp_over_http = partial(mcp, over_http=True)
