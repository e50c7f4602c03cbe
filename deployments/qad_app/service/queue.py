"""Requests of one queue compute one at a time, since each can already use every core."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from qad_app.service.monitoring import QUEUED

T = TypeVar("T")


class RequestQueue:
    def __init__(self, name: str) -> None:
        self._computing, self._length = asyncio.Lock(), QUEUED.labels(name)

    async def run(self, request: Request, work: Callable[[], T]) -> T:
        """Wait for the earlier requests, and then do `work` unless the client has gone."""
        gone = asyncio.ensure_future(request.receive())  # After the body, only that is left.
        try:
            with self._length.track_inprogress():
                async with self._computing:
                    if gone.done():
                        raise ClientDisconnect
                    return await run_in_threadpool(work)
        finally:
            gone.cancel()
