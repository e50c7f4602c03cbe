"""`qad schedules`, and the `--cron` of other commands."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qad_app.options import AsJson
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_flows.client import Server
    from qad_flows.schedules import Schedule

Cron = Annotated[
    str | None,
    typer.Option("--cron", metavar="'0 2 * * *'", help="Schedule this, and do not run it now."),
]
Timezone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="Of --cron, as in Europe/Paris. By default, this machine's."),
]


def check_timezone(cron: str | None, timezone: str | None) -> None:
    if cron is None and timezone is not None:
        raise QadError("--timezone belongs to a schedule, so it needs --cron.")


def schedules(
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remove this schedule and its future runs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the schedules, from --cron or from the Prefect UI, or remove one."""
    from qad_app.terminal.parts import show_table
    from qad_flows import schedules as scheduled

    server = _running_server()
    if remove is not None:
        removed = scheduled.remove(server, remove)
        print(json.dumps(asdict(removed), indent=2) if as_json else f"Removed {removed.name}.")
        return
    found = scheduled.listed(server)
    if as_json:
        print(json.dumps([asdict(schedule) for schedule in found], indent=2))
    elif not found:
        print("There are no schedules. `qad sweep --cron` makes one.")
    else:
        show_table(["Name", "When", "Grid or file"], list(map(_row, found)))


def _row(schedule: "Schedule") -> list[str]:
    rules = [f"{when.cron} ({when.timezone})" for when in schedule.crons] + schedule.other_rules
    given = schedule.parameters
    what = given.get("file") or (
        json.dumps(given["grid"]) if given.get("grid") else given.get("data")
    )
    return [schedule.name, "paused" if schedule.paused else "; ".join(rules), str(what or "")]


def add_schedule(
    flow: str,
    title: str,
    parameters: Mapping[str, Any],
    inputs: Iterable[Path | None],
    folder: Path,
    cron: str,
    timezone: str | None,
    as_json: bool,
) -> None:
    """Schedule a flow, after checking its inputs and the folder that it writes in."""
    from tzlocal import get_localzone_name

    from qad_core.runs.folders import check_writable
    from qad_flows import schedules as scheduled

    when = scheduled.Cron(" ".join(cron.split()), timezone or get_localzone_name() or "UTC")
    first = when.next_time()
    check_writable(folder)
    for path in inputs:
        if path and not path.expanduser().exists():
            raise QadError(f"{path} does not exist, so the scheduled run could not read it.")
    schedule = scheduled.add(_running_server(), flow, title, parameters, when)
    if as_json:
        print(json.dumps(asdict(schedule), indent=2))
    else:
        print(
            f"Scheduled {schedule.name}; it first runs at {first:%Y-%m-%d %H:%M} "
            f"({when.timezone}), if `qad up` is running.\n"
            f"`qad schedules --remove {schedule.name}` removes it."
        )


def _running_server() -> "Server":
    from qad_flows.presence import find_server

    if server := find_server():
        return server
    raise QadError("Schedules are kept by the Prefect server. Start it with `qad up`.")
