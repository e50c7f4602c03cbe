"""`qad approvals`, `qad approve`, `qad reject` and `qad vm passphrase`."""

import json
import sys
from getpass import getpass
from typing import TYPE_CHECKING, Annotated

import typer

from qad_app.options import AsJson
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_infra.records import Approval

Request = Annotated[str, typer.Argument(metavar="ID", help="One that `qad approvals` lists.")]


def approvals(
    everything: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the requests that wait for an answer."""
    from qad_infra.ledger import transaction

    with transaction() as ledger:
        found = [each for each in ledger.approvals() if everything or each.is_open]
    if as_json:
        print(json.dumps([_as_json(approval) for approval in found], indent=2))
    else:
        print("\n\n".join(map(_describe, found)) or "Nothing waits for an answer.")


def approve(request: Request, as_json: AsJson = False) -> None:
    """Approve a request. The passphrase is asked for, or read from standard input."""
    from qad_flows.presence import find_server
    from qad_infra import approvals
    from qad_infra.records import clock

    print(_describe(approvals.check_pending(approvals.read(request))), file=sys.stderr)
    approval = approvals.approve(request, _secret("Passphrase to approve: "))
    if find_server() is None and approval.action == "teardown":
        print("`qad up` is not running, so the next `qad vm reap` deletes it.", file=sys.stderr)
    elif find_server() is None:
        deadline = clock(approval.expires_at)
        print(f"Nothing happens until `qad up` runs; start it by {deadline}.", file=sys.stderr)
    print(json.dumps(_as_json(approval), indent=2) if as_json else f"Approved {approval.id}.")


def reject(request: Request, as_json: AsJson = False) -> None:
    """Reject a request that has not been carried out."""
    from qad_infra import approvals

    approval = approvals.reject(request)
    print(json.dumps(_as_json(approval), indent=2) if as_json else f"Rejected {approval.id}.")


def passphrase() -> None:
    """Set or change the approver's passphrase. Only its hash is stored."""
    from qad_infra import passphrase as stored

    old = _secret("Current passphrase: ") if stored.is_set() else ""
    new = _secret("New passphrase: ")
    if sys.stdin.isatty() and _secret("Once more: ") != new:
        raise QadError("The two passphrases differ, so nothing was changed.")
    stored.set_passphrase(new, old)
    print("The passphrase is set.")


def _secret(prompt: str) -> str:
    """No option or variable takes it: both would show in the list of processes."""
    try:
        text = getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    except EOFError:
        text = ""
    if not text:
        raise QadError("No passphrase was given. Type it at the prompt, or pipe it in.")
    return text


def _describe(approval: "Approval") -> str:
    from qad_infra.records import clock

    until = f" until {clock(approval.expires_at)}" if approval.is_open else ""
    purpose = f"The requester says: {approval.purpose!r}" if approval.purpose else ""
    lines = f"{approval.id}: {approval.state}{until}", approval.question, purpose, approval.note
    return "\n  ".join(line for line in lines if line)


def _as_json(approval: "Approval") -> dict[str, object]:
    return approval.model_dump(mode="json") | {"question": approval.question}
