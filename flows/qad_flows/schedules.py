"""Scheduled flows. Each is a deployment in Prefect's database, so it outlives a restart."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic_core import to_json

from qad_core.base.errors import QadError, lookup
from qad_flows.client import Server, given

_PAGE = 200  # the most that Prefect returns at once


@dataclass(frozen=True)
class Cron:
    cron: str
    timezone: str

    def next_time(self) -> datetime:
        """Return when it next fires, or raise an error if it cannot."""
        from cronsim import CronSim, CronSimError

        if self.timezone not in available_timezones():
            raise QadError(f"Unknown time zone {self.timezone!r}. Give one such as Europe/Paris.")
        try:
            if len(self.cron.split()) != 5:  # Parsers disagree on what a sixth field means.
                raise CronSimError("Wrong number of fields")
            return next(CronSim(self.cron, datetime.now(ZoneInfo(self.timezone))))
        except (CronSimError, StopIteration) as error:
            raise QadError(
                f"Invalid cron string {self.cron!r}: {str(error).lower() or 'it never fires'}. It "
                "takes minute, hour, day, month and weekday, as in '0 2 * * *'."
            ) from error


@dataclass(frozen=True)
class Schedule:
    id: str
    name: str
    entrypoint: str  # the flow's module and name
    crons: list[Cron]  # one, unless it was changed in the UI
    paused: bool
    parameters: dict[str, Any]


def add(
    server: Server, flow: str, title: str, parameters: Mapping[str, Any], when: Cron
) -> Schedule:
    """Schedule a flow. Its name comes from its content, so asking twice makes one schedule."""
    content = to_json([server.deployment, parameters, when])
    served = server.read_deployment(flow)
    deployment = {
        "name": f"{title}-{hashlib.sha256(content).hexdigest()[:6]}",
        "parameters": given(parameters),
        "schedules": [{"schedule": when}],
        "tags": [_tag(server)],
    } | {key: served[key] for key in ("flow_id", "entrypoint", "parameter_openapi_schema")}
    return _schedule(server.request("POST", "/deployments/", deployment))


def listed(server: Server) -> list[Schedule]:
    query = {"deployments": {"tags": {"all_": [_tag(server)]}}, "limit": _PAGE}
    found: list[Schedule] = []
    while True:
        page = server.request("POST", "/deployments/filter", query | {"offset": len(found)})
        found += map(_schedule, page)
        if len(page) < _PAGE:
            return found


def remove(server: Server, name: str) -> Schedule:
    """Delete a schedule and its future runs. Past runs stay."""
    schedules = {schedule.name: schedule for schedule in listed(server)}
    if not schedules:
        raise QadError(f"There is no schedule {name!r}, nor any other.")
    schedule = lookup(schedules, name, "schedule")
    server.request("DELETE", f"/deployments/{schedule.id}")
    return schedule


def skip_missed(server: Server, schedule: Schedule) -> None:
    """Keep only the latest of the runs that fell due while nothing served them."""
    overdue = {
        "deployment_id": {"any_": [schedule.id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "tags": {"all_": ["auto-scheduled"]},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    query = {"flow_runs": overdue, "sort": "EXPECTED_START_TIME_DESC"}
    for run in server.request("POST", "/flow_runs/filter", query)[1:]:
        server.set_state(run["id"], "CANCELLED", "Missed while qad was down; a later run follows.")


def _tag(server: Server) -> str:
    return f"qad-schedule:{server.deployment}"


def _schedule(deployment: Mapping[str, Any]) -> Schedule:
    active = [entry["schedule"] for entry in deployment["schedules"] if entry["active"]]
    return Schedule(
        id=deployment["id"],
        name=deployment["name"],
        entrypoint=deployment["entrypoint"],
        crons=[Cron(when["cron"], when["timezone"] or "UTC") for when in active if "cron" in when],
        paused=deployment["paused"] or not active,
        parameters=deployment["parameters"],
    )
