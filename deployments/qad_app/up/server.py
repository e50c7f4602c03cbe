"""Prefect's server on a thread of this process, so that it cannot outlive `qad up`."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from qad_core.base.errors import QadError


@contextmanager
def running_server(listener: socket.socket, authorization: str) -> Iterator[None]:
    import uvicorn
    from prefect.server.api.server import create_app

    from qad_app.up.form_limits import limiting_forms
    from qad_app.up.reports import serving_reports
    from qad_app.up.sqlite import waiting_for_sqlite
    from qad_flows.machines.resume_filter import ResumeFilter

    asyncio.run(_check_database())
    app = ResumeFilter(limiting_forms(waiting_for_sqlite(create_app())), authorization)
    config = uvicorn.Config(
        serving_reports(app, authorization), log_level="warning", timeout_graceful_shutdown=3
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.05)
            if not thread.is_alive():
                raise QadError("Prefect's server did not start; its own message is above.")
        yield
    finally:
        server.should_exit = True
        thread.join(20)


async def _check_database() -> None:
    """Connect once, since the server would report a wrong address with pages of traceback."""
    from prefect.server.database import provide_database_interface

    try:
        engine = await provide_database_interface().engine()
        async with engine.connect():
            pass
        await engine.dispose()
    except Exception as error:  # Each driver has its own.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise QadError(f"Cannot connect to Prefect's database: {cause}") from error
