"""What `qad up` does in the background: it wakes flow runs, deletes machines that are due, and
keeps each machine's flow runs true."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from qad_core.base.errors import QadError
from qad_flows.client import FINAL, Server
from qad_flows.machines import gate
from qad_flows.waker import Wait, Waker
from qad_infra import approvals, leases, reaper
from qad_infra.ledger import reading
from qad_infra.records import Approval, Lease, now

ROUND_SECONDS = 0.5
REAP_SECONDS = 30.0
# Prefect ends a cancelled run twice, from its process and then from the runner, which waits up to
# 30 s for that process. The second time replaces whatever was written in between.
STATE_SETTLES = timedelta(minutes=1)


@contextmanager
def supervising(server: Server, *other_waits: Callable[[], Iterable[Wait]]) -> Iterator[None]:
    stop, waker = threading.Event(), Waker(server, [_unfinished_requests, *other_waits])

    def repeat(work: Callable[[], None]) -> None:
        last_trouble = None
        while not stop.is_set():
            try:
                work()
            except (QadError, OSError) as error:
                if str(error) != last_trouble and not stop.is_set():
                    _say(last_trouble := str(error))
            stop.wait(ROUND_SECONDS)

    for work in (waker, _ReapWhenDue(), lambda: _update_flow_runs(server)):
        threading.Thread(target=repeat, args=[work], daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        with suppress(QadError, OSError):
            waker()  # Stopping has cancelled the start of any machine that was booting.
        with suppress(QadError):
            if _due():
                _say("Deleting the machines that are due…")
                _say(*reaper.reap().news())
                _update_flow_runs(server)
        _name_running_machines()


class _RequestWait(Wait):
    """A request whose flow run has not announced its outcome."""

    restart_after = "CRASHED", "FAILED", "COMPLETED"

    def __init__(self, approval: Approval) -> None:
        self._approval, self.flow_run_id = approval, approval.flow_run_id

    def is_over(self, server: Server) -> bool:
        return self._approval.state != "pending"

    def is_needed(self) -> bool:
        return not approvals.read(self._approval.id).announced

    def end(self, cancelled: bool) -> None:
        why = "Its flow run was cancelled." if cancelled else "Its flow run keeps failing."
        approval = leases.withdraw(self._approval.id, why)
        gate.conclude(approval, "interrupted" if approval.state == "used" else approval.state, why)


def _unfinished_requests() -> list[_RequestWait]:
    with reading() as ledger:
        return [_RequestWait(each) for each in ledger.approvals() if not each.announced]


class _ReapWhenDue:
    """Reaps at intervals, and as soon as another machine is due."""

    def __init__(self) -> None:
        self._reaped_at: float | None = None
        self._due: set[str] = set()
        self._said: list[str] = []

    def __call__(self) -> None:
        due_before, self._due, last = self._due, _due(), self._reaped_at
        if last is None or self._due - due_before or time.monotonic() - last > REAP_SECONDS:
            self._reaped_at = time.monotonic()
            lines = reaper.reconcile().lines() if last is None else reaper.reap().news()
            _say(*(line for line in lines if line not in self._said))
            self._said = lines


def _due() -> set[str]:
    with reading() as ledger:
        return {lease.name for lease in ledger.open_leases() if lease.due}


def _update_flow_runs(server: Server) -> None:
    """A flow run ends long before its machine does, and would say "Active" for ever."""
    with reading() as ledger:
        ended = {
            each.name: each for each in ledger.leases() if each.state in ("deleting", "closed")
        }
        used = [each for each in ledger.approvals() if each.announced and each.state == "used"]
    for approval in used:
        lease = ended.get(approval.machine)
        if lease and approval.shown != (shown := f"{lease.state} {lease.refusal}"):
            found = server.flow_runs(id={"any_": [approval.flow_run_id]})
            if not found or _has_settled(server, found[0], approval, lease):
                approvals.update(approval.id, shown=shown)


def _has_settled(server: Server, run: dict[str, Any], approval: Approval, lease: Lease) -> bool:
    """Make a finished flow run describe its machine, and say whether it has done so for a while."""
    state = run["state"]
    if state["type"] not in FINAL:
        return False
    if state["message"] != lease.describe():
        _show(server, run["id"], state["type"], approval, lease)
        return False
    return now() - datetime.fromisoformat(state["timestamp"]) > STATE_SETTLES


def _show(server: Server, run_id: str, state: str, approval: Approval, lease: Lease) -> None:
    gone = lease.state == "closed"
    if gone and approval.action == "teardown":
        state = "COMPLETED"
    name = "Deleting" if not gone else "Deleted" if state == "COMPLETED" else None
    server.set_state(run_id, state, lease.describe(), name=name, force=True)
    line = {"name": "qad", "level": logging.INFO, "message": lease.describe(), "timestamp": now()}
    server.request("POST", "/logs/", [line | {"flow_run_id": run_id}])  # The page opens on its log.


def _name_running_machines() -> None:
    with reading() as ledger:
        running, timer = ledger.open_leases(), ledger.fact("timer")
    if running:
        who = f"A {timer} timer runs" if timer else "No timer is set, so you must run"
        _say(
            "These machines are still billed:",
            *map(Lease.describe, running),
            f"{who} `qad vm reap`, which deletes each at the end of its lease.",
        )


def _say(*lines: str) -> None:
    with suppress(OSError):  # A log on a full disk must not stop the reaper.
        for line in lines:
            print(line, file=sys.stderr, flush=True)
