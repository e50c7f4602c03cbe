"""A file per piece of work, so that its id outlives the server that gave it out."""

import os
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import psutil
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.scoring.simulation_records import SimulationSummary
from qad_core.scoring.summary import FitSummary, ScoreSummary
from qad_mcp.results import Kind, State
from qad_mcp.workspace import RUN_ID, Workspace


def _new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-job-{secrets.token_hex(4)}"


def _identity(pid: int) -> tuple[int, float] | None:
    """A process id can be used again, but not with the same time of birth."""
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else (pid, process.create_time())
    except psutil.Error:
        return None


class JobRecord(BaseModel):
    model_config = ConfigDict(validate_assignment=True)

    format_version: Literal[1] = 1
    id: str = Field(default_factory=_new_id)
    kind: Kind
    search_id: str | None = None
    state: State = "queued"
    progress: float | None = None
    detail: str = ""
    run_id: str | None = None
    fitted: FitSummary | None = None
    scored: ScoreSummary | None = None
    simulated: SimulationSummary | None = None
    flow_run_id: str | None = None
    server: tuple[int, float] | None = Field(default_factory=lambda: _identity(os.getpid()))

    @property
    def server_is_alive(self) -> bool:
        return self.server is not None and _identity(self.server[0]) == self.server


class Records:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def save(self, job: JobRecord) -> None:
        try:
            with atomic_file(self._workspace.jobs / f"{job.id}.json") as temporary:
                temporary.write_text(job.model_dump_json(), "utf-8")
        except OSError as error:
            raise QadError(f"Cannot write in {self._workspace.runs}: {error.strerror}.") from error

    def read(self, job_id: str) -> JobRecord | None:
        path = self._workspace.jobs / f"{job_id}.json"
        return _load(path) if RUN_ID.fullmatch(job_id) and path.is_file() else None

    def unsaved(self) -> list[JobRecord]:
        """Return the jobs that have no run folder to stand for them, newest first."""
        jobs = []
        for path in sorted(self._workspace.jobs.glob("*.json"), reverse=True):
            try:
                jobs.append(_load(path))
            except QadError:
                jobs.append(JobRecord(id=path.stem, kind="run", state="unknown"))
        return [job for job in jobs if job.run_id is None]


def _load(path: Path) -> JobRecord:
    try:
        return JobRecord.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise QadError(f"{path} is damaged, or from another version of qad.") from error
