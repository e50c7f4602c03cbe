"""Warm worker processes, and the queue for them."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from qad_core.base.errors import QadError

# At least two, so that a short run need not wait for a long one. Each uses all the cores.
SIZE = min(4, max(2, (os.cpu_count() or 2) // 2))

_GRACE_SECONDS = 1


class WorkerPool:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(SIZE)
        self._idle: list[Process] = []

    async def warm(self) -> None:
        """Start a worker, which loads the engine while the client is still reading the tools."""
        self._idle.append(await _start())

    async def run(
        self, work: str, parameters: dict[str, Any], progress: Callable[[float], None]
    ) -> dict[str, Any]:
        """Wait for a worker, and return its outcome as fields of a job. Cancelling stops it."""
        async with self._places:
            self._idle = [worker for worker in self._idle if worker.returncode is None]
            worker = self._idle.pop() if self._idle else await _start()
            progress(0.0)
            try:
                reply = await _ask(worker, [work, parameters], progress)
            except BaseException:
                await _stop(worker)
                raise
            self._idle.append(worker)
        if "error" in reply:
            raise QadError(reply["error"])
        return reply

    async def close(self) -> None:
        await asyncio.gather(*map(_stop, self._idle))


async def _start() -> Process:
    # -P keeps the current folder off the import path, so no file in a workspace runs as code.
    command = sys.executable, "-P", "-m", "qad_mcp.worker"
    return await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, limit=2**24, start_new_session=True
    )


async def _ask(worker: Process, request: Any, progress: Callable[[float], None]) -> dict[str, Any]:
    assert worker.stdin and worker.stdout
    worker.stdin.write(to_json(request) + b"\n")
    async for line in worker.stdout:
        if "done" not in (reply := json.loads(line)):
            return reply
        progress(reply["done"])
    raise QadError(
        f"The process that did the work ended with status {await worker.wait()}, perhaps for lack "
        "of memory. Try again, or with fewer rows or qubits."
    )


async def _stop(worker: Process) -> None:
    with suppress(ProcessLookupError):
        worker.terminate()
        try:
            await asyncio.wait_for(worker.wait(), _GRACE_SECONDS)
        except TimeoutError:
            worker.kill()
            await worker.wait()
