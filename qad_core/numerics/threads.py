"""Spread compiled work over the cores.

Plain threads over `nogil` functions are safe to enter from several threads at once and after a
fork, which numba's own `parallel=True` layers are not.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import cache

from numba import config

N_THREADS: int = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

# A piece must outweigh waking a thread, and end soon enough for Ctrl-C to be felt.
_SHORTEST_PIECE, _LONGEST_PIECE = 1.5e-4, 0.05

_sharing = ContextVar("sharing", default=False)  # whether this thread is one of several at work


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(N_THREADS, thread_name_prefix=f"qad-{process}")


def in_pieces(
    work: Callable[[int, int], None],
    count: int,
    item_seconds: float,
    most: int | None = None,
    threads: int = N_THREADS,
    shortest: float = _SHORTEST_PIECE,
) -> None:
    """Call `work(start, stop)` on pieces of `range(count)`, each of `most` items or fewer.

    A call from within work that is already spread stays on its thread.
    """
    if _sharing.get():  # Short pieces would only make the threads wait for each other's Python.
        shortest = _LONGEST_PIECE
    seconds = min(max(count * item_seconds / (8 * N_THREADS), shortest), _LONGEST_PIECE)
    size = max(1, min(int(seconds / item_seconds), most or count))
    starts = iter(range(0, count, size))
    n_helpers = 0 if _sharing.get() else min(threads, count // size) - 1

    def drain() -> None:
        before = _sharing.set(_sharing.get() or n_helpers > 0)
        try:
            for start in starts:
                work(start, min(start + size, count))
        finally:
            _sharing.reset(before)
            deque(starts, maxlen=0)  # After an error, leave the other threads nothing to start.

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(n_helpers)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
