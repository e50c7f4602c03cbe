"""Prefect's settings. It reads them at import, and hands them on to each flow run's process."""

import base64
import getpass
import os
import platform
import re
from pathlib import Path

from requests import certs

from qad_core.base.errors import QadError
from qad_core.base.web import LOOPBACK, kept_secret
from qad_flows.client import OWN_DEPLOYMENT, Server
from qad_flows.presence import prefect_folder


def secret_file() -> Path:
    return prefect_folder() / "secret"


def use_own_server(port: int, database_url: str | None) -> Server:
    origin, login = f"http://{LOOPBACK}:{port}", kept_secret(secret_file(), "qad:")
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]  # They are meant for another server, and some would outrank ours.
    sqlite = f"sqlite+aiosqlite:///{prefect_folder() / 'prefect.db'}"
    unproxied = ",".join(filter(None, [os.getenv("no_proxy") or os.getenv("NO_PROXY"), LOOPBACK]))
    _set(
        PREFECT_API_URL=f"{origin}/api",
        PREFECT_API_AUTH_STRING=login,
        PREFECT_API_SSL_CERT_FILE=str(_one_certificate()),
        PREFECT_SERVER_API_AUTH_STRING=login,
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=origin,
        PREFECT_SERVER_DATABASE_CONNECTION_URL=(
            f"postgresql+asyncpg://{_after_scheme(database_url)}" if database_url else sqlite
        ),
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(prefect_folder() / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        NO_PROXY=unproxied,
        no_proxy=unproxied,
    )
    return Server(f"{origin}/api", origin, OWN_DEPLOYMENT, _basic(login))


def use_other_server(api_url: str) -> Server:
    """Deployments are named after user and host, since their runs use this machine's files."""
    _set()
    login, key = os.getenv("PREFECT_API_AUTH_STRING"), os.getenv("PREFECT_API_KEY")
    api_url = api_url.rstrip("/")
    return Server(
        api_url=api_url,
        ui_url=os.getenv("PREFECT_UI_URL") or api_url.removesuffix("/api"),
        deployment=re.sub(r"[^\w-]", "-", f"{getpass.getuser()}-{platform.node()}"),
        authorization=_basic(login) if login else key and f"Bearer {key}",
    )


def _set(**settings: str) -> None:
    os.environ.update(
        settings,
        PREFECT_HOME=str(prefect_folder()),
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        DO_NOT_TRACK="1",
    )


def _one_certificate() -> Path:
    """Each Prefect client loads every certificate, in 25 ms, even for this server's plain HTTP."""
    first, end, _ = Path(certs.where()).read_bytes().partition(b"-----END CERTIFICATE-----")
    (path := prefect_folder() / "unused.pem").write_bytes(first + end)
    return path


def _basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _after_scheme(database_url: str) -> str:
    scheme, _, rest = database_url.partition("://")
    if scheme not in ("postgres", "postgresql", "postgresql+asyncpg") or not rest:
        raise QadError("The database must be given as postgresql://USER:PASSWORD@HOST/NAME.")
    return rest
