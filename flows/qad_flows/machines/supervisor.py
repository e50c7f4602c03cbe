"""What `qad up` does for machines: it wakes answered flow runs, reaps, and says what still runs."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qad_core.base.errors import QadError
from qad_flows.client import Server
from qad_flows.machines import gate
from qad_infra import approvals, reaper
from qad_infra.ledger import transaction
from qad_infra.records import Approval

WAKE_SECONDS = 0.5
REAP_SECONDS = 30.0
MOST_RESTARTS = 3


@contextmanager
def supervising(server: Server) -> Iterator[None]:
    stop = threading.Event()

    def repeat(work: Callable[[], None], seconds: float) -> None:
        last_trouble = None
        while not stop.is_set():
            try:
                work()
            except (QadError, OSError) as error:
                if str(error) != last_trouble and not stop.is_set():
                    _say(last_trouble := str(error))
            stop.wait(seconds)

    def reconcile_then_reap() -> None:
        try:
            _say(*reaper.reconcile().lines())
        except QadError as error:
            _say(str(error))
        stop.wait(REAP_SECONDS)
        repeat(lambda: _say(*reaper.reap().news()), REAP_SECONDS)

    threading.Thread(target=repeat, args=(_Waker(server), WAKE_SECONDS), daemon=True).start()
    threading.Thread(target=reconcile_then_reap, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
        _name_running_machines()


class _Waker:
    """Brings each request's flow run to its end. Every step of those flows is safe to repeat."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._answered: set[str] = set()
        self._restarts: Counter[str] = Counter()

    def __call__(self) -> None:
        with transaction() as ledger:
            unfinished = [approval for approval in ledger.approvals() if not approval.announced]
        for approval in unfinished:
            self._tend(approval)
        self._answered = {approval.id for approval in unfinished if approval.state != "pending"}

    def _tend(self, approval: Approval) -> None:
        wanted = {"flow_runs": {"id": {"any_": [approval.flow_run_id]}}}
        found = self._server.request("POST", "/flow_runs/filter", wanted)
        state = found[0]["state_type"] if found else "CANCELLED"
        # An answer from the UI resumes its own flow run, so it gets one round to do so.
        if state == "PAUSED" and approval.id in self._answered:
            self._schedule(approval)
        elif state in ("CANCELLED", "CANCELLING"):
            self._give_up(approval, "Its flow run was cancelled.")
        elif (
            state in ("CRASHED", "FAILED", "COMPLETED")
            and not approvals.read(approval.id).announced
        ):
            self._restarts[approval.id] += 1
            if self._restarts[approval.id] <= MOST_RESTARTS:
                self._schedule(approval)
            else:
                self._give_up(approval, "Its flow run keeps failing.")

    def _schedule(self, approval: Approval) -> None:
        body = {"state": {"type": "SCHEDULED", "name": "Resuming"}, "force": True}
        self._server.request("POST", f"/flow_runs/{approval.flow_run_id}/set_state", body)

    def _give_up(self, approval: Approval, why: str) -> None:
        approval = approvals.refuse(approval.id, why)
        gate.conclude(approval, "interrupted" if approval.state == "used" else approval.state, why)


def _name_running_machines() -> None:
    with transaction() as ledger:
        running, timer = ledger.open_leases(), ledger.fact("timer")
    if running:
        who = f"A {timer} timer runs" if timer else "No timer is set, so you must run"
        _say(
            "These machines are still billed:",
            *map(reaper.describe, running),
            f"{who} `qad vm reap`, which deletes each at the end of its lease.",
        )


def _say(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)
