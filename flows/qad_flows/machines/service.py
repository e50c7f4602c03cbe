"""What a tool may do with machines. Nothing here can approve, or takes the passphrase.

Each function raises `QadError` with what to mend, returns a Pydantic model, and leaves Prefect
unimported. `machine` is a rented machine's name, its approval's id, or a host in QAD_HOSTS.
"""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from qad_core.base.errors import QadError
from qad_flows.presence import find_server
from qad_infra import approvals, machines
from qad_infra.costs import CostEstimate, Hours, estimate_cost
from qad_infra.machines import Machine
from qad_infra.records import Approval, LedgerRecord, Quote
from qad_infra.ssh import CommandResult

if TYPE_CHECKING:
    from qad_core.runs.presets import Source
    from qad_core.runs.store import SavedRun
    from qad_core.sweeps.grid import Grid
    from qad_flows.client import Server
    from qad_infra.remote.runner import Watcher

__all__ = [
    "CommandResult",
    "CostEstimate",
    "Machine",
    "PendingApproval",
    "estimate_cost",
    "provision_vm",
    "run_on_machine",
    "ssh_run",
    "start_on_machine",
    "teardown_vm",
    "wait_active",
]


class PendingApproval(LedgerRecord):
    """A request that waits for a person. Nothing has been created or deleted."""

    approval_id: str
    action: Literal["provision", "teardown"]
    machine: str = Field(description="The name to give to the other machine tools.")
    question: str = Field(description="What the person is asked.")
    quote: Quote | None
    expires_at: datetime
    flow_run_id: str
    page: str = Field(description="The flow run in the Prefect UI.")
    next_step: str


def provision_vm(
    flavor: str, hours: Hours = 1, purpose: str = "", delete_after_run: bool = False
) -> PendingApproval:
    """Ask a person to rent a machine, and return at once. `wait_active` tells how it ends.

    The machine is deleted when its lease ends or, with `delete_after_run`, as soon as the results
    of its first run or sweep are home. Neither deletion takes a second approval.
    """
    server = _server()
    quote = approvals.check_provision(flavor, hours)
    request = {"purpose": purpose[: approvals.MAX_PURPOSE], "delete_after_run": delete_after_run}
    flow_run_id = server.start("provision", request | {"flavor": flavor, "hours": float(hours)})
    return _pending(approvals.ask_provision(flow_run_id, quote, purpose, delete_after_run), server)


def teardown_vm(machine: str, purpose: str = "") -> PendingApproval:
    """Ask a person to delete a rented machine and its data early, and return at once."""
    server = _server()
    lease = approvals.check_teardown(machine)
    request = {"machine": lease.name, "purpose": purpose[: approvals.MAX_PURPOSE]}
    flow_run_id = server.start("teardown", request)
    return _pending(approvals.ask_teardown(flow_run_id, lease, purpose), server)


def wait_active(machine: str, timeout: float = 30) -> Machine:
    """Wait up to `timeout` seconds for a machine to be approved, boot and accept a login.

    Running out of time is no error: the state is then `awaiting_approval` or `starting`.
    """
    return machines.wait_active(machine, timeout)


def ssh_run(machine: str, command: str, timeout: float = 60) -> CommandResult:
    """Run a shell command on an active machine, and kill it after `timeout` seconds.

    Each stream is cut to its first and last 8 KiB. The user's own hosts take commands only where
    the settings allow it.
    """
    return machines.run_command(machine, command, timeout)


def start_on_machine(
    machine: str,
    spec: "Source",
    grid: "Grid | None" = None,
    *,
    out: Path | str = "runs",
    search_id: str | None = None,
) -> str:
    """Start `run_on_machine` as a flow run, and return its id at once.

    Follow or cancel it as any other flow run; `find_flow_run` then finds its folder in `out`.
    """
    from qad_core.runs.presets import spec_tree

    server = _server()
    machines.lease_of(machine)
    job = {"machine": machine, "spec": spec_tree(spec), "grid": grid, "search_id": search_id}
    place = {"out": out, "folder": Path.cwd()}
    return server.start("on-machine", job | place | {"sweep": grid is not None})


def run_on_machine(
    machine: str,
    spec: "Source",
    grid: "Grid | None" = None,
    *,
    out: Path | str = "runs",
    search_id: str | None = None,
    flow_run_id: str | None = None,
    watcher: "Watcher | None" = None,
) -> "SavedRun":
    """Run a spec on an active machine, and return the run's folder once it is home in `out`.

    With a `grid` or a `search_id` it is a sweep. A search's trials join the local search, which is
    confirmed here. This blocks, and needs no server; `watcher` follows the job and can stop it.
    """
    from qad_infra.remote.job import prepare
    from qad_infra.remote.runner import Watcher, run_job

    machines.lease_of(machine)
    job = prepare(spec, grid, Path(out).absolute(), search_id, flow_run_id)
    return run_job(machine, job, watcher or Watcher())


def _server() -> "Server":
    if server := find_server():
        return server
    raise QadError("Machines are handled by Prefect flows. The user must start `qad up` first.")


def _pending(approval: Approval, server: "Server") -> PendingApproval:
    return PendingApproval(
        approval_id=approval.id,
        **approval.model_dump(include={"action", "machine", "quote", "expires_at", "flow_run_id"}),
        question=approval.question,
        page=server.page(approval.flow_run_id),
        next_step=approval.next_step(server.page),
    )
