"""`qad mcp`."""

import json
import signal
from pathlib import Path
from typing import Annotated

import typer

from qad_core.base.errors import QadError

_PORT = 8765


def mcp(
    workspace: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="The only folder that clients can read data from; runs go into its `runs`. By "
            "default, the current one.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep runs here, not in the workspace.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="One more file that clients can read.")
    ] = None,
    direct: Annotated[
        bool,
        typer.Option("--direct", help="Work in this server, even while `qad up` is running."),
    ] = False,
    http: Annotated[
        bool, typer.Option("--http", help="Serve streamable HTTP on loopback, not stdio.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Of --http: {_PORT}, or 0 for a free one.")
    ] = None,
    config: Annotated[
        bool, typer.Option("--config", help="Print a client's configuration, and do not serve.")
    ] = False,
) -> None:
    """Serve qad's tools to MCP clients."""
    if port is not None and not http:
        raise QadError("--port belongs to the HTTP transport, so it needs --http.")
    port = _PORT if port is None else port
    if config:
        from qad_mcp import access

        paths = {"--out": out, "--data": data}
        options = [f"{name}={path.absolute()}" for name, path in paths.items() if path]
        options += ["--direct"] if direct else []
        found = access.http_config(port) if http else access.stdio_config(_root(workspace), options)
        print(json.dumps(found, indent=2))
        return

    from qad_mcp.streams import take_stdout

    wire = take_stdout()  # First, since a library may print while it is imported.
    root = _root(workspace)

    import anyio

    from qad_mcp import access, web
    from qad_mcp.server import QadServer
    from qad_mcp.workspace import Workspace

    server = QadServer(Workspace(root, out, data), direct)
    for number in (signal.SIGINT, signal.SIGTERM):  # An exception would wait for a line on stdin.
        signal.signal(number, signal.SIG_DFL)
    if http:
        web.serve(server, access.token(), port)
    else:
        anyio.run(server.serve_stdio, wire)


def _root(workspace: Path | None) -> Path:
    # Clients often start a server in the root or the home folder, which would open all of it.
    if workspace is None and Path.home().resolve().is_relative_to(Path.cwd()):
        raise QadError(
            f"Clients could read every file under {Path.cwd()}. Name a folder with --workspace."
        )
    root = (workspace or Path.cwd()).expanduser().absolute()
    if not root.is_dir():
        raise QadError(f"The workspace {root} is not a folder. Create it, or name another.")
    return root
