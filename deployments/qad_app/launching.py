"""From a command's options to work: a spec's keys, and a flow run to wait for."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qad_core.base.trees import Tree, parse_overrides

if TYPE_CHECKING:
    from qad_core.runs.store import AnySummary, SavedRun
    from qad_flows.client import Server


def overrides(data: Path | None, assignments: list[str] | None) -> Tree:
    return parse_overrides(assignments or []) | ({"data.path": data} if data else {})


def launch(work: str, title: str, parameters: dict[str, Any], direct: bool) -> "AnySummary":
    """Do a run, a sweep or a study, through Prefect or here, and show its progress."""
    from qad_app.terminal.parts import late_progress
    from qad_flows.launcher import do_here, server_for

    if server := server_for(direct):
        return _through(server, work, parameters | {"folder": Path.cwd()}).any_summary()
    with late_progress(title) as progress:
        return do_here(work, parameters, progress)


@contextmanager
def interruptible() -> Iterator[None]:
    """Have SIGTERM raise `KeyboardInterrupt`, and SIGINT too, even in a background job."""
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


def _through(server: "Server", flow: str, parameters: dict[str, Any]) -> "SavedRun":
    """Run a deployment and wait for it. Ctrl-C or SIGTERM cancels it, as they end a direct run."""
    from qad_app.terminal.parts import late_progress
    from qad_core.runs.store import find_flow_run

    flow_run_id = server.start(flow, parameters)
    try:
        with interruptible():
            print(f"Running through Prefect: {server.page(flow_run_id)}", file=sys.stderr)
            with late_progress("Running") as progress:
                server.wait(flow_run_id, progress)
    except KeyboardInterrupt:
        server.cancel(flow_run_id)
        raise
    return find_flow_run(flow_run_id, parameters["out"])
