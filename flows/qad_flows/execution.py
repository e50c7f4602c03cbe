"""How a flow carries out its work."""

from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed

from qad_core.base.errors import QadError, require
from qad_core.runs.execution import Execution
from qad_core.runs.store import AnySummary
from qad_core.sweeps.batches import connect
from qad_flows.artifacts import ProgressArtifact, publish
from qad_flows.tasks import TaskStages

if TYPE_CHECKING:
    from distributed import Client


def carry_out(
    work: Callable[[Execution], AnySummary],
    folder: str,
    dask_address: str | None = None,
) -> State:
    """Do the work as tasks, and publish it."""
    stages = TaskStages()
    try:
        with working_in(folder), connect(dask_address, _dask_client) as cluster:
            summary = work(Execution(stages, ProgressArtifact(), flow_run.id, cluster=cluster))
    finally:
        stages.prune()
    return completed(summary)


def completed(summary: AnySummary) -> State:
    publish(summary)
    sentences = [text if text.endswith(".") else f"{text}." for text in summary.conclusions()]
    return Completed(message=" ".join([*sentences, f"Saved in {summary.folder}"]), data=summary)


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    if not Path(folder).is_dir():
        raise QadError(f"The folder {folder}, where relative paths start, does not exist.")
    with chdir(folder):
        yield


@contextmanager
def _dask_client(address: str, timeout: float) -> Iterator["Client"]:
    # Workers get plain batches, and the tasks that wait for them stay in this process. A task
    # sent to a worker would carry the server's secret, and an address on this machine's loopback.
    prefect_dask = require("prefect_dask", extra="dask", purpose="A sweep on Dask")
    with prefect_dask.DaskTaskRunner(address=address, client_kwargs={"timeout": timeout}) as runner:
        yield runner.client
