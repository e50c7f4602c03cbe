"""What only qad's own processes may do to start and end sooner; a library call never does."""

import atexit
import gc
from importlib import import_module

_OBJECTS_PER_COLLECTION = 50_000
_ON_FIRST_USE = (
    *("scipy.linalg", "scipy.sparse.linalg", "scipy.special"),
    *("numba.cpython.charseq", "numba.np.arrayobj"),
    *("qad_core.data.own", "qad_core.report.page", "qad_core.scorers.forest"),
)


def collect_seldom() -> None:
    """Keep the garbage collector from walking through the imported libraries again and again.

    With its defaults that takes a quarter of a short command, most of it at exit.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def preload(*others: str) -> None:
    """Load ahead what most work would load on first use. A process may fork afterwards."""
    from qad_core.numerics.compiling import start_runtime
    from qad_core.report.render import templates

    start_runtime()
    for module in (*_ON_FIRST_USE, *others):
        import_module(module)
    templates().get_template("page.html")
