"""Start, follow and cancel flow runs over Prefect's REST API.

Importing Prefect takes longer than a small run does, and the flow's own process already pays that.
"""

import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import requests
from pydantic_core import to_jsonable_python
from requests.adapters import HTTPAdapter, Retry

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress
from qad_core.base.web import is_local
from qad_flows.presence import find_server

_TIMEOUT_SECONDS = (5, 60)  # To connect, and for the reply.
# The server answers 503 while its SQLite file is locked, and expects to be asked again.
_WHILE_BUSY = Retry(
    total=10,
    connect=0,
    read=0,
    other=0,
    status_forcelist=(429, 503),
    allowed_methods=None,
    backoff_factor=0.05,
    backoff_max=5,
    backoff_jitter=0.1,
    raise_on_status=False,
)
FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
OWN_DEPLOYMENT = "local"
FROM_A_PROGRAM = "qad.from-a-program"  # labels a flow run whose values nobody typed into a form
RESUMING = "Resuming"  # Prefect's name for the state of a flow run that is scheduled to go on


def given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the parameters that are None, so that they take the flow's defaults."""
    return {name: value for name, value in parameters.items() if value is not None}


@dataclass(frozen=True)
class Status:
    """`type` is one of Prefect's state types, such as RUNNING.

    `message` is a failure's cause or, while the run is PAUSED at the gate, what a person is asked.
    """

    type: str
    message: str

    @property
    def finished(self) -> bool:
        return self.type in FINAL


@dataclass(frozen=True)
class Server:
    """A Prefect server, and the name of the deployments that one `qad up` serves on it."""

    api_url: str
    ui_url: str
    deployment: str
    authorization: str | None = field(repr=False)  # the header's value

    @property
    def is_own(self) -> bool:
        """Whether `qad up` started it, and did not find it at PREFECT_API_URL."""
        return self.deployment == OWN_DEPLOYMENT

    def start(self, flow: str, parameters: Mapping[str, Any]) -> str:
        """Start a flow, such as `run`, and return its run's id at once."""
        deployment = self.read_deployment(flow)
        # Every parameter is sent, since defaults that were saved in the UI would fill the others.
        fields = deployment["parameter_openapi_schema"].get("properties", {})
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        body = {"parameters": defaults | given(parameters), "idempotency_key": uuid4()}
        body["labels"] = {FROM_A_PROGRAM: True}
        return self.request("POST", f"/deployments/{deployment['id']}/create_flow_run", body)["id"]

    def status(self, flow_run_id: str) -> Status:
        state = self.request("GET", f"/flow_runs/{quote(flow_run_id, safe='')}")["state"]
        if state["type"] == "PAUSED":
            from qad_infra import approvals

            if (asked := approvals.of_flow_run(flow_run_id)) and asked.state == "pending":
                return Status("PAUSED", f"{asked.question} {asked.next_step(self.page)}")
        return Status(state["type"], state["message"] or "")

    def percent_done(self, flow_run_id: str) -> float:
        wanted = {"flow_run_id": {"any_": [flow_run_id]}, "type": {"any_": ["progress"]}}
        found = self.request("POST", "/artifacts/filter", {"artifacts": wanted})
        return max((artifact["data"] or 0.0 for artifact in found), default=0.0)

    def wait(self, flow_run_id: str, progress: Progress | None = None) -> None:
        """Return when the flow run has completed. Any other end raises its cause."""
        start, said = time.monotonic(), ""
        while not (status := self.status(flow_run_id)).finished:
            if status.type == "PAUSED" and status.message not in ("", said):
                print(said := status.message, file=sys.stderr, flush=True)
            if find_server() is None:
                raise QadError("`qad up` stopped before the flow run had finished.")
            waited = time.monotonic() - start
            if progress and waited > 10:
                progress(int(self.percent_done(flow_run_id)), 100)
            time.sleep(min(0.06 + waited / 50, 2))
        if status.type == "FAILED":
            raise QadError(status.message)
        if status.type != "COMPLETED":
            raise QadError(f"The flow run ended as {status.type.lower()}. {status.message}")
        if progress:
            progress(100, 100)

    def cancel(self, flow_run_id: str) -> None:
        """Ask for a flow run to stop, unless it has finished."""
        if not self.status(flow_run_id).finished:
            self.set_state(flow_run_id, "CANCELLING")

    def flow_runs(self, **wanted: Any) -> list[dict[str, Any]]:
        """Return up to 200 flow runs that match a filter, such as `id={"any_": ids}`."""
        return self.request("POST", "/flow_runs/filter", {"flow_runs": wanted})

    def set_state(
        self,
        flow_run_id: str,
        state: str,
        message: str | None = None,
        *,
        name: str | None = None,
        force: bool = False,
    ) -> None:
        body = {"state": {"type": state, "name": name, "message": message}, "force": force}
        self.request("POST", f"/flow_runs/{quote(flow_run_id, safe='')}/set_state", body)

    def page(self, flow_run_id: str) -> str:
        return f"{self.ui_url}/runs/flow-run/{flow_run_id}"

    def read_deployment(self, flow: str) -> dict[str, Any]:
        return self.request("GET", f"/deployments/name/qad-{flow}/{quote(self.deployment)}")

    def request(self, method: str, path: str, body: Any = None) -> Any:
        with requests.Session() as session:
            session.trust_env = not is_local(self.api_url)
            session.mount(self.api_url, HTTPAdapter(max_retries=_WHILE_BUSY))
            session.headers["Connection"] = "close"  # After a 503 the server drops it anyway.
            try:
                reply = session.request(
                    method,
                    self.api_url + path,
                    json=to_jsonable_python(body),
                    headers={"Authorization": self.authorization} if self.authorization else {},
                    timeout=_TIMEOUT_SECONDS,
                )
                if reply.ok:
                    return reply.json() if reply.content else None
            except requests.RequestException as error:
                raise QadError(
                    f"No Prefect server answers at {self.api_url} ({type(error).__name__}). Check "
                    "the server and PREFECT_API_URL; a run or sweep with --direct needs neither."
                ) from error
        if reply.status_code in (401, 403):
            raise QadError(
                f"The Prefect server at {self.api_url} refuses the login. For a server of your "
                "own, set PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            )
        if reply.status_code == 404 and path.startswith("/flow_runs/"):
            raise QadError(f"The flow run {path.split('/')[2]} does not exist, or was deleted.")
        raise QadError(
            f"{self.api_url} answers {method} {path} with {reply.status_code}: {reply.text[:300]!r}"
        )
