"""`qad up` and `qad schedules`."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qad_app.options import AsJson, Out
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_core.runs.spec import RunSpec
    from qad_flows.client import Server

DEFAULT_PORT = 4200


def up(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"By default {DEFAULT_PORT}; 0 takes a free one."),
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="postgresql://USER@HOST/NAME, in place of SQLite. QAD_DATABASE_URL does the same, "
            "and keeps a password out of the list of processes.",
        ),
    ] = None,
    out: Out = Path("runs"),
) -> None:
    """Start a Prefect server with its UI, and serve runs, sweeps and schedules until Ctrl-C."""
    import asyncio

    from qad_app.up import environment, warm
    from qad_app.up.server import running_server
    from qad_core.base.settings import Settings
    from qad_core.base.web import listen
    from qad_flows.presence import claim

    with ExitStack() as stack:
        if api_url := os.getenv("PREFECT_API_URL"):
            if port is not None or database:
                raise QadError(
                    "PREFECT_API_URL names a server, so --port and --database have no effect. "
                    "Unset it, or leave them out."
                )
            announce = stack.enter_context(claim())
            server, login = environment.use_other_server(api_url), ""
            server.request("POST", "/flows/count", {})
            warm.start_fork_server()
        else:
            announce = stack.enter_context(claim())
            listener = stack.enter_context(listen(DEFAULT_PORT if port is None else port))
            if not database and (configured := Settings().database_url):
                database = configured.get_secret_value()
            server = environment.use_own_server(listener.getsockname()[1], database)
            login = f"Log in with the password in {environment.secret_file()}\n"
            warm.start_fork_server()
            print("Starting Prefect's server…", file=sys.stderr)
            stack.enter_context(running_server(listener, server.authorization))

        from qad_agents.waking import waking
        from qad_app.up.runner import serve
        from qad_flows.machines.steward import stewarding

        def on_ready() -> None:
            announce(server)
            stack.enter_context(stewarding(server))
            stack.enter_context(waking(server))
            print(f"qad is up. The Prefect UI is at {server.ui_url}\n{login}", end="")
            print("`qad run` and `qad sweep` now go through it. Ctrl-C stops it.", flush=True)

        warm.use_fork_server()
        stack.callback(announce, None)
        asyncio.run(serve(server, out, on_ready))


def schedules(
    remove: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remove this schedule and its future runs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the sweeps that `qad sweep --cron` has scheduled, or remove one."""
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
        rows = [
            [
                schedule.name,
                "paused"
                if schedule.paused
                else "; ".join(f"{when.cron} ({when.timezone})" for when in schedule.crons),
                json.dumps(schedule.parameters.get("grid")),
            ]
            for schedule in found
        ]
        show_table(["Name", "When", "Grid"], rows)


def add_schedule(
    specs: Sequence["RunSpec"],
    parameters: Mapping[str, Any],
    cron: str,
    timezone: str | None,
    as_json: bool,
) -> None:
    """Schedule a sweep, after checking what would otherwise fail in the night."""
    from tzlocal import get_localzone_name

    from qad_core.runs.folders import check_writable
    from qad_flows import schedules as scheduled

    when = scheduled.Cron(" ".join(cron.split()), timezone or get_localzone_name() or "UTC")
    first = when.next_time()
    check_writable(parameters["out"])
    for path in {spec.data.path for spec in specs}:
        if path and not path.expanduser().exists():
            raise QadError(f"{path} does not exist, so the scheduled sweep could not read it.")
    schedule = scheduled.add(_running_server(), specs[0].data.name, parameters, when)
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
