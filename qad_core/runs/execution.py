"""How a run, a sweep or a study is carried out: directly, as a flow or on another machine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, TypeVar

from qad_core.base.progress import Progress, unheard
from qad_core.runs.stages import Stages

if TYPE_CHECKING:
    from distributed import Client

    from qad_core.devices.tasks import Executor

R = TypeVar("R")
PageWriter = Callable[[Path], object]
"""Adds the report to a folder whose other files are written."""


@dataclass(frozen=True)
class Execution:
    stages: Stages = field(default_factory=Stages)
    progress: Progress = unheard
    flow_run_id: str | None = None
    executor: "Executor | None" = None
    """Measures on the spec's paid device. A flow passes it in, once a person has approved."""
    cluster: "Client | None" = None
    """A Dask client, whose workers measure a sweep's cells or a benchmark's datasets."""
    out: Path | None = None
    """The folder of runs, where a study keeps what it can resume from."""

    def step(self, name: str, work: Callable[[], R], label: str = "") -> R:
        """Do and time one large piece of work. In a flow it is a task, which costs about 10 ms."""
        start = perf_counter()
        result = self.stages.step(name, label, work)
        self.stages.seconds[name] += perf_counter() - start
        return result
