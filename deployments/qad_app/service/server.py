"""Start the application that suits a model file, behind its guards."""

import sys
from ipaddress import ip_address
from pathlib import Path

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from qad_app.service.monitoring import monitored
from qad_core.base import web
from qad_core.base.model_file import model_kind
from qad_core.base.settings import Settings


class ServeSettings(Settings):
    serve_token: SecretStr | None = None


def serve_model(
    path: Path,
    host: str,
    port: int,
    max_bytes: int,
    access_log: bool = True,
    state: Path | None = None,
) -> None:
    settings = ServeSettings()
    with web.listen(port, host) as listener:
        address, port = listener.getsockname()[:2]
        local = ip_address(address).is_loopback
        needed = settings.serve_token or not local
        token = web.bearer_token("serve", settings.serve_token) if needed else None
        shown = f"[{address}]" if ":" in address else address
        application = guarded(create_app(path, state), max_bytes, token, shown)
        print(f"Serving {path} at http://{shown}:{port}", file=sys.stderr, flush=True)
        if token:
            source = "QAD_SERVE_TOKEN" if settings.serve_token else settings.home / "serve-token"
            print(f"Clients must send the token in {source}.", file=sys.stderr, flush=True)
        web.serve(monitored(application, access_log), listener)


def create_app(path: Path, state: Path | None = None) -> ASGIApp:
    if model_kind(path) == "eeg" and state is None:
        from qad_app.eeg import api

        return api.create_app(path)
    from qad_app.service.routes import scoring_app

    return scoring_app(path, state)


def guarded(application: ASGIApp, max_bytes: int, token: str | None, address: str) -> ASGIApp:
    """Without a token, only this machine's programs get in, and not a page in its browser."""
    application = RequestBodyLimitMiddleware(application, max_bytes)
    if token is not None:
        hint = "`qad serve` says where it is."
        return web.behind_token(application, token, hint, open_paths=["/health", "/docs"])
    return TrustedHostMiddleware(_same_origin(application), [address, "localhost"])


def _same_origin(application: ASGIApp) -> ASGIApp:
    refusal = JSONResponse({"detail": "Pages of other sites may not call this service."}, 403)

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if headers.get("origin") not in (None, f"http://{headers['host']}"):
                return await refusal(scope, receive, send)
        await application(scope, receive, send)

    return checked
