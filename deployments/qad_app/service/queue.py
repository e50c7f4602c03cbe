"""Requests compute one at a time, since each already uses every core."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool

T = TypeVar("T")


class RequestQueue:
    def __init__(self) -> None:
        self._computing = asyncio.Lock()

    async def run(self, request: Request, work: Callable[[], T]) -> T:
        """Wait for the earlier requests, and then do `work` unless the client has gone."""
        gone = asyncio.ensure_future(request.receive())  # After the body, only that is left.
        try:
            async with self._computing:
                if gone.done():
                    raise HTTPException(408, "The client has closed the connection.")
                return await run_in_threadpool(work)
        finally:
            gone.cancel()
