"""numba's `njit`, with a cache on disk that is quick to read.

Before it reads its cache, numba loads its whole compiler and every package's extensions, in up to
2 s. Here that waits until something must be compiled. There is no public switch for it, so numba's
version is pinned.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys


def njit(**options: Any) -> Callable[[Callable], Any]:
    def decorate(function: Callable) -> Any:
        compiled = numba.njit(**options)(function)
        compiled._cache = _Cache(function)
        compiled._compilation_chain_init_hook = lambda: None
        return compiled

    return decorate


def start_runtime() -> None:
    """Define the symbols that cached code may link to."""
    import_module("numba.cpython.hashing")
    rtsys.initialize(cpu_target.target_context)


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        start_runtime()
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
