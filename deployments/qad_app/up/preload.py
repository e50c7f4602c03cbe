"""What the fork server loads once for all flow runs. Nothing here may start a thread."""

import gc
from importlib import import_module

from qad_core.runs.identity import engine_digest
from qad_core.runs.startup import skip_numba_extensions

for module in ("qad_app.cli", "qad_app.up.runner", "prefect.flow_engine", "prefect.task_engine"):
    import_module(module)
skip_numba_extensions()
engine_digest()  # Of the code that was loaded, whatever is installed later.
gc.freeze()  # The collector would otherwise copy every page that it visits.
