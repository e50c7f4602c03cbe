"""The agents as a Prefect flow. Its signature and docstring are the form in the Prefect UI.

`qad up` imports this at its start, so LangGraph and MCP are imported only inside the flow.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.flow_runs import suspend_flow_run
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from qad_agents.records import Case
from qad_agents.request import Limits, Policy, new_request
from qad_agents.session import investigate
from qad_agents.store import Store, id_of
from qad_agents.waking import wake_on_outcome
from qad_core.base.errors import QadError
from qad_core.runs.answer_summary import Entry
from qad_core.runs.store import SavedRun
from qad_flows.artifacts import markdown_text, publish

_LIMITS = Limits()


@flow(name="qad-agent")
def agent(
    goal: str = "",
    preset: str = "",
    data: str = "",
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
        policy: Who decides: a language model, or rules.
        llm_url: An OpenAI-compatible server. By default, vLLM on this machine.
        model: By default Qwen/Qwen3-14B, or the only one that the server has.
        in_process: Load the model with transformers, and use no server.
        on: A machine that `qad vm` lists, or a flavour to rent for the first round.
        limits: The most that the search may use.
        spec: Keys that all trials share, such as {"seeds": 30}.
        grid: The values to choose from, such as {"quantum.qubits": [4, 8]}.
        resume: The id of an interrupted search to go on with, in place of all the above.
        out: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    flow_run_id, logger = str(flow_run.id), get_run_logger()
    fields = {"goal": goal, "preset": preset, "data": data, "policy": policy, "llm_url": llm_url}
    more = {"model": model, "in_process": in_process, "on": on, "spec": spec, "grid": grid}

    def tell(entry: Entry) -> None:
        logger.info("%s: %s", entry.role, entry)

    store = None
    try:
        store = Store(Path(folder, out).absolute(), resume or id_of(flow_run_id))
        request = None if resume else new_request(Path(folder), **fields, **more, limits=limits)
        case = investigate(store, request, flow_run_id=flow_run_id, tell=tell)
    except QadError as error:
        return Failed(message=str(error))
    finally:
        if store and (latest := store.case()):
            _publish_transcript(latest)
    if case.folder is None:
        assert case.rental is not None
        wake_on_outcome(flow_run_id, case.rental)
        suspend_flow_run(key=uuid4().hex)  # The process ends here, and a new one starts at the top.
    answer = store.answer()
    create_markdown_artifact(markdown_text(answer.answer), key="answer", description="Answer")
    publish(SavedRun(store.out / answer.run_id).any_summary())
    return Completed(message=f"Saved in {answer.folder}", data=answer)


FLOWS = (agent,)


def _publish_transcript(case: Case) -> None:
    lines = (f"1. **{entry.role}** {markdown_text(str(entry))}" for entry in case.transcript)
    text = "\n".join([f"**{markdown_text(case.request.goal)}**", "", *lines])
    create_markdown_artifact(text, key="transcript", description="Transcript")
