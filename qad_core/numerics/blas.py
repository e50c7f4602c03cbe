"""Keep small matrix work on one thread.

NumPy and SciPy each bring a BLAS whose idle threads spin. On a seed's small matrices the two pools
get in each other's way, and one thread is several times faster.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController

_MANY_ROWS = 1500
_LONG_SECONDS = 0.1


def blas_threads(n_train: int, planned_seconds: float = 0.0) -> AbstractContextManager:
    """Return a context with one BLAS thread, unless the work is large enough to gain from more."""
    if n_train >= _MANY_ROWS or planned_seconds >= _LONG_SECONDS:
        return nullcontext()
    return _controller().limit(limits=1, user_api="blas")


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # The controller sees only the libraries that are loaded.
    return ThreadpoolController()
