"""What the tools share: how one is declared, and their common parameters."""

import inspect
import logging
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.mcpserver.tools import Tool
from mcp.types import ToolAnnotations
from pydantic import Field

from qad_core.base.errors import QadError
from qad_mcp.results import Run

WAIT_SECONDS = 30  # Clients commonly give up on a call after a minute.

Preset = Annotated[
    str | None,
    Field(description="A dataset that list_options names, or the id of a run to repeat."),
]
Spec = Annotated[
    dict[str, Any] | None,
    Field(
        description="Changes to the preset, nested or by dotted key; list_options has the keys. "
        "data.path and a circuit in quantum.feature_map are files in the workspace.",
        examples=[{"seeds": 5, "quantum": {"qubits": 4}}, {"quantum.feature_map": "iqp"}],
    ),
]
Grid = Annotated[
    dict[str, list[Any]] | None,
    Field(
        description="The values to try for each dotted key of the spec, except seeds.",
        examples=[{"quantum.qubits": [4, 8], "quantum.feature_map": ["dense", "angle"]}],
    ),
]
RunId = Annotated[str, Field(description="From a tool that started work, or from list_runs.")]
Wait = Annotated[
    float, Field(ge=0, le=300, description="How long to wait for the end before answering.")
]

_MAX_ERROR = 2000
_OPTIONS = {
    "--set": "the argument `spec`",
    "--data": "data.path in `spec`",
    "--label": "data.label in `spec`, or reading.label",
    "--from": "the argument `run_id`",
}

# Slow tools have their own threads, so that they cannot starve the transport, status or cancel.
_THREADS = CapacityLimiter(32)


def tool(
    function: Callable[..., Any],
    title: str,
    *,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> Tool:
    """Declare a tool. A plain function runs in a thread, and a `QadError` reaches the client."""

    @wraps(function)
    async def call(**arguments: Any) -> Any:
        try:
            if inspect.iscoroutinefunction(function):
                return await function(**arguments)
            work = partial(function, **arguments)
            return await to_thread.run_sync(work, abandon_on_cancel=True, limiter=_THREADS)
        except QadError as error:
            raise ToolError(_for_a_client(str(error))) from error
        except Exception as error:  # Its text was not written for a client, and may hold a secret.
            logging.getLogger(__name__).exception("%s failed", function.__name__)
            raise ToolError(
                f"qad failed with {type(error).__name__}, which is no fault of this call. The "
                "server's log has the details."
            ) from error

    hints = ToolAnnotations(
        read_only_hint=read_only,
        destructive_hint=destructive,
        idempotent_hint=idempotent or read_only,
        open_world_hint=open_world,
    )
    description = " ".join(str(function.__doc__).split())
    declared = Tool.from_function(call, title=title, description=description, annotations=hints)
    declared.parameters["additionalProperties"] = False
    # Many tools answer with a run, whose fields get_run explains once for them all.
    explained = read_only or inspect.signature(function).return_annotation is not Run
    declared.output_schema = _outline(declared.output_schema or {}, explained)
    return declared


def _outline(schema: dict[str, Any], explained: bool) -> dict[str, Any]:
    """Keep a result's own fields with their types, and leave out what is nested in them.

    Many tools return the same record. Spelt out for each, it would fill a small model's context.
    """

    def type_of(part: dict[str, Any]) -> str:
        if "$ref" in part:
            return schema["$defs"][part["$ref"].rpartition("/")[2]].get("type", "")
        return part.get("type", "")

    fields, kept = {}, ("enum", "description") if explained else ("enum",)
    for name, field in schema["properties"].items():
        types = list(dict.fromkeys(map(type_of, field.get("anyOf", [field]))))
        typed = {"type": types if len(types) > 1 else types[0]} if all(types) else {}
        fields[name] = typed | {key: field[key] for key in kept if key in field}
    return {"type": "object", "properties": fields, "required": schema.get("required", [])}


def _for_a_client(message: str) -> str:
    """Keep a message short, and translate the command's options that the core's messages name."""
    if len(message) > _MAX_ERROR:
        message = f"{message[: _MAX_ERROR // 2]} … {message[-_MAX_ERROR // 2 :]}"
    notes = [f"Here, {option} is {same}." for option, same in _OPTIONS.items() if option in message]
    return " ".join([message, *notes])
