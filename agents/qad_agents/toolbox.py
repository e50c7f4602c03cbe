"""A real MCP client of `qad mcp`, and the tools that each role may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client

from qad_core.base.errors import QadError
from qad_core.runs.answer_summary import Role
from qad_core.runs.summary import ResultSummary

R = TypeVar("R", bound=ResultSummary)

MACHINE_TOOLS = {"provision_vm", "wait_active", "teardown_vm"}
TOOLS: dict[Role, set[str]] = {
    "planner": {"list_options", "download_dataset", "get_run", "describe_data", "query_papers"},
    "quantum": {"run_sweep", "discover_circuit", "get_run", "cancel_run"},
    "infra": {"list_options", "estimate_cost", *MACHINE_TOOLS},
    "evaluator": {"confirm_search", "get_run", "cancel_run"},
}


class Toolbox:
    def __init__(self, portal: BlockingPortal, client: Client) -> None:
        self._portal, self._client = portal, client

    def call(self, tool: str, arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
        try:
            result = self._portal.call(self._client.call_tool, tool, arguments, seconds)
        except MCPError as error:
            raise QadError(f"The tool {tool} gave no answer: {error}.") from error
        if result.is_error:
            text = " ".join(getattr(part, "text", "") for part in result.content)
            # The tools translate the command's options for clients, and here a person reads them.
            raise QadError(
                text.removeprefix(f"Error executing tool {tool}: ").split(" Here, --")[0]
            )
        return result.structured_content

    def summary(self, run_id: str, model: type[R]) -> R:
        [content] = self._portal.call(self._client.read_resource, f"qad://runs/{run_id}").contents
        return model.model_validate_json(getattr(content, "text", ""))


@contextmanager
def connect(out: Path, data: Path | None = None) -> Iterator[Toolbox]:
    """Start a server that can read the folder of runs and the file `data`, and nothing else."""
    # Its own workers do the local work: a flow run for each round would cost seconds, and agents
    # that wait for their own flow runs could fill every place that `qad up` has.
    arguments = ["-P", "-m", "qad_app", "mcp", "--direct", f"--workspace={out}", f"--out={out}"]
    environment = {name: value for name, value in os.environ.items() if name != "QAD_LLM_API_KEY"}
    server = StdioServerParameters(
        command=sys.executable,
        args=arguments + ([f"--data={data}"] if data else []),
        env=environment,
    )
    with start_blocking_portal() as portal:
        client = Client(stdio_client(server, sys.__stderr__ or sys.stderr))
        link = portal.wrap_async_context_manager(client)
        toolbox = Toolbox(portal, link.__enter__())
        try:
            yield toolbox
        finally:
            link.__exit__(None, None, None)  # Told of an error, the client would wrap it in groups.
