"""Takes the UI's answers before they reach Prefect, which would store the passphrase as it is."""

import asyncio
import json
import re
import secrets
from typing import Any
from uuid import UUID

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from qad_core.base.errors import QadError
from qad_core.base.web import with_body
from qad_infra import approvals
from qad_infra.records import Approval

_RESUME = re.compile(r"/flow_runs/([^/]+)/resume$")


class ResumeFilter:
    """Wraps Prefect's app. A resume of a gate goes on only once its answer is in the ledger."""

    def __init__(self, app: ASGIApp, authorization: str) -> None:
        self._app, self._authorization = app, authorization.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        resume = scope.get("method") == "POST" and _RESUME.search(scope["path"])
        approval = await asyncio.to_thread(_request, resume[1]) if resume else None
        if approval is None:
            await self._app(scope, receive, send)
            return
        try:
            answer = await Request(scope, receive).body()
            if self._has_secret(scope):  # If not, Prefect turns the request away.
                await asyncio.to_thread(_record, approval, answer)
        except QadError as error:
            details = {"type": "reject_details", "reason": str(error)}
            refusal = {"state": None, "status": "REJECT", "details": details}
            await JSONResponse(refusal)(scope, receive, send)
            return
        await self._app(*with_body(scope, receive, b"{}"), send)

    def _has_secret(self, scope: Scope) -> bool:
        given = dict(scope["headers"]).get(b"authorization", b"")
        return secrets.compare_digest(given, self._authorization)


def _request(flow_run_id: str) -> Approval | None:
    try:
        return approvals.of_flow_run(str(UUID(flow_run_id)))
    except ValueError:
        return None


def _record(approval: Approval, body: bytes) -> None:
    try:
        answer: Any = json.loads(body)["run_input"]
    except (ValueError, KeyError, TypeError):
        answer = None
    match answer:
        case {"request": request} if request != approval.id:
            raise QadError(f"This answer is for another request than {approval.id}.")
        case {"request": _, "decision": "reject"}:
            approvals.reject(approval.id)
        case {"request": _, "decision": "approve", "passphrase": str(passphrase)} if passphrase:
            approvals.approve(approval.id, passphrase)
        case _:
            raise QadError("Approving takes the request's id and the approver's passphrase.")
