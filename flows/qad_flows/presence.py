"""How other processes find a running `qad up`: a file in QAD_HOME, locked while it lives.

The system drops the lock when its holder dies, so a killed `qad up` does not count as running.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING

from qad_core.base.errors import QadError
from qad_core.base.settings import Settings

if TYPE_CHECKING:
    from qad_flows.client import Server

FORMAT_VERSION = 1
_LOCK_SECONDS = 0.5  # Longer than `find_server` ever holds the lock.


def prefect_folder() -> Path:
    return Settings().private_folder("prefect")


def report_link(flow_run_id: str) -> Path:
    """A symbolic link to a flow run's report, by which `qad up` serves it."""
    return prefect_folder() / "reports" / flow_run_id


def _open_private(path: Path) -> IO[str]:
    """Open a file that only its owner can read, to read and append."""
    stream = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "a+")
    os.fchmod(stream.fileno(), 0o600)
    stream.seek(0)
    return stream


def find_server() -> "Server | None":
    """Return the server of a running `qad up`, or None if there is none or it is not ready."""
    path = Settings().home / "prefect" / "up.json"
    if not _can_lock() or not os.path.exists(path):  # noqa: PTH110 (Path's raises without access)
        return None
    with path.open() as stream:
        if _lock(stream, shared=True) or not (text := stream.read()):
            return None
    from qad_flows.client import Server

    facts = json.loads(text)
    if facts.pop("format_version") != FORMAT_VERSION:
        raise QadError("The running `qad up` is another version of qad. Restart it.")
    return Server(**facts)


@contextmanager
def claim() -> Iterator[Callable[["Server | None"], None]]:
    """Be QAD_HOME's only `qad up`. Yield the function that announces its server, or none."""
    if not _can_lock():
        raise QadError(
            "`qad up` needs Linux or macOS; on Windows, use WSL. Runs, sweeps, studies and "
            "detectors work without it."
        )
    folder = prefect_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stream = _open_private(folder / "up.json")
    except OSError as error:
        raise QadError(f"Cannot use {folder}: {error.strerror}. QAD_HOME sets it.") from error

    def announce(server: "Server | None") -> None:
        stream.truncate(0)
        if server:
            stream.write(json.dumps({"format_version": FORMAT_VERSION, **asdict(server)}))
            stream.flush()

    with stream:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not _lock(stream, shared=False):
            if time.monotonic() > deadline:
                where = f", at {server.ui_url}" if (server := find_server()) else ""
                raise QadError(f"`qad up` is already running for {folder.parent}{where}.")
            time.sleep(0.05)
        try:
            announce(None)
            yield announce
        finally:
            announce(None)


def _can_lock() -> bool:
    try:
        import fcntl  # noqa: F401
    except ImportError:  # Windows
        return False
    return True


def _lock(stream: IO[str], shared: bool) -> bool:
    import fcntl

    try:
        fcntl.flock(stream, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
