"""Streamable HTTP, on loopback only, behind a bearer token and checks of Host and Origin."""

import secrets
import socket
import sys
from typing import TYPE_CHECKING

import uvicorn
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from qad_core.base.errors import QadError
from qad_mcp.access import HOST, url

if TYPE_CHECKING:
    from qad_mcp.server import QadServer


def application(server: "QadServer", token: str, port: int) -> ASGIApp:
    hosts = [f"{name}:{port}" for name in (HOST, "localhost")]
    origins = [f"http://{host}" for host in hosts]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
    # Plain JSON replies: a report is larger than the events that clients take from a stream.
    inner = server.streamable_http_app(
        transport_security=security, json_response=True, json_cancel_on_disconnect=True
    )
    refusal = JSONResponse(
        {"error": "Send `Authorization: Bearer TOKEN`. `qad mcp --http --config` prints it."},
        status_code=401,
        headers={"WWW-Authenticate": "Bearer"},
    )

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            right = secrets.compare_digest(given.strip().encode(), token.encode())
            if scheme.lower() != "bearer" or not right:
                return await refusal(scope, receive, send)
        await inner(scope, receive, send)

    return guarded


def serve(server: "QadServer", token: str, port: int) -> None:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise QadError(f"Cannot listen on port {port}: {error.strerror}. Give --port.") from error
    # Accepted sockets inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    port = listener.getsockname()[1]
    config = uvicorn.Config(
        application(server, token, port),
        log_level="warning",
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    print(f"Serving MCP at {url(port)}", file=sys.stderr, flush=True)
    uvicorn.Server(config).run([listener])
