"""Requests and a person's answers to them. Only the passphrase turns pending into approved."""

from datetime import timedelta
from typing import Any

from qad_core.base.errors import QadError
from qad_infra import passphrase, timer
from qad_infra.costs import Hours, quote
from qad_infra.hyperstack import Hyperstack
from qad_infra.images import choose_image
from qad_infra.ledger import Ledger, over_cap, reading, transaction
from qad_infra.records import Approval, DeviceQuote, Lease, Quote, now
from qad_infra.settings import load_settings

MAX_WRONG_ANSWERS = 5
MAX_PURPOSE = 300


def check_provision(flavor: str, hours: Hours) -> Quote:
    """Price a lease, or refuse one that could not be granted, before anyone is asked."""
    settings = load_settings()
    provider = Hyperstack.from_settings(settings)
    priced = quote(flavor, hours, settings)
    with transaction() as ledger:
        refusal = over_cap(priced.total, ledger.budget(settings.spend_cap))
    if refusal:
        raise QadError(refusal)
    if priced.in_stock is False:
        raise QadError(
            f"{flavor} is out of stock in {priced.region}. `qad vm prices` lists the others."
        )
    choose_image(provider, priced)
    _check_passphrase_is_set()
    timer.choose(settings.reaper)
    return priced


def check_teardown(machine: str) -> Lease:
    if machine in load_settings().hosts:
        raise QadError(f"{machine} is the user's own host, and qad deletes only what it rented.")
    with transaction() as ledger:
        asked = ledger.approval(machine)
        lease = ledger.lease(asked.machine if asked else machine)
    if lease is None or lease.state == "closed":
        raise QadError(f"No rented machine is named {machine!r}. `qad vm` lists them.")
    _check_passphrase_is_set()
    return lease


def ask_provision(
    flow_run_id: str, priced: Quote, purpose: str = "", delete_after_run: bool = False
) -> Approval:
    return _ask(
        flow_run_id,
        None,
        purpose,
        action="provision",
        quote=priced,
        delete_after_run=delete_after_run,
    )


def ask_teardown(flow_run_id: str, lease: Lease, purpose: str = "") -> Approval:
    return _ask(flow_run_id, lease.name, purpose, action="teardown")


def ask_device(flow_run_id: str, priced: DeviceQuote, purpose: str = "") -> Approval:
    _check_passphrase_is_set()
    return _ask(flow_run_id, priced.device, purpose, action="measure", device_quote=priced)


def id_in(name: str) -> str:
    """Return a request's id, which ends both its flow run's id and its machine's name."""
    return name[-8:]


def of_flow_run(flow_run_id: str) -> Approval | None:
    with reading() as ledger:
        return _of_flow_run(ledger, flow_run_id)


def read(approval_id: str) -> Approval:
    with reading() as ledger:
        return find(ledger, approval_id)


def find(ledger: Ledger, approval_id: str) -> Approval:
    approval = ledger.approval(approval_id)
    if approval is None:
        raise QadError(f"There is no request {approval_id!r}. `qad approvals` lists them.")
    return approval


def approve(approval_id: str, answer: str) -> Approval:
    """Approve a pending request. Too many wrong answers end it."""
    right = passphrase.matches(answer)
    with transaction() as ledger:
        approval = check_pending(find(ledger, approval_id))
        if right:
            return ledger.save_approval(approval, state="approved")
        wrong = approval.wrong_answers + 1
        left = MAX_WRONG_ANSWERS - wrong
        ended = {} if left else {"state": "refused", "note": "Too many wrong answers."}
        ledger.save_approval(approval, wrong_answers=wrong, **ended)
    outlook = f"Tries left: {left}." if left else "The request has ended; make a new one."
    raise QadError(f"Wrong passphrase, so nothing was approved. {outlook}")


def reject(approval_id: str, note: str = "") -> Approval:
    """Reject a request that has not been carried out. Saying no takes no passphrase."""
    with transaction() as ledger:
        approval = find(ledger, approval_id)
        if not approval.is_open:
            check_pending(approval)
        return ledger.save_approval(approval, state="rejected", note=note)


def refuse(approval_id: str, note: str) -> Approval:
    """End a request that cannot be carried out, unless it has ended already."""
    with transaction() as ledger:
        approval = find(ledger, approval_id)
        if not approval.is_open:
            return approval
        return ledger.save_approval(approval, state="refused", note=note)


def update(approval_id: str, **changes: Any) -> Approval:
    with transaction() as ledger:
        return ledger.save_approval(find(ledger, approval_id), **changes)


def check_pending(approval: Approval) -> Approval:
    if approval.state != "pending":
        raise QadError(f"Request {approval.id} is {approval.state}, so it takes no answer.")
    return approval


def _ask(flow_run_id: str, machine: str | None, purpose: str, **request: Any) -> Approval:
    """Record a flow run's request. A later call keeps the first, which is what gets answered."""
    expires_at = now() + timedelta(minutes=load_settings().approval_minutes)
    approval_id = id_in(flow_run_id)
    with transaction() as ledger:
        return _of_flow_run(ledger, flow_run_id) or ledger.save_approval(
            Approval(
                id=approval_id,
                flow_run_id=flow_run_id,
                machine=machine or f"qad-{ledger.id}-{approval_id}",
                purpose="".join(c if c.isprintable() else " " for c in purpose[:MAX_PURPOSE]),
                expires_at=expires_at,
                **request,
            )
        )


def _of_flow_run(ledger: Ledger, flow_run_id: str) -> Approval | None:
    approval = ledger.approval(id_in(flow_run_id))
    if approval and approval.flow_run_id != flow_run_id:
        raise QadError(f"The id {approval.id} belongs to an earlier request. Ask again.")
    return approval


def _check_passphrase_is_set() -> None:
    if not passphrase.is_set():
        raise QadError("Nobody could approve this yet. The user must run `qad vm passphrase`.")
