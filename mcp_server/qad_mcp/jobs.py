"""Start work, through Prefect or directly, then follow or cancel it by its id."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, get_args

from qad_core.base.errors import QadError
from qad_core.runs.store import SavedRun, find_flow_run
from qad_flows.launcher import server_for
from qad_flows.machines import service
from qad_flows.presence import find_server
from qad_mcp.pool import WorkerPool
from qad_mcp.records import JobRecord, Records
from qad_mcp.results import UNDER_WAY, Kind, Run, RunLine, State, of_saved
from qad_mcp.workspace import Workspace

_NO_FLOW = "download", "detect", "fit", "score", "simulate"
_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)} | {"discover": "discovery"}
_FLOW_STATES: dict[str, State] = {
    "SCHEDULED": "queued",
    "PENDING": "queued",
    "PAUSED": "awaiting_approval",
    "COMPLETED": "completed",
    "FAILED": "failed",
    "CRASHED": "failed",
    "CANCELLED": "cancelled",
}
_INTERRUPTED = "The server stopped before this had finished. Call the tool again."


class Jobs:
    """Its coroutines belong to the server's event loop. The other methods block."""

    def __init__(self, workspace: Workspace, direct: bool = False) -> None:
        self.workspace, self._direct = workspace, direct
        self._records = Records(workspace)
        self._pool = WorkerPool()
        self._here: dict[str, tuple[JobRecord, asyncio.Task]] = {}
        self._confirmations: dict[str, tuple[str, dict]] = {}  # job and questions, by search
        self._confirming = asyncio.Lock()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        await self._pool.warm()
        try:
            yield
        finally:
            await asyncio.gather(
                *(
                    self._stop(job, task, "failed", _INTERRUPTED)
                    for job, task in self._here.values()
                ),
                self._pool.close(),
                return_exceptions=True,
            )

    async def start(self, work: str, parameters: dict[str, Any], machine: str | None = None) -> str:
        """Start one of the worker's works, such as `run` or `study-noise`, and return its id."""
        kind = _KINDS.get(work.partition("-")[0], "sweep")
        job = JobRecord(kind=kind, search_id=parameters.get("search_id"))
        if work not in _NO_FLOW:
            parameters = parameters | {"out": str(self.workspace.runs)}
            if await asyncio.to_thread(self._start_flow, job, work, parameters, machine):
                return job.id
        self._records.save(job)
        self._here[job.id] = job, asyncio.create_task(self._carry_out(job, work, parameters))
        return job.id

    async def confirm(self, search_id: str, questions: dict[str, Any]) -> str:
        """Start a search's confirmation, or join the one that is under way."""
        async with self._confirming:
            earlier, asked = self._confirmations.get(search_id, ("", {}))
            if (
                not earlier
                or (await asyncio.to_thread(self.status, earlier)).state not in UNDER_WAY
            ):
                earlier = await self.start("confirm-search", {"search_id": search_id, **questions})
                self._confirmations[search_id] = earlier, questions
            elif questions and questions != asked:
                raise QadError(f"The search {search_id!r} is being confirmed for other questions.")
            return earlier

    async def wait(
        self, run_id: str, seconds: float, tell: Callable[[float], Awaitable[None]], offset: int = 0
    ) -> Run:
        """Return the status when the work ends, comes to need an approval, or after `seconds`.

        `tell` hears of progress.
        """
        deadline, told, before = time.monotonic() + seconds, 0.0, None
        while True:
            run = await asyncio.to_thread(self.status, run_id, offset)
            left = deadline - time.monotonic()
            asks = run.state == "awaiting_approval" and before not in (None, run.state)
            if run.state not in UNDER_WAY or asks or left <= 0:
                return run
            before = run.state
            if run.progress and run.progress > told:
                await tell(told := run.progress)
            if run_id in self._here:
                await asyncio.wait([self._here[run_id][1]], timeout=min(left, 0.5))
            elif run.flow_run_id:
                await asyncio.sleep(min(left, 0.1 if seconds - left < 5 else 0.25))
            else:  # It has ended this moment, or is another server's.
                await asyncio.sleep(min(left, 0.05))

    async def cancel(self, run_id: str) -> None:
        """Stop work that is under way. Work that has ended stays as it is."""
        if run_id in self._here:
            await self._stop(*self._here[run_id], "cancelled", "")
        else:
            await asyncio.to_thread(self._cancel_elsewhere, run_id)

    async def abandon(self, job_id: str) -> None:
        """Stop direct work that nobody waits for. A flow run goes on, and stays in the list."""
        if job_id in self._here:
            await self.cancel(job_id)

    def status(self, run_id: str, offset: int = 0) -> Run:
        job = self._job(run_id)
        if job is None or job.run_id:
            return of_saved(self.saved(run_id), offset)
        run = Run.model_validate(dict(job) | {"run_id": job.id})
        if run.state in UNDER_WAY:
            run.detail = f"{job.detail} Follow it with get_run, or stop it with cancel_run.".strip()
        return run

    def saved(self, run_id: str) -> SavedRun:
        """Return a completed run, by either of its ids."""
        job = self._job(run_id)
        if job and not job.run_id:
            raise QadError(f"{run_id} has no results: this {job.kind} is {job.state}.")
        return self.workspace.saved((job and job.run_id) or run_id)

    def lines(self, limit: int) -> list[RunLine]:
        """Return work that is under way, then the newest of the rest."""
        jobs = self._records.unsaved()
        ended = [job.id for job in jobs if job.state not in UNDER_WAY]
        ids = [job.id for job in jobs if job.state in UNDER_WAY] + ended[:limit]
        # A job that completes meanwhile becomes a folder, so the folders are read second.
        ids += self.workspace.run_ids()[:limit]
        lines = list({line.run_id: line for line in map(self._line, ids)}.values())
        lines.sort(key=lambda line: (line.state in UNDER_WAY, line.run_id[:15]), reverse=True)
        return lines[:limit]

    def _line(self, run_id: str) -> RunLine:
        try:
            return RunLine(**dict(self.status(run_id)))
        except QadError as error:
            return RunLine(run_id=run_id, state="unknown", detail=str(error))

    def _start_flow(
        self, job: JobRecord, work: str, parameters: dict[str, Any], machine: str | None
    ) -> bool:
        """Hand the job to Prefect, unless it is for this computer and no server is up."""
        if machine is not None:
            job.flow_run_id = service.start_on_machine(machine, **parameters)
        elif server := server_for(self._direct):
            job.flow_run_id = server.start(work, parameters)
        else:
            return False
        self._records.save(job)
        return True

    async def _carry_out(self, job: JobRecord, work: str, parameters: dict[str, Any]) -> None:
        def progress(done: float) -> None:
            job.state, job.progress = "running", done

        try:
            for field, value in (await self._pool.run(work, parameters, progress)).items():
                setattr(job, field, value)
        except (QadError, OSError) as error:
            self._end(job, "failed", str(error))
        else:
            self._end(job, "completed", "")

    async def _stop(self, job: JobRecord, task: asyncio.Task, state: State, detail: str) -> None:
        if not task.cancelling():
            task.cancel()
        await asyncio.wait([task])
        if job.state in UNDER_WAY:
            self._end(job, state, detail)

    def _end(self, job: JobRecord, state: State, detail: str) -> None:
        job.detail, job.progress, job.state = detail, None, state
        self._records.save(job)
        del self._here[job.id]

    def _job(self, run_id: str) -> JobRecord | None:
        """Return a job as it stands now, or None if this is no job's id."""
        if here := self._here.get(run_id):
            return here[0].model_copy()
        job = self._records.read(run_id)
        if job is None or job.state not in UNDER_WAY:
            return job
        if job.flow_run_id:
            self._follow(job, job.flow_run_id)
        elif job.server_is_alive:
            job.state, job.detail = "running", "Another `qad mcp` process is doing it."
        else:
            job.state, job.detail = "failed", _INTERRUPTED
        return job

    def _follow(self, job: JobRecord, flow_run_id: str) -> None:
        server = find_server()
        if server is None:
            job.state, job.detail = "unknown", "`qad up` has stopped. The user must start it again."
            with suppress(QadError):
                job.run_id = find_flow_run(flow_run_id, self.workspace.runs).folder.name
            return
        status = server.status(flow_run_id)
        job.state = _FLOW_STATES.get(status.type, "running")
        if job.state == "completed":
            job.run_id = find_flow_run(flow_run_id, self.workspace.runs).folder.name
        elif job.state == "running":
            job.progress = server.percent_done(flow_run_id) / 100
        job.detail = "It is being stopped." if status.type == "CANCELLING" else status.message
        if status.finished:
            self._records.save(job)

    def _cancel_elsewhere(self, run_id: str) -> None:
        job = self._job(run_id)
        if job is None or job.run_id or job.state not in (*UNDER_WAY, "unknown"):
            return
        if not job.flow_run_id or not (server := find_server()):
            raise QadError(f"This server cannot stop {run_id}. {job.detail}")
        server.cancel(job.flow_run_id)
