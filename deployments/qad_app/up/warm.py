"""Start flow runs from a process that has loaded Prefect and the engine already.

Prefect spawns a new interpreter for each flow run, whose imports take longer than most runs do.
It has no setting for this, so its engine is handed a fork server in place of `multiprocessing`.
"""

import multiprocessing
import os
from multiprocessing import forkserver
from multiprocessing.context import ForkServerProcess
from types import SimpleNamespace


class _WarmProcess(ForkServerProcess):
    def run(self) -> None:
        # Prefect ends a run whose parent seems to have changed. Its other sign that `qad up` has
        # died, a closed pipe, works as before.
        multiprocessing.parent_process()._pid = os.getppid()  # type: ignore[union-attr]
        super().run()


def start_fork_server() -> None:
    """Begin loading in the background. Prefect's settings must be in the environment by now."""
    forkserver.set_forkserver_preload(["qad_app.up.preload"])
    forkserver.ensure_running()


def use_fork_server() -> None:
    from prefect import flow_engine

    context = SimpleNamespace(Process=_WarmProcess)
    flow_engine.multiprocessing = SimpleNamespace(get_context=lambda _: context)  # type: ignore[assignment]
