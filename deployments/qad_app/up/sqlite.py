"""Make requests that create runs or change deployments wait for SQLite's write lock.

Prefect reads and then writes in one deferred transaction, which SQLite refuses at once if anyone
wrote in between. Under load, 20 runs started together then fail however often they are retried.
"""

from contextvars import ContextVar
from typing import Any

from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import get_current_settings

_WRITING = ContextVar("writing", default=False)
_WRITING_POSTS = ("/create_flow_run", "/deployments/", "_deployment", "/schedules")


class _Waiting(AioSqliteConfiguration):
    def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
        return super().begin_transaction(session, with_for_update or _WRITING.get())


def waiting_for_sqlite(app: Any) -> Any:
    """Wrap the server's ASGI app. With another database, it is returned as it is."""
    secret = get_current_settings().server.database.connection_url
    if secret is None or not (url := secret.get_secret_value()).startswith("sqlite"):
        return app
    set_database_config(_Waiting(connection_url=url))

    async def marked(scope: dict[str, Any], receive: Any, send: Any) -> None:
        method, path = scope.get("method"), scope.get("path", "")
        changes = method in ("DELETE", "PATCH") and "/deployments/" in path
        _WRITING.set(changes or (method == "POST" and path.endswith(_WRITING_POSTS)))
        await app(scope, receive, send)

    return marked
