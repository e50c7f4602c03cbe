"""What qad's HTTP servers and clients share: a listening socket, secrets and their check."""

import re
import secrets
import socket
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import SecretStr

from qad_core.base.errors import QadError
from qad_core.base.files import write_private
from qad_core.base.settings import Settings

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    """Take the port first, so that a taken one is reported before anything slow starts."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise QadError(
            f"Cannot listen on port {port} of {host}: {error.strerror}. Choose another with --port."
        ) from error
    # Accepted sockets inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(application: "ASGIApp", listener: socket.socket) -> None:
    import uvicorn

    from qad_core.base.slow_clients import DeadlineProtocol

    config = uvicorn.Config(
        application,
        http=DeadlineProtocol,
        log_level="warning",
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])


def user_agent() -> dict[str, str]:
    """Return the header that names qad. Some hosts refuse the default one of `requests`."""
    from importlib.metadata import version

    return {"User-Agent": f"qad/{version('qad')} (quantum anomaly detection)"}


def with_body(scope: "Scope", receive: "Receive", body: bytes) -> tuple["Scope", "Receive"]:
    """Return a request, whose own body has been read, with this body for the next application."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> "Message":
        return unread.pop() if unread else await receive()

    headers = dict(scope["headers"]) | {b"content-length": b"%d" % len(body)}
    return {**scope, "headers": list(headers.items())}, replay


def is_local(url: str) -> bool:
    """A proxy from the environment must not see what is meant for this machine."""
    return urlsplit(url).hostname in (LOOPBACK, "localhost", "::1")


def kept_secret(path: Path, prefix: str = "") -> str:
    """Return the secret in a private file, which is made on first use."""
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists() or not path.stat().st_size:
                write_private(path, prefix + secrets.token_urlsafe(32))
        path.chmod(0o600)
        return path.read_text().strip()
    except OSError as error:
        raise QadError(f"Cannot use {path}: {error.strerror}. QAD_HOME sets it.") from error


def bearer_token(name: str, given: SecretStr | None) -> str:
    """Return `given`, the setting QAD_NAME_TOKEN, or else a token that is made once and kept."""
    path = Settings().home / f"{name}-token"
    text = given.get_secret_value().strip() if given else kept_secret(path)
    if not re.fullmatch("[!-~]{16,}", text):
        origin = f"QAD_{name.upper()}_TOKEN" if given else path
        raise QadError(f"{origin} must hold 16 or more ASCII characters, without spaces.")
    return text


def behind_token(
    application: "ASGIApp", token: str, hint: str, open_paths: Collection[str] = ()
) -> "ASGIApp":
    """Answer 401, with a `hint` at where the token is, unless a request carries it."""
    from starlette.datastructures import Headers
    from starlette.responses import JSONResponse

    refusal = JSONResponse(
        {"error": f"Send `Authorization: Bearer TOKEN`. {hint}"},
        status_code=401,
        headers={"WWW-Authenticate": "Bearer"},
    )

    async def guarded(scope: "Scope", receive: "Receive", send: "Send") -> None:
        if scope["type"] != "lifespan" and scope["path"] not in open_paths:
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            right = secrets.compare_digest(given.strip().encode(), token.encode())
            if scheme.lower() != "bearer" or not right:
                return await refusal(scope, receive, send)
        await application(scope, receive, send)

    return guarded
