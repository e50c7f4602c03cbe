"""numba's `njit`, with a cache on disk that is quick to read.

Before it reads its cache, numba loads its whole compiler and every package's extensions, in up to
2 s. Here that waits until something must be compiled. There is no public switch for it, so numba's
version is pinned.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from inspect import ismodule
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from zlib import crc32

import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_SOURCES: dict[str, set[str]] = {}


def njit(**options: Any) -> Callable[[Callable], Any]:
    def decorate(function: Callable) -> Any:
        compiled = numba.njit(**options)(function)
        compiled._cache = _open_cache(function)
        compiled._compilation_chain_init_hook = lambda: None
        return compiled

    return decorate


def start_runtime() -> None:
    """Define the symbols that cached code may link to."""
    import_module("numba.cpython.hashing")
    rtsys.initialize(cpu_target.target_context)


def _open_cache(function: Callable) -> "_Cache | NullCache":
    """numba tries the source's folder and the user's cache folder. Both may be read-only."""
    with suppress(RuntimeError):
        return _Cache(function)
    if (folder := _spare_folder()) is None:
        return NullCache()
    before, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore[attr-defined]
    try:
        return _Cache(function)
    finally:
        numba.config.CACHE_DIR = before  # type: ignore[attr-defined]


@cache
def _spare_folder() -> Path | None:
    from qad_core.base.settings import Settings

    if os.access(folder := Settings().private_folder("compiled"), os.W_OK):
        return folder
    with suppress(OSError, AttributeError):  # Windows has no user ids.
        folder = Path(gettempdir(), f"qad-compiled-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        # Cached code is run, so a folder that another user can write to must not be used.
        found = folder.lstat()
        if found.st_uid == os.getuid() and not found.st_mode & 0o077 and os.access(folder, os.W_OK):
            return folder
    print(
        "No folder can hold compiled code, so every start compiles it again. Set QAD_HOME to a "
        "writable folder.",
        file=sys.stderr,
    )
    return None


def _sources(module: str) -> set[str]:
    """Name the modules that compiled code in this one may have taken something from."""
    if module not in _SOURCES:
        found = _SOURCES[module] = {module}
        package = f"{module.partition('.')[0]}."
        for value in vars(sys.modules[module]).values():
            name = value.__name__ if ismodule(value) else getattr(value, "__module__", None)
            if isinstance(name, str) and name.startswith(package):
                found |= _SOURCES.get(name, {name})
    return _SOURCES[module]


@cache
def _checksum(module: str) -> int:
    return crc32(Path(str(sys.modules[module].__file__)).read_bytes())


class _Cache(FunctionCache):
    def __init__(self, function: Callable) -> None:
        """numba watches only a function's own file, so a changed callee would go unnoticed."""
        super().__init__(function)
        self._cache_file._source_stamp = sorted(map(_checksum, _sources(function.__module__)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        start_runtime()
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # On a full disk, the code is only compiled again next time.
            super().save_overload(sig, data)
