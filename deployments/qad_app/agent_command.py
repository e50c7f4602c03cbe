"""`qad agent`."""

import secrets
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from qad_agents import defaults
from qad_app.column_options import SPLIT_READING, data_keys, with_reading
from qad_app.machines.options import On, check_on
from qad_app.options import AsJson, Assignments, Data, Direct, Out
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_agents.request import Request
    from qad_agents.store import Store
    from qad_flows.client import Server

_FOLLOW_SECONDS = 0.2


@with_reading(SPLIT_READING)
def agent(
    goal: Annotated[str, typer.Argument(metavar="GOAL", help="The question, in quotes.")] = "",
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="The dataset, if the goal names none.")
    ] = None,
    data: Data = None,
    reading: Mapping[str, Any] = {},
    assignments: Assignments = None,
    axes: Annotated[
        list[str] | None,
        typer.Option(
            "--grid",
            metavar="KEY=A,B,C",
            help="Let the agents choose only among these, as in quantum.qubits=4,8. Repeatable.",
        ),
    ] = None,
    policy: Annotated[
        Literal["model", "rules"], typer.Option(help="Who decides. The rules need no model.")
    ] = "model",
    llm_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"An OpenAI-compatible API; {defaults.LLM_URL} by default."
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help=f"By default {defaults.MODEL}, or the server's only one."
        ),
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="Load the model with transformers, with no server.")
    ] = False,
    max_rounds: Annotated[int, typer.Option(metavar="N")] = defaults.ROUNDS,
    trials_per_round: Annotated[int, typer.Option(metavar="N")] = defaults.TRIALS_PER_ROUND,
    max_tool_calls: Annotated[int, typer.Option(metavar="N")] = defaults.TOOL_CALLS,
    max_tokens: Annotated[int, typer.Option(metavar="N")] = defaults.TOKENS,
    max_seconds: Annotated[float, typer.Option(metavar="S")] = defaults.SECONDS,
    max_dollars: Annotated[float, typer.Option(metavar="USD")] = defaults.DOLLARS,
    local_seconds: Annotated[
        float, typer.Option(metavar="S", help="A round that takes less never asks for a machine.")
    ] = defaults.LOCAL_SECONDS,
    on: On = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with a search, or follow it again.")
    ] = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    as_json: AsJson = False,
) -> None:
    """Have four agents plan, run and judge experiments, and confirm an answer to a question."""
    from qad_agents.request import Limits, new_request
    from qad_agents.store import Store
    from qad_app.launching import interruptible
    from qad_app.terminal.agent import show_answer
    from qad_core.base.trees import parse_grid, parse_overrides
    from qad_flows.launcher import server_for

    check_on(on, None, direct=direct)
    if not (goal.strip() or resume):
        raise QadError('Ask a question, as in: qad agent "Does a quantum kernel win on the demo?"')
    columns = data_keys(reading)
    spec = parse_overrides(assignments or []) | columns
    limits = (max_rounds, trials_per_round, max_tool_calls, max_tokens, max_seconds, max_dollars)
    request = new_request(
        Path.cwd(),
        goal="Go on." if resume else goal,
        preset=preset,
        data=data,
        spec=spec,
        grid=parse_grid(axes or []),
        policy=policy,
        llm_url=llm_url,
        model=model,
        in_process=in_process,
        on=on,
        limits=dict(zip(Limits.model_fields, (*limits, local_seconds), strict=True)),
    )
    if resume and (goal or request != new_request(Path.cwd(), goal=request.goal)):
        raise QadError("A search keeps its goal and its options, so --resume takes no new ones.")
    store = Store(out.absolute(), resume or secrets.token_hex(4))
    with interruptible():
        if resume and store.existing_case().folder:
            pass
        elif server := server_for(direct):
            store = _through(server, store, None if resume else request)
        else:
            _here(store, None if resume else request)
    if as_json:
        print(store.answer().model_dump_json(indent=2))
    else:
        show_answer(store.answer())


COMMANDS = (agent,)


def _here(store: "Store", request: "Request | None") -> None:
    from qad_agents.session import investigate
    from qad_app.terminal.agent import show_entry

    try:
        investigate(store, request, tell=show_entry)
    except KeyboardInterrupt:
        if store.case():
            print(f"`qad agent --resume {store.id}` goes on from here.", file=sys.stderr)
        raise


def _through(server: "Server", store: "Store", request: "Request | None") -> "Store":
    """Start the flow, or find the one under way, and follow it. Return the search's store."""
    from qad_agents.store import Store, id_of

    parameters: dict[str, Any] = {"out": store.out, "folder": Path.cwd()}
    if request:
        given = {k: v for k, v in request.model_dump(mode="json").items() if v is not None}
        flow_run_id = server.start("agent", parameters | given)
        store = Store(store.out, id_of(flow_run_id))
    elif not (flow_run_id := store.existing_case().flow_run_id or "") or (
        server.status(flow_run_id).finished
    ):
        flow_run_id = server.start("agent", parameters | {"resume": store.id})
    again = f"`qad agent --resume {store.id}`"
    try:
        print(f"Running through Prefect: {server.page(flow_run_id)}", file=sys.stderr)
        _follow(server, flow_run_id, store, again)
    except KeyboardInterrupt:
        # A search that has asked for a machine is left to see to its teardown.
        if (case := store.case()) and case.rental and not case.rental.over:
            print(f"The search goes on by itself; {again} follows it again.", file=sys.stderr)
        else:
            server.cancel(flow_run_id)
        raise
    return store


def _follow(server: "Server", flow_run_id: str, store: "Store", again: str) -> None:
    from qad_app.terminal.agent import show_entry
    from qad_flows.presence import find_server

    shown, was = 0, ""
    while True:
        try:
            status = server.status(flow_run_id)
        except QadError:
            if find_server():
                raise
            raise QadError(f"`qad up` has stopped. Start it again, and then {again}.") from None
        for entry in (case.transcript if (case := store.case()) else [])[shown:]:
            show_entry(entry)
            shown += 1
        if status.finished:
            break
        if status.type == "PAUSED" != was:
            text = f"Suspended until then. This command only watches, as {again} would."
            print(text, file=sys.stderr, flush=True)
        was = status.type
        time.sleep(_FOLLOW_SECONDS * (5 if was == "PAUSED" else 1))
    server.wait(flow_run_id)  # It raises a failure's cause.
