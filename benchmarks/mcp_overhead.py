"""What the MCP server adds to a run, and how it bears many calls at once.

python benchmarks/mcp_overhead.py [--transport stdio|http] [--preset demo]

While `qad up` is running, the same calls go through Prefect.
"""

import argparse
import asyncio
import os
import re
import secrets
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from qad_core import run

QAD = str(Path(sys.executable).with_name("qad"))
PAIRS, AT_ONCE = 9, 20


@asynccontextmanager
async def connect(transport: str, workspace: str) -> AsyncIterator[Client]:
    token, arguments = secrets.token_hex(), ["mcp", "--workspace", workspace]
    env = os.environ | {"QAD_MCP_TOKEN": token}
    if transport == "stdio":
        async with Client(StdioServerParameters(command=QAD, args=arguments, env=env)) as client:
            yield client
        return
    command = [QAD, *arguments, "--http", "--port", "0"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            [url] = re.findall(r"http://\S+", server.stderr.readline())
            headers = {"Authorization": f"Bearer {token}"}
            async with (
                httpx2.AsyncClient(headers=headers, timeout=400, trust_env=False) as http,
                Client(streamable_http_client(url, http_client=http)) as client,
            ):
                yield client
        finally:
            server.terminate()


async def timed(client: Client, tool: str, **arguments: Any) -> tuple[float, dict[str, Any]]:
    start = perf_counter()
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise SystemExit(result.content[0].text)
    return perf_counter() - start, result.structured_content


async def measure(transport: str, preset: str, workspace: str) -> None:
    start = perf_counter()
    async with connect(transport, workspace) as client:
        await client.list_tools()
        print(f"start to tool list: {perf_counter() - start:.2f} s")
        seconds, answer = await timed(client, "run_pipeline", preset=preset)
        route = "through Prefect" if answer["flow_run_id"] else "direct"
        print(f"first run ({route}): {seconds:.2f} s")
        run(preset, out=workspace)
        direct, served = [], []
        for _ in range(PAIRS):
            start = perf_counter()
            run(preset, out=workspace)
            direct.append(perf_counter() - start)
            served.append((await timed(client, "run_pipeline", preset=preset))[0])
        gaps = [tool - own for own, tool in zip(direct, served, strict=True)]
        print(
            f"warm: run() {median(direct):.3f} s, run_pipeline {median(served):.3f} s; "
            f"added: median {median(gaps):.3f} s, most {max(gaps):.3f} s"
        )

        specs = [{"seeds": list(range(first, first + 10))} for first in range(AT_ONCE)]
        start = perf_counter()
        calls = [
            timed(client, "run_pipeline", preset=preset, spec=s, wait_seconds=300) for s in specs
        ]
        everything, polls = asyncio.gather(*calls), []
        while not everything.done():
            polls.append((await timed(client, "get_run", run_id=answer["run_id"]))[0])
            await asyncio.wait([everything], timeout=0.2)
        done = {each["run_id"] for _, each in await everything if each["state"] == "completed"}
        print(
            f"{AT_ONCE} at once: {len(done)} completed in {perf_counter() - start:.1f} s; get_run "
            f"meanwhile: median {median(polls):.3f} s, slowest {max(polls):.3f} s"
        )

        _, endless = await timed(client, "run_pipeline", spec={"seeds": 10_000}, wait_seconds=1)
        seconds, stopped = await timed(client, "cancel_run", run_id=endless["run_id"])
        print(f"cancel_run: {stopped['state']} in {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transport", choices=["stdio", "http"], default="stdio")
    parser.add_argument("--preset", default="demo")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        asyncio.run(measure(options.transport, options.preset, folder))
