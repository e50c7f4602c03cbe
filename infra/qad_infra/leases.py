"""A rented machine from approval to deletion. Each step can be repeated, by any process.

The provider has no idempotency key, so an approval buys at most one create call whose outcome is
unknown. After that the machine is looked for by name, and never asked for again.

Spending is written to the ledger before the provider is called. A deletion is sent first and
written afterwards, so that a full disk cannot keep a machine running.
"""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError
from qad_infra import approvals, keys, lease_keys, timer
from qad_infra.costs import quote
from qad_infra.hyperstack import Hyperstack, Instance, ProviderError
from qad_infra.images import choose_image
from qad_infra.ledger import Ledger, LedgerError, over_cap, reading, transaction
from qad_infra.records import Approval, Lease, dollars, now
from qad_infra.settings import MachineSettings, load_settings, state_folder

# How long a machine may take to appear in the provider's list before it is taken not to exist.
SETTLE = timedelta(minutes=15)
POLL_SECONDS = (0.1, 0.2, 0.5, 1, 2, 3, 5, 8, 10, 15)

LEASE_ENDED = "Its lease ended."
_APPROVED = "Its deletion was approved."


def read(name: str) -> Lease:
    with reading() as ledger:
        return _find(ledger, name)


def carry_out(approval_id: str) -> Approval:
    """Do what was approved, or finish doing it. Any other request is returned as it is."""
    approval = approvals.read(approval_id)
    if approval.state == "approved":
        try:
            approval = _use(approval)
        except LedgerError:
            if approval.action == "teardown":
                delete(approval.machine, _APPROVED)
            raise
        except (QadError, OSError) as error:
            return approvals.refuse(approval_id, str(error))
    if approval.state == "used" and approval.action == "provision":
        _create(read(approval.machine))
    elif approval.state == "used":
        delete(approval.machine, _APPROVED)
    return approval


def _use(approval: Approval) -> Approval:
    """Spend the approval, check the cap, reserve the money and set the timer, all or none."""
    if approved := approval.quote:
        settings = load_settings()
        current = quote(approved.flavor, approved.hours, _in_region(settings, approved.region))
        if current.total > approved.total:
            raise QadError(f"The price rose to {dollars(current.total)} after it was approved.")
    with transaction() as ledger:
        approval = approvals.find(ledger, approval.id)
        if approval.state != "approved":
            return approval
        if approved is None:
            _mark_deleting(ledger, approval.machine, _APPROVED)
            return ledger.save_approval(approval, state="used")
        if refusal := over_cap(approved.total, ledger.budget(settings.spend_cap)):
            raise QadError(refusal)
        provider = Hyperstack.from_settings(settings)
        timer.arm(ledger, settings.reaper)
        lease_keys.keep(approval.machine, provider)
        lease = Lease(name=approval.machine, quote=approved, started_at=now(), setup="pending")
        ledger.save_lease(lease, unused=True, delete_after_run=approval.delete_after_run)
        return ledger.save_approval(approval, state="used")


def _in_region(settings: MachineSettings, region: str) -> MachineSettings:
    return settings.model_copy(update={"vm_region": region})


def _create(lease: Lease) -> None:
    if lease.state != "reserved":
        return
    try:
        provider = lease_keys.provider_of(lease.name)
        body = _prepare(lease, provider)
    except QadError as error:
        _close(lease.name, "reserved", f"It was never created. {error}")
        return
    with transaction() as ledger:
        lease = _find(ledger, lease.name)
        if lease.state != "reserved":
            return
        ledger.save_lease(lease, state="creating", started_at=now())
    try:
        instance = provider.create(body)
    except ProviderError as error:
        if error.refused:
            for state in ("creating", "deleting"):  # It may have been cancelled meanwhile.
                _close(lease.name, state, f"It was never created. {error}")
        else:
            _change(lease.name, "creating", note=f"{error} It may exist; qad keeps looking.")
    else:
        if (lease := attach(lease.name, instance, provider)).state == "deleting":
            delete(lease.name, lease.note)


def _prepare(lease: Lease, provider: Hyperstack) -> dict[str, Any]:
    settings, region = load_settings(), lease.quote.region
    environment = f"qad-{region.lower()}"
    key_name = f"{environment}-{keys.key_id()}"
    provider.ensure_environment(environment, region)
    provider.ensure_keypair(key_name, environment, keys.public_key())
    ssh_only = {
        "direction": "ingress",
        "protocol": "tcp",
        "ethertype": "IPv4",
        "remote_ip_prefix": str(settings.vm_ssh_from),
        "port_range_min": settings.vm_ssh_port,
        "port_range_max": settings.vm_ssh_port,
    }
    return {
        "name": lease.name,
        "environment_name": environment,
        "key_name": key_name,
        "flavor_name": lease.quote.flavor,
        "image_name": choose_image(provider, lease.quote),
        "assign_floating_ip": True,
        "enable_port_randomization": False,
        "labels": ["qad"],
        "security_rules": [ssh_only],
    }


def attach(name: str, instance: Instance, provider: Hyperstack | None = None) -> Lease:
    """Record that a lease's machine exists. One whose money was already released must go."""
    with transaction() as ledger:
        lease = _find(ledger, name)
        if lease.state == "creating":
            return ledger.save_lease(lease, state="running", instance_id=instance.id, note="")
        if lease.state == "deleting" and lease.instance_id is None:
            return ledger.save_lease(lease, instance_id=instance.id)
        if lease.state == "closed" and provider:
            lease_keys.keep(name, provider)
            note = "It turned up after its lease was closed."
            changes = {"state": "deleting", "instance_id": instance.id, "closed_at": None}
            return ledger.save_lease(lease, note=note, seen=False, **changes)
        return lease


def mark_set_up(name: str) -> Lease:
    return _change(name, "running", setup="done")


def mark_used(name: str) -> None:
    """Call this before anything of the user's goes to a machine. It then no longer counts as
    empty, so a later failure does not delete it."""
    lease = read(name)
    if lease.unused:
        lease = _change(name, "running", unused=False)
    if lease.state != "running":
        raise QadError(lease.describe())


def refresh(name: str) -> tuple[Lease, Instance | None]:
    """Bring a lease up to date with the provider, and return it with its machine."""
    lease = read(name)
    instance = _look_up(lease)
    return _record(lease, instance), instance


def _look_up(lease: Lease) -> Instance | None:
    def find(provider: Hyperstack) -> Instance | None:
        found = None if lease.instance_id is None else provider.get(lease.instance_id)
        return found or next((i for i in provider.search(lease.name) if i.name == lease.name), None)

    if lease.state in ("reserved", "closed"):
        return None
    return lease_keys.with_provider(lease.name, find)


def _record(before: Lease, instance: Instance | None) -> Lease:
    """Write down what the provider said. `before` is the lease as it was when it was asked."""
    name = before.name
    if instance is None:
        if before.state == "closed" or not (before.seen or now() - before.started_at > SETTLE):
            return read(name)
        notes = {
            "reserved": "It was never created: its flow stopped first.",
            "creating": "It was never created.",
            "running": LEASE_ENDED if before.due else "It was deleted outside qad.",
        }
        return _close(name, before.state, notes.get(before.state, before.note))
    attach(name, instance)
    with transaction() as ledger:
        lease = _find(ledger, name)
        seen = {"seen": True, "seen_after": now() - lease.started_at}
        lease = ledger.save_lease(lease, address=instance.floating_ip or lease.address, **seen)
    if instance.status == "ERROR":
        lease = _change(name, "running", state="deleting", note="The provider reports an error.")
    return lease


def delete(name: str, reason: str) -> Lease:
    """Delete a machine, and wait a while to see it gone. The first reason given is kept.

    The lease stays open, with the provider's refusal, until the provider no longer has the
    machine. The reaper keeps trying.
    """
    _cancel_reservation(name, reason)
    for pause in POLL_SECONDS:
        before, instance, answered = read(name), None, True
        try:
            instance = _look_up(before)
            refusal = _send_deletion(name, instance) if instance else ""
        except QadError as error:
            refusal, answered = str(error), False
        try:
            with transaction() as ledger:
                lease = _mark_deleting(ledger, name, reason, refusal)
            if answered:
                lease = _record(before, instance)
        except LedgerError as error:
            if instance and not refusal:
                with suppress(OSError):
                    _deletion_time_file(name).touch()
            sent = refusal or "Its deletion was sent, and its cost will be booked later."
            raise LedgerError(f"{sent} {error}") from error
        if lease.state == "closed" or not answered:
            break
        time.sleep(pause)
    return lease


def _cancel_reservation(name: str, reason: str) -> None:
    if read(name).state == "reserved":
        _close(name, "reserved", f"It was never created. {reason}")


def _send_deletion(name: str, instance: Instance) -> str:
    if instance.status == "DELETING":
        return ""
    return lease_keys.with_provider(name, lambda provider: provider.delete(instance.id))


def _deletion_time_file(name: str) -> Path:
    """An empty file, whose time is that of a deletion which the ledger could not take. A full
    disk usually still takes an empty file."""
    return state_folder() / f"{name}.deleted"


def withdraw(approval_id: str, reason: str) -> Approval:
    """End a request that nobody waits for any more. If it has already bought a machine that is
    still unused, the reaper deletes that."""
    approval = approvals.refuse(approval_id, reason)
    if (approval.action, approval.state) == ("provision", "used"):
        _mark_deleting_if_unused(approval.machine, reason)
    return approval


def delete_if_unused(name: str, reason: str) -> Lease:
    with suppress(LedgerError):  # Then no other process can mark it as used either.
        _mark_deleting_if_unused(name, reason)
    lease = read(name)
    return delete(name, reason) if lease.unused else lease


def _mark_deleting_if_unused(name: str, reason: str) -> None:
    _cancel_reservation(name, reason)
    with transaction() as ledger:
        if _find(ledger, name).unused:
            _mark_deleting(ledger, name, reason)


def _mark_deleting(ledger: Ledger, name: str, reason: str, refusal: str | None = None) -> Lease:
    lease = _find(ledger, name)
    if lease.state in ("creating", "running"):
        lease = ledger.save_lease(lease, state="deleting", note=reason)
    if lease.state == "deleting" and refusal not in (None, lease.refusal):
        lease = ledger.save_lease(lease, refusal=refusal)
    return lease


def _change(name: str, expected: str, **changes: Any) -> Lease:
    """Change a lease, unless another process has moved it on from the `expected` state."""
    with transaction() as ledger:
        lease = _find(ledger, name)
        return ledger.save_lease(lease, **changes) if lease.state == expected else lease


def _close(name: str, expected: str, note: str) -> Lease:
    with transaction() as ledger:
        lease = _find(ledger, name)
        if lease.state != expected:
            return lease
        gone_at, existed = _gone_at(lease), lease.instance_id is not None
        existed = existed or _deletion_time_file(name).exists()
        booked = {
            "closed_at": gone_at,
            "cost": lease.cost_until(gone_at) if existed else Decimal(0),
        }
        lease = ledger.save_lease(lease, state="closed", note=note, refusal="", **booked)
    lease_keys.forget(name)
    _deletion_time_file(name).unlink(missing_ok=True)
    keys.pin_file(name).unlink(missing_ok=True)
    with suppress(QadError):  # A timer that stays tries again in a minute, and reports it then.
        disarm_if_idle()
    return lease


def _gone_at(lease: Lease) -> datetime:
    """A machine may have gone hours before qad could look, or could write."""
    last_seen = lease.started_at + lease.seen_after
    with suppress(FileNotFoundError):
        deleted = _deletion_time_file(lease.name).stat().st_mtime
        return max(last_seen, datetime.fromtimestamp(deleted, UTC))
    if lease.setup == "done":  # It deleted itself within its paid time.
        return min(now(), max(last_seen, lease.started_at + lease.paid_time))
    return now()


def disarm_if_idle() -> None:
    with transaction() as ledger:
        if ledger.fact("timer") and not ledger.open_leases():
            timer.disarm(ledger)


def _find(ledger: Ledger, name: str) -> Lease:
    lease = ledger.lease(name)
    if lease is None:
        raise QadError(f"No rented machine is named {name!r}. `qad vm` lists them.")
    return lease
