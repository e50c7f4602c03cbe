"""Serve the deployments: take each flow run that falls due, and run it in its own process."""

import asyncio
import logging
import signal
from collections.abc import Callable
from pathlib import Path
from uuid import UUID

from prefect import Flow
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from qad_agents import flow as agent_flow
from qad_core.base.errors import QadError
from qad_flows import flows, schedules, scoring, studies
from qad_flows.client import Server
from qad_flows.machines.flows import SPENDING_FLOWS, on_machine

POLL_SECONDS = 0.4
FOLLOW_SECONDS = 3.0
RUNS_AT_ONCE = 5
WORK: tuple[Flow, ...] = (*flows.FLOWS, *studies.FLOWS, *scoring.FLOWS, *agent_flow.FLOWS)
_SERVED: tuple[Flow, ...] = (*WORK, on_machine, *SPENDING_FLOWS)
_SCHEDULED = {
    f"{flow.fn.__module__}.{flow.fn.__name__}": flow for flow in (flows.sweep, scoring.score)
}


async def serve(server: Server, out: Path, on_ready: Callable[[], None]) -> None:
    """Serve until a signal asks to stop, and then cancel the flow runs that are in progress."""
    runner = Runner(
        name="qad",
        query_seconds=POLL_SECONDS,
        prefetch_seconds=1,
        limit=RUNS_AT_ONCE,
        pause_on_shutdown=False,
    )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # under nohup
            signal.signal(number, runner.handle_sigterm)
    defaults = {"out": str(out), "folder": str(Path.cwd())}
    served = [
        await runner.aadd_flow(
            flow,
            server.deployment,
            parameters={
                key: defaults[key] for key in defaults if key in flow.parameters.properties
            },
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow in _SERVED
    ]
    for schedule in schedules.listed(server):
        schedules.skip_missed(server, schedule)
        served.append(UUID(schedule.id))
    _end_abandoned_runs(server, served)
    following = asyncio.create_task(_follow(runner, server))
    on_ready()
    try:
        await runner.start()
    finally:
        following.cancel()


async def _follow(runner: Runner, server: Server) -> None:
    while True:
        if runner.stopping:  # Prefect cancels once, and misses a run whose process was starting.
            await runner.cancel_all()
        try:
            for schedule in await asyncio.to_thread(schedules.listed, server):
                _adopt(runner, UUID(schedule.id), schedule.name, _SCHEDULED[schedule.entrypoint])
            await asyncio.to_thread(_finish_cancellations, runner, server)
        except QadError as error:
            logging.getLogger("prefect.runner").warning("Cannot follow the server. %s", error)
        await asyncio.sleep(FOLLOW_SECONDS)


def _adopt(runner: Runner, deployment: UUID, name: str, flow: Flow) -> None:
    # The public `add_flow` would write the deployment again, undoing a pause or a removal.
    runner._deployment_registry.register_deployment(deployment, name)
    runner._deployment_registry.register_flow(deployment, flow)


def _finish_cancellations(runner: Runner, server: Server) -> None:
    """Prefect leaves a run in Cancelling for good if it was cancelled just before it started."""
    served = list(runner._deployment_registry.get_deployment_ids())
    for run in _runs(server, served, ["CANCELLING"]):
        if runner._process_manager.get(UUID(run["id"])) is None:
            server.set_state(run["id"], "CANCELLED")


def _runs(server: Server, deployments: list[UUID], states: list[str]) -> list[dict]:
    wanted = {"deployment_id": {"any_": deployments}, "state": {"type": {"any_": states}}}
    return server.request("POST", "/flow_runs/filter", {"flow_runs": wanted})


def _end_abandoned_runs(server: Server, deployments: list[UUID]) -> None:
    """No process is left of the runs that a killed `qad up` had in progress."""
    for run in _runs(server, deployments, ["PENDING", "RUNNING", "CANCELLING"]):
        state = "CANCELLED" if run["state_type"] == "CANCELLING" else "CRASHED"
        server.set_state(run["id"], state, "`qad up` was killed during this run.")
