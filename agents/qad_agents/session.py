"""Run a search until it has an answer or needs a person, from its start or its last checkpoint."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from time import monotonic
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from qad_agents.models import open_model
from qad_agents.records import Case
from qad_agents.request import Request
from qad_agents.store import Store
from qad_core.base.errors import QadError
from qad_core.runs.answer_summary import Entry
from qad_core.runs.folders import check_writable

if TYPE_CHECKING:
    from qad_agents.toolbox import Toolbox
    from qad_agents.turn import Session

_STEPS_PER_ROUND = 10


def investigate(
    store: Store,
    request: Request | None,
    *,
    flow_run_id: str | None = None,
    tell: Callable[[Entry], None] = lambda _entry: None,
    toolbox: "Toolbox | None" = None,
) -> Case:
    """Return the case with its answer's `folder`, or without one if it waits for an approval.

    A search that `store` already holds goes on, under its first request. Only a flow run can be
    suspended, so only it gets the machine tools.
    """
    started = monotonic()
    fresh = request is not None and store.case() is None
    case = Case(id=store.id, request=request) if request and fresh else store.existing_case()
    request = case.request
    if case.folder:
        return case
    if flow_run_id is None and (request.on or case.rental):
        raise QadError("Machines are handled by Prefect flows. Start `qad up`, without --direct.")
    check_writable(store.out)
    model = open_model(request, case.model or request.model)
    if fresh:  # Later a machine may be waiting, which must not depend on the model.
        if request.data and not request.data.exists():
            raise QadError(f"{request.data} does not exist.")
        case.model = model.check() if model else None
        if model is None:  # A goal that the rules cannot read is refused before a server starts.
            from qad_agents.goals.reading import read_goal

            read_goal(request.goal)

    def show(latest: Case) -> None:
        latest.flow_run_id = flow_run_id
        store.show(latest)
        tell(latest.transcript[-1])

    from qad_agents.toolbox import connect
    from qad_agents.turn import Session

    with _sole_use(store), ExitStack() as stack:
        case.flow_run_id = flow_run_id
        store.show(case)
        # LangGraph takes a second to load, and so does the MCP server.
        with ThreadPoolExecutor(1) as loader:
            loader.submit(import_module, "langgraph.graph")
            toolbox = toolbox or stack.enter_context(connect(store.out, request.data))
        session = Session(
            toolbox, model, flow_run_id is not None, started - case.usage.seconds, show
        )
        case = _advance(session, store, case)
        case.flow_run_id = flow_run_id
        store.show(case)
        if case.folder:
            store.checkpoints.unlink()
    return case


def _advance(session: "Session", store: Store, case: Case) -> Case:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.types import Command
    from langsmith import tracing_context

    from qad_agents.graph import build

    config: Any = {
        "configurable": {"thread_id": case.id},
        "recursion_limit": _STEPS_PER_ROUND * (case.request.limits.rounds + 2),
    }
    # LangGraph would send every step to LangSmith if the user's environment enables that. With
    # tracing off, it refuses to run while one of these older switches is set.
    for name in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):
        os.environ.pop(name, None)
    with (
        SqliteSaver.from_conn_string(str(store.checkpoints)) as saver,
        tracing_context(enabled=False),
    ):
        graph = build(session, store.out, saver)
        saved = graph.get_state(config)
        start: Any = None if saved.values else {"case": case.model_dump(mode="json")}
        state = graph.invoke(
            Command(resume=True) if saved.interrupts else start, config, durability="sync"
        )
    return Case.model_validate(state["case"])


@contextmanager
def _sole_use(store: Store) -> Iterator[None]:
    store.folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(store.folder / "lock").acquire(timeout=0)
    except Timeout:
        raise QadError(f"The search {store.id} is under way in another process.") from None
    with held:
        yield
