"""What `qad up` does for the agents: it resumes each when its request's outcome is announced.

A note in QAD_HOME says who waits for what, so the wait outlives every process.
"""

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Literal

from pydantic import BaseModel, ValidationError

from qad_agents.records import Rental
from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.base.settings import Settings
from qad_flows.client import Server
from qad_infra import approvals

WAKE_SECONDS = 0.5
LEDGER_SECONDS = 30.0
MOST_RESTARTS = 3


class Waiter(BaseModel):
    format_version: Literal[1] = 1
    flow_run_id: str
    rental: Rental


def wake_on_outcome(flow_run_id: str, rental: Rental) -> None:
    with atomic_file(_folder() / f"{rental.approval_id}.json") as temporary:
        temporary.write_text(Waiter(flow_run_id=flow_run_id, rental=rental).model_dump_json())


@contextmanager
def waking(server: Server) -> Iterator[None]:
    stop, waker = threading.Event(), _Waker(server)

    def watch() -> None:
        troubles: set[str] = set()
        while not stop.wait(WAKE_SECONDS):
            for path in _folder().glob("*.json"):
                try:
                    if waker.tend(Waiter.model_validate_json(path.read_bytes())):
                        path.unlink()
                except (QadError, OSError, ValidationError) as error:
                    if path.name not in troubles and not stop.is_set():
                        print(f"Cannot wake the agents of {path}. {error}", file=sys.stderr)
                    troubles.add(path.name)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


class _Waker:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._restarts: Counter[str] = Counter()
        self._ledger_due: dict[str, float] = {}

    def tend(self, waiter: Waiter) -> bool:
        """Return whether the flow run has ended for good."""
        run_id = waiter.flow_run_id
        wanted = {"flow_runs": {"id": {"any_": [run_id]}}}
        found = self._server.request("POST", "/flow_runs/filter", wanted)
        state = found[0]["state_type"] if found else "CANCELLED"
        if state == "PAUSED" and self._announced(waiter.rental):
            self._server.set_state(run_id, "SCHEDULED")
        elif state == "CRASHED" and self._restarts[run_id] < MOST_RESTARTS:
            self._restarts[run_id] += 1  # A machine may be running, and billed, for it.
            self._server.set_state(run_id, "SCHEDULED")
        elif state in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED"):
            with suppress(QadError):  # Nobody is left to use a machine that is approved later.
                approvals.reject(waiter.rental.approval_id, "The search that asked has stopped.")
            return True
        return False

    def _announced(self, rental: Rental) -> bool:
        # An event that was not yet stored dies with a killed server, so the ledger backs it up.
        if monotonic() >= self._ledger_due.get(rental.approval_id, 0):
            self._ledger_due[rental.approval_id] = monotonic() + LEDGER_SECONDS
            if approvals.read(rental.approval_id).announced:
                return True
        wanted = {
            "event": {"prefix": ["qad.provision."]},
            "resource": {"id": [f"qad.machine.{rental.machine}"]},
        }
        return bool(self._server.request("POST", "/events/filter", {"filter": wanted})["events"])


def _folder() -> Path:
    return Settings().private_folder("agents") / "waiting"
