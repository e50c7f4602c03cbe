"""The agents as a Prefect flow. Its signature and docstring are the form in the Prefect UI.

`qad up` imports this at its start, so LangGraph and MCP are imported only inside the flow.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.flow_runs import suspend_flow_run
from prefect.runtime import flow_run
from prefect.states import Completed

from qad_agents.records import Case
from qad_agents.request import Limits, Policy, new_request
from qad_agents.session import investigate
from qad_agents.store import Store, id_of
from qad_agents.waking import wake_on_outcome
from qad_core.runs.answer_summary import Entry
from qad_core.runs.store import SavedRun
from qad_flows.artifacts import markdown_text, publish
from qad_flows.forms import flow

_LIMITS = Limits()


@flow(name="qad-agent", required=["goal"])
def agent(
    goal: str = "",
    preset: str = "",
    data: str = "",
    label: str = "",
    policy: Policy = "model",
    llm_url: str = "",
    model: str = "",
    in_process: bool = False,
    on: str = "",
    limits: Limits = _LIMITS,
    spec: Mapping[str, Any] = {},
    grid: Mapping[str, list[Any]] = {},
    resume: str = "",
    out: str = "runs",
    folder: str = ".",
) -> State:
    """Have four agents turn a question into a confirmed answer.

    Args:
        goal: Such as "Does a quantum kernel beat classical detectors on the fraud data?"
        preset: The dataset, if the goal names none.
        data: A file to search on.
        label: With `data`, the column of your own table that marks anomalies.
        policy: Who decides: a language model, or rules.
        llm_url: An OpenAI-compatible server. By default, vLLM on this machine.
        model: By default Qwen/Qwen3-14B, or the only one that the server has.
        in_process: Load the model with transformers, and use no server.
        on: A machine that `qad vm` lists, or a flavour to rent for the first round.
        limits: The most that the search may use.
        spec: Keys that all trials share, such as {"seeds": 30}.
        grid: The values to choose from, such as {"quantum.qubits": [4, 8]}.
        resume: The id of an interrupted search to go on with. All the above may then be empty.
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    flow_run_id, logger = str(flow_run.id), get_run_logger()
    spec = ({"data.label": label} if label else {}) | dict(spec)
    fields = {"goal": goal, "preset": preset, "data": data, "policy": policy, "llm_url": llm_url}
    more = {"model": model, "in_process": in_process, "on": on, "spec": spec, "grid": grid}

    def tell(entry: Entry) -> None:
        logger.info("%s: %s", entry.role, _in_words(entry))

    store = None
    try:
        store = Store(Path(folder, out).absolute(), resume or id_of(flow_run_id))
        request = None if resume else new_request(Path(folder), **fields, **more, limits=limits)
        case = investigate(store, request, flow_run_id=flow_run_id, tell=tell)
    finally:
        if store and (latest := store.case()):
            _publish_transcript(latest)
    if case.folder is None:
        assert case.rental is not None
        wake_on_outcome(flow_run_id, case.rental)
        suspend_flow_run(key=uuid4().hex)  # The process ends here, and a new one starts at the top.
    answer = store.answer()
    create_markdown_artifact(markdown_text(answer.answer), key="answer", description="Answer")
    publish(SavedRun(store.out / answer.run_id).any_summary(), Path(answer.report))
    return Completed(message=f"{answer.answer} Saved in {answer.folder}", data=answer)


FLOWS = (agent,)


def _in_words(entry: Entry) -> str:
    """A tool's arguments are JSON, which `answer.json` keeps."""
    return f"Calls {entry.text.split()[0]}." if entry.kind == "tool" else str(entry)


def _publish_transcript(case: Case) -> None:
    lines = (f"1. **{entry.role}** {markdown_text(_in_words(entry))}" for entry in case.transcript)
    text = "\n".join([f"**{markdown_text(case.request.goal)}**", "", *lines])
    create_markdown_artifact(text, key="transcript", description="Transcript")
