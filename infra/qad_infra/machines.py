"""Machines by name, rented or the user's own: the state of each, and how to reach it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from qad_core.base.errors import QadError
from qad_infra import leases
from qad_infra.approvals import id_in
from qad_infra.hyperstack import ProviderError
from qad_infra.ledger import reading
from qad_infra.records import Approval, Budget, Lease, LedgerRecord, clock, now
from qad_infra.settings import Host, MachineSettings, load_settings

if TYPE_CHECKING:
    from qad_infra.ssh import CommandResult, Connection

MAX_COMMAND_SECONDS = 24 * 3600
BOOT_SECONDS = 2 * leases.SETTLE.total_seconds()
JOB_USER = "qad"  # On a rented machine. It cannot become root.

State = Literal[
    "awaiting_approval",
    "starting",
    "active",
    "unreachable",
    "deleting",
    "deleted",
    "failed",
    "rejected",
    "expired",
    "refused",
]
WAITING: tuple[State, ...] = "awaiting_approval", "starting"


class Machine(LedgerRecord):
    name: str
    state: State
    detail: str = ""
    approval_id: str | None = Field(default=None, description="Null for the user's own host.")
    flavor: str | None = None
    address: str | None = None
    lease_ends_at: datetime | None = None
    cost: Decimal | None = Field(default=None, description="US dollars so far.")


class Overview(LedgerRecord):
    """What the ledger holds. Nothing is asked of the provider or of any host."""

    budget: Budget
    leases: list[Lease]
    hosts: dict[str, Host]


def overview() -> Overview:
    settings = load_settings()
    with reading() as ledger:
        budget = ledger.budget(settings.spend_cap)
        return Overview(budget=budget, leases=ledger.leases(), hosts=settings.hosts)


def is_known(name: str) -> bool:
    return name in load_settings().hosts or _request(name) is not None


def status(name: str) -> Machine:
    """Look at a machine now. It is `active` once it is set up and a login works."""
    settings = load_settings()
    if name in settings.hosts:
        host = settings.hosts[name]
        trouble = _try_login(name, host)
        state: State = "unreachable" if trouble else "active"
        return Machine(name=name, state=state, detail=trouble or "", address=host.address)
    approval = _known_request(name, settings)
    machine = Machine(
        name=approval.machine,
        state="starting",
        approval_id=approval.id,
        flavor=approval.quote.flavor if approval.quote else None,
    )
    if approval.state == "used":
        return machine.model_copy(update=_lease_status(approval.machine, settings))
    waiting = {
        "pending": {
            "state": "awaiting_approval",
            "detail": f"A person must run `qad approve {approval.id}` or answer in the Prefect "
            f"UI, by {clock(approval.expires_at)}.",
        },
        "approved": {"detail": "It is approved, and `qad up` will create it."},
    }
    ended = {"state": approval.state, "detail": f"Nothing was created. {approval.note}".strip()}
    return machine.model_copy(update=waiting.get(approval.state, ended))


def _lease_status(name: str, settings: MachineSettings) -> dict[str, object]:
    try:
        lease, instance = leases.refresh(name)
        if lease.state == "deleting" and instance and instance.status == "ERROR":
            lease = leases.delete(name, lease.note)
        detail = f"{lease.note} {lease.refusal}".strip()
        detail = detail or (f"The provider says {instance.status!r}." if instance else "")
    except ProviderError as error:
        lease, instance, detail = leases.read(name), None, str(error)
    state: State = "starting"
    if lease.state == "closed":
        state = "deleted" if lease.address else "failed"
    elif lease.state == "deleting":
        state = "deleting"
    elif instance and instance.has_booted and lease.setup == "pending":
        detail = "It has booted, and `qad up` sets it up."
    elif instance and instance.has_booted:
        detail = _try_login(name, _rented_host(lease, settings)) or ""
        state = "starting" if detail else "active"
    if state == "starting" and (now() - lease.started_at).total_seconds() > BOOT_SECONDS:
        state = "unreachable"
    times = {"lease_ends_at": lease.ends_at, "cost": lease.accrued}
    return {"state": state, "detail": detail, "address": lease.address} | times


def wait_active(name: str, timeout: float) -> Machine:
    """Return when there is nothing more to wait for or, after `timeout` seconds, as things are."""
    if not timeout >= 0:
        raise QadError(f"The time to wait is a number of seconds from 0, got {timeout}.")
    deadline, pause = time.monotonic() + timeout, 0.2
    while (machine := status(name)).state in WAITING and time.monotonic() < deadline:
        # Waiting for a person reads only the ledger; a booting machine costs a call each time.
        pause = min(5, pause * 1.5) if machine.lease_ends_at else 0.2
        time.sleep(max(0, min(pause, deadline - time.monotonic())))
    return machine


def lease_of(name: str) -> Lease | None:
    """Return a rented machine's lease, which must be running; None for the user's own host."""
    settings = load_settings()
    if name in settings.hosts:
        return None
    machine = wait_active(name, timeout=0)
    if machine.state != "active":
        raise QadError(f"{machine.name} is not active: {machine.state}. {machine.detail}".strip())
    return leases.read(machine.name)


@contextmanager
def connection(name: str, lease: Lease | None, as_admin: bool = False) -> Iterator["Connection"]:
    from qad_infra.ssh import connect

    settings = load_settings()
    host = _rented_host(lease, settings, as_admin) if lease else settings.hosts[name]
    with connect(lease.name if lease else name, host) as link:
        yield link


def run_command(name: str, command: str, timeout: float) -> "CommandResult":
    if not 0 < timeout <= MAX_COMMAND_SECONDS:
        raise QadError(f"A time limit is above 0 and at most {MAX_COMMAND_SECONDS} s: {timeout}.")
    if not command.strip() or "\0" in command or len(command.encode()) > 20_000:
        raise QadError("A command is a text of 1 to 20,000 bytes, without NUL characters.")
    host = load_settings().hosts.get(name)
    if host and not host.allow_commands:
        raise QadError(
            f"{name} takes runs and sweeps, but no commands. The user can allow them with "
            '"allow_commands": true for this host in QAD_HOSTS.'
        )
    with connection(name, lease := lease_of(name)) as link:
        if lease:
            leases.mark_used(lease.name)
        return link.run(command, timeout)


def _request(name: str) -> Approval | None:
    """Find the request for a machine, by the machine's name or the request's id."""
    with reading() as ledger:
        approval = ledger.approval(id_in(name))
        if approval is None or name not in (approval.id, approval.machine):
            return None
        return ledger.approval(id_in(approval.machine))


def _known_request(name: str, settings: MachineSettings) -> Approval:
    if approval := _request(name):
        return approval
    with reading() as ledger:
        known = [*settings.hosts, *(lease.name for lease in ledger.open_leases())]
    raise QadError(
        f"No machine is named {name!r}. Known: {', '.join(known) or 'none'}. Rent one, or list "
        "your own in QAD_HOSTS."
    )


def _rented_host(lease: Lease, settings: MachineSettings, as_admin: bool = False) -> Host:
    return Host(
        address=lease.address or "",
        user=settings.vm_user if as_admin or lease.setup == "none" else JOB_USER,
        port=settings.vm_ssh_port,
        python=settings.vm_python,
        folder=settings.vm_folder,
        allow_commands=True,
    )


def _try_login(name: str, host: Host) -> str | None:
    from qad_infra.ssh import Unreachable, connect

    try:
        with connect(name, host):
            return None
    except Unreachable as error:
        return str(error)
