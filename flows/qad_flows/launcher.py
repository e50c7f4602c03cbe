"""Where work is done: as a flow run while `qad up` is running, and otherwise in this process.

Work goes by its flow's name, such as `run` or `study-noise`, and takes that flow's parameters
either way. Nothing here imports Prefect.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qad_core.base.progress import Progress
from qad_flows.presence import find_server

if TYPE_CHECKING:
    from qad_core.runs.store import AnySummary
    from qad_flows.client import Server


def server_for(direct: bool) -> "Server | None":
    """Return the server that takes new work, or None if it is to be done here."""
    return None if direct else find_server()


def do_here(work: str, parameters: Mapping[str, Any], progress: Progress) -> "AnySummary":
    from qad_core import experiments
    from qad_core.runs.execution import Execution
    from qad_core.sweeps.batches import connect

    given, study = dict(parameters), work.removeprefix("study-")
    with connect(given.pop("dask_address", None)) as cluster:
        how = Execution(progress=progress, cluster=cluster)
        if study != work:
            return experiments.study(study, **given, execution=how)
        return getattr(experiments, work.replace("-", "_"))(**given, execution=how)
