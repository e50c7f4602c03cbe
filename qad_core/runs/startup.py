"""What only qad's own processes may do to start and end sooner; a library call never does."""

import atexit
import gc
from importlib import import_module
from typing import Any

_OBJECTS_PER_COLLECTION = 50_000
_ON_FIRST_USE = (
    *("scipy.linalg", "scipy.sparse.linalg", "scipy.special", "duckdb"),
    *("numba.cpython.charseq", "numba.np.arrayobj"),
    *("qad_core.data.own", "qad_core.report.page", "qad_core.scorers.forest"),
)


def collect_seldom() -> None:
    """Keep the garbage collector from walking through the imported libraries again and again.

    With its defaults that takes a quarter of a short command, most of it at exit.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def trim_numba() -> None:
    """Keep numba from loading what qad's compiled code does not need.

    It loads its whole compiler before it reads a function from its cache, and other packages'
    extensions before it compiles one: awkward, vector and sympy, with the `jets` extra. numba has
    no public switch for either, and its version is pinned.
    """
    from numba.core import caching, entrypoints

    entrypoints._already_initialized = True
    caching.Cache.load_overload = _load_compiled  # type: ignore[method-assign,assignment]


def preload(*others: str) -> None:
    """Load ahead what most work would load on first use. A process may fork afterwards."""
    from numba.core.registry import cpu_target

    from qad_core.report.render import templates

    trim_numba()
    _start_runtime(cpu_target.target_context)
    for module in (*_ON_FIRST_USE, *others):
        import_module(module)
    templates().get_template("page.html")


def _start_runtime(context: Any) -> None:
    # Cached code may link to the symbols of these two, and to no others of the compiler's.
    import_module("numba.cpython.hashing")
    import_module("numba.core.runtime").rtsys.initialize(context)


def _load_compiled(cache: Any, signature: Any, context: Any) -> Any:
    _start_runtime(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)
