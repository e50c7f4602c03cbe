"""The engine's stages as Prefect tasks: one task per stage and batch of seeds."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.states import Completed

from qad_core.base.errors import DownloadError
from qad_core.base.settings import Settings
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.stages import gram_bytes
from qad_flows.cache import CachedStages

R = TypeVar("R")

BATCH_BYTES = 256 << 20  # of rows and Grams
RETRY_SECONDS = [1.0, 5.0, 20.0]


class TaskStages(CachedStages):
    def __init__(self) -> None:
        super().__init__(Settings().private_folder("stages"), get_run_logger())
        logging.getLogger("prefect.task_runs").addFilter(_is_news)

    def seeds_at_once(self, data: DataSpec, n_columns: int) -> int:
        row_bytes = 8 * n_columns * (data.n_train + data.n_val + data.n_test)
        return max(BATCH_BYTES // (gram_bytes(data) + row_bytes), 1)

    def step(self, name: str, label: str, work: Callable[[], R]) -> R:
        # Arrays go in and out by closure: Prefect would walk through arguments and results.
        results: list[R] = []

        def stage() -> State | None:
            hits = self.hits
            results.append(work())
            return Completed(name="Cached") if self.hits > hits else None

        Task(
            stage,
            name=name,
            task_run_name=lambda: f"{name} {label}".strip(),
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS) if name == "ingest" else 0,
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_download_failed,
        )()
        return results[0]


def _is_news(line: logging.LogRecord) -> bool:
    """A line for each task that went well would push the progress and the verdict off the page."""
    return line.levelno > logging.INFO or not line.getMessage().startswith("Finished in state")


def _download_failed(task: Any, task_run: Any, state: State) -> bool:
    return isinstance(state.data, DownloadError)
