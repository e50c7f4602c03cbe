"""`qad up`."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from qad_app.options import Out
from qad_core.base.errors import QadError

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
    """Start a Prefect server with its UI, and serve qad's flows and schedules until Ctrl-C."""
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
            assert server.authorization
            stack.enter_context(running_server(listener, server.authorization))

        from qad_agents.waking import waiting_agents
        from qad_app.up.runner import serve
        from qad_flows.machines.supervisor import supervising

        def on_ready() -> None:
            announce(server)
            stack.enter_context(supervising(server, waiting_agents))
            print(f"qad is up. The Prefect UI is at {server.ui_url}\n{login}", end="")
            print(
                "Runs, sweeps, studies and agents now go through it. Ctrl-C stops it.", flush=True
            )

        warm.use_fork_server()
        stack.callback(announce, None)
        asyncio.run(serve(server, out, on_ready))
