"""The agents that `qad up` resumes when their request's outcome is announced.

A note in QAD_HOME says who waits for what, so the wait outlives every process.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from qad_agents.records import Rental
from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.base.settings import Settings
from qad_flows.client import Server
from qad_flows.waker import Wait
from qad_infra import approvals, leases


class WaitingNote(BaseModel):
    format_version: Literal[1] = 1
    flow_run_id: str
    rental: Rental


def wake_on_outcome(flow_run_id: str, rental: Rental) -> None:
    with atomic_file(_folder() / f"{rental.approval_id}.json") as temporary:
        temporary.write_text(WaitingNote(flow_run_id=flow_run_id, rental=rental).model_dump_json())


def waiting_agents() -> Iterator[Wait]:
    for path in _folder().glob("*.json"):
        try:
            yield _AgentWait(path)
        except FileNotFoundError:
            continue
        except (OSError, ValidationError):
            _warn_once(path)


class _AgentWait(Wait):
    restart_after = ("CRASHED",)  # A machine may be running, and billed, for it.

    def __init__(self, path: Path) -> None:
        note = WaitingNote.model_validate_json(path.read_bytes())
        self._path, self._rental, self.flow_run_id = path, note.rental, note.flow_run_id

    def is_over(self, server: Server) -> bool:
        wanted = {
            "event": {"prefix": ["qad.provision."]},
            "resource": {"id": [f"qad.machine.{self._rental.machine}"]},
        }
        events = server.request("POST", "/events/filter", {"filter": wanted})["events"]
        # A killed server loses the events that it had not stored yet.
        return bool(events) or approvals.read(self._rental.approval_id).announced

    def is_needed(self) -> bool:
        return True

    def end(self, cancelled: bool) -> None:
        with suppress(QadError):  # The lease still ends, if the ledger cannot take this.
            leases.withdraw(self._rental.approval_id, "The search that asked has stopped.")
        self._path.unlink(missing_ok=True)


@cache
def _warn_once(path: Path) -> None:
    print(f"Cannot read {path}, so the agents that it names are not resumed.", file=sys.stderr)


def _folder() -> Path:
    return Settings().private_folder("agents") / "waiting"
