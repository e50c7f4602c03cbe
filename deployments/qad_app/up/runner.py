"""Serve the deployments: take each flow run that falls due, and run it in its own process."""

import asyncio
import logging
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from uuid import UUID

from prefect import Flow
from prefect.client.schemas.objects import FlowRun
from prefect.runner import Runner

from qad_agents import flow as agent_flow
from qad_app.up.deployments import register
from qad_core.base.errors import QadError
from qad_flows import flows, schedules, scoring, studies
from qad_flows.client import RESUMING, Server
from qad_flows.machines import flows as machine_flows

POLL_SECONDS = 0.4
FOLLOW_SECONDS = 3.0
RUNS_AT_ONCE = 5
WORK: tuple[Flow, ...] = (*flows.FLOWS, *studies.FLOWS, *scoring.FLOWS, *agent_flow.FLOWS)

_PAGE = 200  # the most flow runs that one poll returns


async def serve(server: Server, out: Path, on_ready: Callable[[], None]) -> None:
    """Serve until a signal asks to stop, and then cancel the flow runs that are in progress."""
    runner = _QadRunner(server)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # under nohup
            signal.signal(number, runner.handle_sigterm)
    paths = {"out": str(out), "folder": str(Path.cwd())}
    for flow in (*WORK, *machine_flows.FLOWS):
        runner.flows[register(server, flow, paths)] = flow
    for schedule in schedules.listed(server):
        schedules.skip_missed(server, schedule)
    await runner.find_deployments()
    runner.end_abandoned_runs()
    following = asyncio.create_task(runner.follow())
    on_ready()
    try:
        await runner.start()
    finally:
        following.cancel()


class _QadRunner(Runner):
    """Prefect's runner, which also serves deployments that it did not write, and limits only work.

    What concerns a machine or an approval starts at once: it is billed, or expires, as it waits.
    """

    def __init__(self, server: Server) -> None:
        super().__init__(
            "qad", POLL_SECONDS, prefetch_seconds=1, limit=None, pause_on_shutdown=False
        )
        self.flows: dict[str, Flow] = {}  # by the flow's id
        self._server = server
        self._served: set[UUID] = set()
        self._unlimited: set[UUID] = set()  # deployments
        self._working: set[UUID] = set()  # flow runs that count against the limit
        self._taken: set[UUID] = set()  # flow runs from before their process starts until it ends

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        poller = self._scheduled_run_poller
        every_due_run = poller._get_scheduled_flow_runs
        self._taken = poller._submitting_flow_run_ids

        async def runs_to_start() -> list[FlowRun]:
            due = await every_due_run()
            if len(due) >= _PAGE:
                due += await self._client.get_scheduled_flow_runs_for_deployments(
                    list(self._unlimited), datetime.now(UTC)
                )
            self._working &= self._taken
            return [run for run in due if self._admit(run)]

        poller._get_scheduled_flow_runs = runs_to_start  # type: ignore[method-assign]
        return self

    def _admit(self, run: FlowRun) -> bool:
        if run.deployment_id in self._unlimited:
            return True
        if len(self._working) < RUNS_AT_ONCE or run.state_name == RESUMING:
            self._working.add(run.id)
        return run.id in self._working

    async def follow(self) -> None:
        while True:
            if self.stopping:  # Prefect cancels once, and misses a run whose process was starting.
                await self.cancel_all()
            try:
                await self.find_deployments()
                await self._stop_deleted_runs()
                await asyncio.to_thread(self._finish_cancellations)
            except QadError as error:
                logging.getLogger("prefect.runner").warning("Cannot follow the server. %s", error)
            await asyncio.sleep(FOLLOW_SECONDS)

    async def find_deployments(self) -> None:
        """The public `add_flow` would write a deployment anew, and delete its schedules."""
        for deployment in await asyncio.to_thread(schedules.served_deployments, self._server):
            if flow := self.flows.get(deployment["flow_id"]):
                self._served.add(deployment_id := UUID(deployment["id"]))
                if flow in machine_flows.FLOWS:
                    self._unlimited.add(deployment_id)
                self._deployment_registry.register_deployment(deployment_id, deployment["name"])
                self._deployment_registry.register_flow(deployment_id, flow)

    async def cancel_all(self) -> None:
        with suppress(QadError):
            await self._stop_deleted_runs()
        await super().cancel_all()

    async def _stop_deleted_runs(self) -> None:
        """Prefect neither stops a run that was deleted, nor can cancel it later."""
        if running := list(map(str, self._process_manager.flow_run_ids()))[:_PAGE]:
            known = await asyncio.to_thread(self._server.flow_runs, id={"any_": running})
            for run_id in set(running) - {run["id"] for run in known}:
                await self._process_manager.kill(UUID(run_id), grace_seconds=3)

    def _finish_cancellations(self) -> None:
        """Prefect leaves a run in Cancelling if it was cancelled just before it started.

        One whose process is still starting must stay there: a Cancelled run is allowed to start.
        """
        for run in self._runs("CANCELLING"):
            if UUID(run["id"]) not in self._taken:
                self._server.set_state(run["id"], "CANCELLED")

    def end_abandoned_runs(self) -> None:
        """No process is left of the runs that a killed `qad up` had in progress."""
        for run in self._runs("PENDING", "RUNNING", "CANCELLING"):
            state = "CANCELLED" if run["state_type"] == "CANCELLING" else "CRASHED"
            self._server.set_state(run["id"], state, "`qad up` was killed during this run.")

    def _runs(self, *states: str) -> list[dict]:
        return self._server.flow_runs(
            deployment_id={"any_": list(self._served)}, state={"type": {"any_": states}}
        )
