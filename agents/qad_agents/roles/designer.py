"""The quantum agent's one step for a `design` question: propose circuits, and run a discovery.

A model's circuit is a list of gates that is checked as data. It only joins the search's starting
points, so it wins or loses on its score.
"""

from typing import Annotated, Any

from pydantic import Field, create_model

from qad_agents.tactics.design import DesignTactic
from qad_agents.turn import Decision, Reason, Turn, one_of
from qad_core.base.errors import QadError
from qad_core.base.text import count, duration
from qad_core.base.trees import validated
from qad_core.discovery.spec import SearchSpec
from qad_core.quantum.circuit import GATES, ROTATIONS, CircuitBuilder
from qad_core.quantum.own_circuits import OwnCircuit

PROMPT = """\
You propose small quantum circuits whose kernel may tell anomalies from normal rows. A search then
improves them. Each gate has a name, a qubit, a column and another qubit. A rotation (rx, ry, rz,
rzz) turns by the value of its column. Only cx, cz and rzz use the other qubit, which must differ.
Start with ry on a few columns. Give a short reason."""

_GATES = "ry", "rx", "rz", "h", "cx", "cz", "rzz"
_MOST_CIRCUITS, _MOST_GATES, _MOST_COLUMNS = 3, 12, 64


def design(turn: Turn) -> str:
    case, plan = turn.case, turn.case.planned
    search = DesignTactic(plan.questions[0], plan, []).budget()
    limits = validated(SearchSpec, search)
    if limits.time_limit and limits.time_limit > turn.seconds_left / 2:
        search["seconds"] = turn.seconds_left / 2
    proposed, reason = _propose(turn, search) if turn.session.model else ([], "")
    search["start"] += proposed
    seconds = search.get("seconds", limits.time_limit)
    budget = duration(seconds) if seconds else count(search["candidates"], "candidate")
    starts = f" It starts from {count(len(search['start']), 'given circuit')} too." * bool(
        search["start"]
    )
    case.usage.rounds = 1
    turn.say(
        f"Round 1. Search circuits of up to {count(limits.qubits, 'qubit')} for {budget}, and "
        f"classical kernels as hard.{starts}",
        reason,
    )
    run = turn.work(
        "discover_circuit", preset=plan.job["preset"], spec=plan.job["spec"] | {"search": search}
    )
    if run["state"] != "completed":
        raise QadError(f"The discovery did not finish. {run['detail']}")
    case.confirmation, case.stopped = run["run_id"], "The discovery's budget ran out."
    return "reading"


def _propose(turn: Turn, search: dict[str, Any]) -> tuple[list[Any], str]:
    plan, limits = turn.case.planned, validated(SearchSpec, search)
    qubit, n_columns = one_of(range(limits.qubits)), min(plan.columns, _MOST_COLUMNS)
    parts = {"gate": one_of(_GATES), "qubit": qubit, "column": one_of(range(n_columns))}
    gate: Any = create_model("Gate", __base__=Decision, **parts, other=qubit)
    gates = Annotated[list[gate], Field(min_length=1, max_length=_MOST_GATES)]
    circuits = Annotated[list[gates], Field(max_length=_MOST_CIRCUITS)]
    form = create_model("Circuits", __base__=Decision, reason=Reason, circuits=circuits)

    def records(chosen: Decision) -> list[Any]:
        listed = enumerate(chosen.model_dump()["circuits"], 1)
        found = [_record(f"proposal-{n}", gates, n_columns) for n, gates in listed]
        validated(SearchSpec, search | {"start": found})
        return found

    joined = f" Only these qubits can be joined: {limits.pairs}." * bool(limits.couplings)
    facts = f"Goal: {turn.case.request.goal}\nData: {plan.data}.{joined}"
    try:
        chosen = turn.decide(PROMPT, facts, form, records)
    except QadError as error:
        turn.record("note", f"The search goes without the model's circuits. {error}")
        return [], ""
    return records(chosen), chosen.model_dump()["reason"]


def _record(name: str, gates: list[dict[str, Any]], n_columns: int) -> dict[str, Any]:
    block = CircuitBuilder(n_columns)
    wires = [(each["qubit"], each["other"])[: len(GATES[each["gate"]].axes)] for each in gates]
    for each, own in zip(gates, wires, strict=True):
        if len(set(own)) < len(own):
            raise QadError(f"{each['gate']} needs two different qubits.")
        angle = block.x[each["column"]] if each["gate"] in ROTATIONS else None
        block.add(each["gate"], *own, angle=angle)
    return OwnCircuit(name, block.build(1 + max(map(max, wires)))).as_json()
