"""A rented machine from approval to deletion. Each step can be repeated, by any process.

The provider has no idempotency key, so an approval buys at most one create call whose outcome is
unknown. After that the machine is looked for by name, and never asked for again.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from pydantic import SecretStr

from qad_core.base.errors import QadError
from qad_core.base.files import write_private
from qad_infra import approvals, keys, timer
from qad_infra.costs import quote
from qad_infra.hyperstack import Hyperstack, Instance, ProviderError
from qad_infra.ledger import Ledger, over_cap, transaction
from qad_infra.records import Approval, Lease, dollars, now
from qad_infra.settings import MachineSettings, load_settings, state_folder

T = TypeVar("T")

# How long a machine may take to appear in the provider's list before it is taken not to exist.
SETTLE = timedelta(minutes=15)
POLL_SECONDS = (0.1, 0.2, 0.5, 1, 2, 3, 5, 8, 10, 15)


def read(name: str) -> Lease:
    with transaction() as ledger:
        return _find(ledger, name)


def carry_out(approval_id: str) -> Approval:
    """Do what was approved, or finish doing it. Any other request is returned as it is."""
    approval = approvals.read(approval_id)
    if approval.state == "approved":
        try:
            approval = _use(approval)
        except QadError as error:
            return approvals.refuse(approval_id, str(error))
    if approval.state == "used" and approval.action == "provision":
        _create(read(approval.machine))
    elif approval.state == "used":
        delete(approval.machine)
    return approval


def _use(approval: Approval) -> Approval:
    """Spend the approval, check the cap, reserve the money and set the timer, all or none."""
    settings, approved = load_settings(), approval.quote
    if approved:
        current = quote(approved.flavor, approved.hours, _in_region(settings, approved.region))
        if current.total > approved.total:
            raise QadError(f"The price rose to {dollars(current.total)} after it was approved.")
    with transaction() as ledger:
        approval = approvals.find(ledger, approval.id)
        if approval.state != "approved":
            return approval
        if approved is None:
            _doom(ledger, approval.machine, "Its deletion was approved.")
            return ledger.save_approval(approval, state="used")
        if refusal := over_cap(approved.total, ledger.budget(settings.spend_cap)):
            raise QadError(refusal)
        provider = Hyperstack.from_settings(settings)
        timer.arm(ledger, settings.reaper)
        keep_account(approval.machine, provider)
        single = approval.delete_after_run
        ledger.save_lease(
            Lease(name=approval.machine, quote=approved, delete_after_run=single, started_at=now())
        )
        return ledger.save_approval(approval, state="used")


def _in_region(settings: MachineSettings, region: str) -> MachineSettings:
    return settings.model_copy(update={"vm_region": region})


def _create(lease: Lease) -> None:
    if lease.state != "reserved":
        return
    try:
        provider = _account(lease.name)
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
            _close(lease.name, "creating", f"It was never created. {error}")
        else:
            _change(lease.name, "creating", note=f"{error} It may exist; qad keeps looking.")
    else:
        if attach(lease.name, instance, provider).state == "deleting":
            delete(lease.name)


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
        "image_name": settings.vm_image,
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
        if lease.state == "closed" and provider:
            keep_account(name, provider)
            note = "It turned up after its lease was closed."
            changes = {"state": "deleting", "instance_id": instance.id, "closed_at": None}
            return ledger.save_lease(lease, note=note, seen=False, **changes)
        return lease


def refresh(name: str) -> tuple[Lease, Instance | None]:
    """Bring a lease up to date with the provider, and return it with its machine."""
    lease = read(name)
    settled = now() - lease.started_at > SETTLE
    if lease.state == "reserved" and settled:
        return _close(name, "reserved", "It was never created: its flow stopped first."), None
    if lease.state in ("reserved", "closed"):
        return lease, None
    instance = _with_account(name, lambda provider: _look_up(lease, provider))
    if instance is None:
        notes = {"creating": "It was never created.", "running": "It was deleted outside qad."}
        if settled or lease.seen:
            lease = _close(name, lease.state, notes.get(lease.state, lease.note))
        return lease, None
    attach(name, instance)
    with transaction() as ledger:
        lease = _find(ledger, name)
        lease = ledger.save_lease(lease, seen=True, address=instance.floating_ip or lease.address)
    if instance.status == "ERROR":
        lease = _change(name, "running", state="deleting", note="The provider reports an error.")
    return lease, instance


def _look_up(lease: Lease, provider: Hyperstack) -> Instance | None:
    found = None if lease.instance_id is None else provider.get(lease.instance_id)
    return found or next((i for i in provider.search(lease.name) if i.name == lease.name), None)


def delete(name: str, reason: str | None = None) -> Lease:
    """Delete a machine, for `reason` or for one in the ledger, and wait a while to see it gone.

    The lease stays open, and the reaper keeps trying, until the provider no longer has it.
    """
    if reason:
        with transaction() as ledger:
            _doom(ledger, name, reason)
    for pause in POLL_SECONDS:
        lease, instance = refresh(name)
        if lease.state != "deleting":
            break
        if instance:
            _delete_instance(name, instance)
        time.sleep(pause)
    return lease


def _delete_instance(name: str, instance: Instance) -> None:
    _with_account(name, lambda provider: provider.delete(instance.id))


def _doom(ledger: Ledger, name: str, reason: str) -> None:
    lease = _find(ledger, name)
    if lease.state == "running":
        ledger.save_lease(lease, state="deleting", note=reason)
    elif lease.state in ("reserved", "creating"):
        raise QadError(f"{name} is not known to exist yet. Ask again once `qad vm` shows it.")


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
        booked = {"closed_at": now(), "cost": lease.accrued, "note": note}
        lease = ledger.save_lease(lease, state="closed", **booked)
    _account_file(name).unlink(missing_ok=True)
    keys.pin_file(name).unlink(missing_ok=True)
    with suppress(QadError):  # A timer that stays tries again in a minute, and reports it then.
        disarm_if_idle()
    return lease


def disarm_if_idle() -> None:
    with transaction() as ledger:
        if ledger.fact("timer") and not ledger.open_leases():
            timer.disarm(ledger)


def _find(ledger: Ledger, name: str) -> Lease:
    lease = ledger.lease(name)
    if lease is None:
        raise QadError(f"No rented machine is named {name!r}. `qad vm` lists them.")
    return lease


def keep_account(name: str, provider: Hyperstack) -> None:
    """Keep the key while the lease is open: a timer has none of the user's variables, and under
    another account's key the machine would seem to be gone."""
    account = {"url": provider.url, "key": provider.key.get_secret_value()}
    write_private(_account_file(name), json.dumps(account | {"timeout": provider.timeout}))


def _account_file(name: str) -> Path:
    return state_folder("accounts") / f"{name}.json"


def _account(name: str) -> Hyperstack:
    try:
        account = json.loads(_account_file(name).read_bytes())
    except FileNotFoundError:
        return Hyperstack.from_settings(load_settings())
    return Hyperstack(account["url"], SecretStr(account["key"]), account["timeout"])


def _with_account(name: str, call: Callable[[Hyperstack], T]) -> T:
    kept = _account(name)
    try:
        return call(kept)
    except ProviderError as error:
        if error.status != 401:
            raise
        settings = load_settings()
        if settings.hyperstack_api_key in (None, kept.key) or settings.hyperstack_url != kept.url:
            raise
    renewed = Hyperstack.from_settings(settings)  # The user has replaced the key.
    result = call(renewed)
    keep_account(name, renewed)
    return result
