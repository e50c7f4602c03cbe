"""Streamable HTTP, on loopback only, behind a bearer token and checks of Host and Origin."""

import sys
from typing import TYPE_CHECKING

from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

from qad_core.base import web
from qad_mcp.access import url

if TYPE_CHECKING:
    from qad_mcp.server import QadServer


def application(server: "QadServer", token: str, port: int) -> ASGIApp:
    hosts = [f"{name}:{port}" for name in (web.LOOPBACK, "localhost")]
    origins = [f"http://{host}" for host in hosts]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
    # Plain JSON replies: a report is larger than the events that clients take from a stream.
    inner = server.streamable_http_app(
        transport_security=security, json_response=True, json_cancel_on_disconnect=True
    )
    return web.behind_token(inner, token, "`qad mcp --http --config` prints it.")


def serve(server: "QadServer", token: str, port: int) -> None:
    listener = web.listen(port)
    port = listener.getsockname()[1]
    guarded = application(server, token, port)
    print(f"Serving MCP at {url(port)}", file=sys.stderr, flush=True)
    web.serve(guarded, listener)
