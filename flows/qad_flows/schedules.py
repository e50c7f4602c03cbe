"""Scheduled flows. They are in Prefect's database, so they outlive a restart.

A schedule is a deployment that `--cron` made, or any other of qad's with a schedule from the UI.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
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
    other_rules: list[str] = field(default_factory=list)  # the UI's intervals and RRULEs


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
        "tags": [_cron_tag(server)],
    } | {key: served[key] for key in ("flow_id", "entrypoint", "parameter_openapi_schema")}
    return _schedule(server, server.request("POST", "/deployments/", deployment))


def served_tag(server: Server) -> str:
    """`qad up` serves each deployment with this tag, which the UI's Duplicate copies."""
    return f"qad:{server.deployment}"


def _cron_tag(server: Server) -> str:
    return f"qad-schedule:{server.deployment}"


def served_deployments(server: Server) -> list[dict[str, Any]]:
    """Those in a work pool are left to its workers."""
    tags = {"any_": [served_tag(server), _cron_tag(server)]}
    query = {"deployments": {"tags": tags}, "limit": _PAGE}
    found: list[dict[str, Any]] = []
    while True:
        page = server.request("POST", "/deployments/filter", query | {"offset": len(found)})
        found += page
        if len(page) < _PAGE:
            return [deployment for deployment in found if not deployment["work_pool_name"]]


def listed(server: Server) -> list[Schedule]:
    return [
        _schedule(server, deployment)
        for deployment in served_deployments(server)
        if deployment["schedules"] or _cron_tag(server) in deployment["tags"]
    ]


def remove(server: Server, name: str) -> Schedule:
    """Delete a schedule and its future runs. Past runs stay, and so does a deployment that
    `--cron` did not make."""
    schedules = {schedule.name: schedule for schedule in listed(server)}
    if not schedules:
        raise QadError(f"There is no schedule {name!r}, nor any other.")
    schedule = lookup(schedules, name, "schedule")
    path = f"/deployments/{schedule.id}"
    stored = server.request("GET", path)
    if _cron_tag(server) in stored["tags"]:
        server.request("DELETE", path)
    else:
        for entry in stored["schedules"]:
            server.request("DELETE", f"{path}/schedules/{entry['id']}")
    return schedule


def skip_missed(server: Server, schedule: Schedule) -> None:
    """Of the runs that fell due while nothing served them, keep the latest of each rule."""
    overdue = {
        "deployment_id": {"any_": [schedule.id]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "tags": {"all_": ["auto-scheduled"]},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    query = {"flow_runs": overdue, "sort": "EXPECTED_START_TIME_DESC"}
    kept = set()
    for run in server.request("POST", "/flow_runs/filter", query):
        if (rule := (run["created_by"] or {}).get("id")) in kept:
            why = "Missed while qad was down; a later run follows."
            server.set_state(run["id"], "CANCELLED", why)
        kept.add(rule)


def _schedule(server: Server, deployment: Mapping[str, Any]) -> Schedule:
    active = [entry["schedule"] for entry in deployment["schedules"] if entry["active"]]
    name = deployment["name"]
    if _cron_tag(server) not in deployment["tags"]:  # Every flow has a deployment named `local`.
        name = f"{server.request('GET', '/flows/' + deployment['flow_id'])['name']}/{name}"
    return Schedule(
        id=deployment["id"],
        name=name,
        entrypoint=deployment["entrypoint"] or "",
        crons=[Cron(when["cron"], when["timezone"] or "UTC") for when in active if "cron" in when],
        paused=deployment["paused"] or not active,
        parameters=deployment["parameters"],
        other_rules=[
            " ".join(when.get("rrule", "").split())
            or f"every {timedelta(seconds=when['interval'])}"
            for when in active
            if "cron" not in when
        ],
    )
