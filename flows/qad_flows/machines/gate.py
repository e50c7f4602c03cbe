"""The one gate. It shows a request, and suspends its flow run until the ledger holds an answer.

The gate never reads what a resume carries, so resuming buys nothing. An answer reaches the ledger
from `qad approve`, or from the UI's form through `resume_filter`, each with the passphrase.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar
from uuid import uuid4

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.flow_runs import suspend_flow_run
from prefect.input import RunInput
from prefect.runtime import flow_run
from pydantic import Field

from qad_core.base.errors import QadError
from qad_core.devices.names import is_fake
from qad_flows.artifacts import markdown_text
from qad_flows.presence import find_server
from qad_infra import approvals, machines
from qad_infra.devices import device_budget
from qad_infra.ledger import transaction
from qad_infra.records import Approval, clock, dollars

OWN_SERVER = "local"

Asked = TypeVar("Asked", bound=Approval | None)


class ApprovalInput(RunInput):
    decision: Literal["approve", "reject"] = "approve"
    passphrase: str = Field(default="", json_schema_extra={"format": "password"})
    request: str = Field(default="", description="The request that this answers. Leave it as is.")


def answered(ask: Callable[[str], Asked]) -> Asked | Approval:
    """Return this flow run's request once it has an answer, or None if `ask` has nothing to ask.

    `ask` takes the flow run's id, and checks the request anew each time that the flow starts.
    """
    flow_run_id = str(flow_run.id)
    earlier = approvals.of_flow_run(flow_run_id)
    if earlier and earlier.state != "pending":
        return earlier
    try:
        approval = ask(flow_run_id)
    except QadError as error:
        if (earlier := approvals.of_flow_run(flow_run_id)) is None:
            raise
        return approvals.refuse(earlier.id, str(error))
    if isinstance(approval, Approval) and approval.state == "pending":
        _wait_for_answer(approval)
    return approval


def _wait_for_answer(approval: Approval) -> None:
    """Suspend. The process ends here, and the flow starts from its top when it is resumed."""
    description = _describe(approval)
    create_markdown_artifact(description, key="approval", description="Waiting for approval")
    get_run_logger().info("%s Answer with `qad approve %s`.", approval.question, approval.id)
    server, key = find_server(), uuid4().hex
    if server is None or server.deployment != OWN_SERVER:
        # Another server has no resume filter: it would store the form, passphrase and all.
        suspend_flow_run(key=key)
    else:
        form = ApprovalInput.with_initial_data(description=description, request=approval.id)
        suspend_flow_run(wait_for_input=form, key=key)


def conclude(approval: Approval, outcome: str, detail: str) -> None:
    """End a request, and emit `qad.ACTION.OUTCOME` for whatever waits on it."""
    device_budget.release(approval.id)
    resource = f"qad.{'device' if approval.device_quote else 'machine'}.{approval.machine}"
    payload: dict[str, Any] = {"approval_id": approval.id, "flow_run_id": approval.flow_run_id}
    emit_event(
        f"qad.{approval.action}.{outcome}",
        {"prefect.resource.id": resource, "qad.approval": approval.id},
        payload=payload | {"machine": approval.machine, "detail": detail},
    )
    approvals.update(approval.id, announced=True)


def turned_down(approval: Approval) -> str:
    return f"The request was {approval.state}. {approval.note}".strip()


def _describe(approval: Approval) -> str:
    paragraphs = [f"**{markdown_text(approval.question)}**"]
    if approval.quote:
        budget = machines.overview().budget
        left = f"{dollars(budget.left)} is left under the cap of {dollars(budget.cap)}."
        paragraphs.append(markdown_text(left))
    if approval.device_quote:
        with transaction() as ledger:
            seconds = device_budget.budget(ledger, is_fake(approval.machine))
        paragraphs.append(f"{seconds.left:,.0f} s are left under the cap of {seconds.cap:,.0f} s.")
    if approval.purpose:
        paragraphs.append(markdown_text(f"The requester says: {approval.purpose!r}"))
    paragraphs.append(
        f"Request `{approval.id}` expires at {clock(approval.expires_at)}. In a terminal, "
        f"`qad approve {approval.id}` or `qad reject {approval.id}` answers it."
    )
    return "\n\n".join(paragraphs)
