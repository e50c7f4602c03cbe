"""The graph: its steps, whose they are, and where each may lead."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, TypedDict

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt

from qad_agents.records import Case
from qad_agents.report import write_answer
from qad_agents.roles import designer, evaluator, infra, planner, quantum
from qad_agents.turn import Session, Turn
from qad_core.base.errors import QadError
from qad_core.runs.answer_summary import Role


class State(TypedDict):
    case: dict[str, Any]  # a `Case` as JSON, so that a checkpoint names no class


class GraphStep(NamedTuple):
    role: Role
    act: Callable[[Turn], str]
    leads_to: tuple[str, ...]
    closing: bool = False  # after the search, where a failure is the run's own


def build(session: Session, out: Path, checkpoints: BaseCheckpointSaver) -> CompiledStateGraph:
    def report(turn: Turn) -> str:
        turn.case.folder = str(write_answer(turn, out))
        return END

    steps = {
        "planner": GraphStep("planner", planner.plan, ("forecast",)),
        "forecast": GraphStep("evaluator", evaluator.forecast, ("quantum", "design")),
        "design": GraphStep("quantum", designer.design, ("reading",)),
        "quantum": GraphStep("quantum", quantum.propose, ("infra", "release")),
        "infra": GraphStep("infra", infra.place, ("experiment", "suspend", "release")),
        "suspend": GraphStep("infra", _suspend, ("arrival",), closing=True),
        "arrival": GraphStep("infra", infra.arrive, ("experiment", "suspend", "release")),
        "experiment": GraphStep("quantum", _experiment, ("release",)),
        "release": GraphStep("infra", infra.release, ("evaluator", "close"), closing=True),
        "evaluator": GraphStep("evaluator", evaluator.judge, ("quantum", "close", "release")),
        "close": GraphStep("quantum", _close, ("confirmation",), closing=True),
        "confirmation": GraphStep("evaluator", evaluator.confirm, ("reading",), closing=True),
        "reading": GraphStep("evaluator", evaluator.read, ("report",), closing=True),
        "report": GraphStep("evaluator", report, (END,), closing=True),
    }
    graph = StateGraph(State)
    for name, step in steps.items():
        graph.add_node(name, _node(session, step), destinations=step.leads_to)
    graph.add_edge(START, "planner")
    return graph.compile(checkpoints)


def _node(session: Session, step: GraphStep) -> Callable[..., Command]:
    def node(state: State) -> Command:
        case = Case.model_validate(state["case"])
        turn = Turn(session, case, step.role, step.closing)
        try:
            following = step.act(turn)
        except QadError as error:
            # A limit or a failure ends the search, and what it has found is still confirmed.
            if step.closing or not (case.best or case.rental):
                raise
            case.stopped, following = str(error), "release"
            turn.say(f"Stop. {error}")
        case.usage.seconds = monotonic() - session.started_at
        return Command(update={"case": case.model_dump(mode="json")}, goto=following)

    return node


def _suspend(turn: Turn) -> str:
    interrupt("approval")  # A step that interrupts runs twice, so this one does nothing else.
    return "arrival"


def _experiment(turn: Turn) -> str:
    # In one step, so that the check is repeated whenever the experiment is.
    infra.check_machine(Turn(turn.session, turn.case, "infra"))
    return quantum.experiment(turn)


def _close(turn: Turn) -> str:
    case = turn.case
    if case.best is None:
        causes = [case.stopped, *(trial.error for trial in case.trials[:1] if not case.unfinished)]
        raise QadError(
            f"No trial has a result, so there is no verdict. {' '.join(map(str, causes))}"
        )
    return quantum.drop_unfinished(turn)
