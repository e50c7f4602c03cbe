"""The quantum agent: design a round for each open question, and run it."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, create_model

from qad_agents.records import Case
from qad_agents.roles.trial_table import trial_table
from qad_agents.tactics import open_tactics
from qad_agents.tactics.tactic import COSTLY, COSTLY_ABOVE, Round, Tactic
from qad_agents.turn import Decision, Reason, Turn, one_of
from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.evaluation.sides import sides
from qad_core.runs.answer_summary import AXES, AgentTrial, Figures, Setting
from qad_core.runs.sweep_summary import CellResult, SweepSummary

PROMPT = """\
You tune a quantum kernel for anomaly detection, to get the highest validation ROC-AUC.
Call run_sweep with as many settings as the schema allows, none of them tried before. At first,
spread them over qubits and scorers with bandwidth "auto". Later, change a part or two of the best.
The schema lists the planner's favourites first.
A concentration near zero means that all rows look equally alike: if kernel_mean is then near 0,
lower the bandwidth or the qubits, and if it is near 1, raise the bandwidth. A large encoder_loss
calls for more qubits, and a large shots_needed for fewer.
Give a short reason, about the settings only."""

_THRIFT = f"{', '.join(COSTLY)} take at most {COSTLY_ABOVE} qubits."

# An estimate, the round, its cancelling, moving finished trials, and the confirmation.
_ROUND_CALLS = 5
# Kept back for prices, a quote, a request, three looks at the machine, and a teardown.
_MACHINE_CALLS = 7


def propose(turn: Turn) -> str:
    case, size, number = turn.case, turn.limits.trials_per_round, turn.case.usage.rounds + 1
    _check_calls(turn)
    case.proposed = []
    for place, tactic in open_tactics(case).items():
        reason = records = ""
        chosen = tactic.required(size, number == case.planned.rounds) or tactic.next_round(size)
        if not chosen.settings:
            case.settled[place] = "no sensible setting is left to try"
            continue
        if turn.session.model and not tactic.required(size, number == case.planned.rounds):
            chosen, reason, records = _ask(turn, tactic, size)
        case.proposed += (each for each in chosen.settings if each not in case.proposed)
        which = f", question {place + 1}" * (len(case.planned.questions) > 1)
        trials = count(len(chosen.settings), "trial")
        turn.say(f"Round {number}{which}, {trials}. {chosen.why}", reason, records)
    if not case.proposed:
        case.stopped = "Every sensible setting has been tried."
    return "infra" if case.proposed else "release"


def experiment(turn: Turn) -> str:
    case = turn.case
    case.usage.rounds += 1
    trials = [
        AgentTrial(number=n, round=case.usage.rounds, setting=setting, machine=case.machine)
        for n, setting in enumerate(case.proposed, len(case.trials) + 1)
    ]
    case.trials += trials
    try:
        _measure(turn, trials)
    except QadError as error:
        case.unfinished = len(trials)
        for trial in trials:
            trial.error = f"It did not finish. {error}"
        raise
    turn.record("note", _outcome(trials))
    return "release"


def drop_unfinished(turn: Turn) -> str:
    """A confirmation would finish stopped trials, so the others move to a search of their own."""
    case = turn.case
    if case.unfinished:
        grid = case.planned.grid([trial.setting for trial in case.trials[: -case.unfinished]])
        turn.work("run_sweep", **case.planned.job, grid=grid, search_id=search_id(case))
    return "confirmation"


def search_id(case: Case) -> str:
    return f"agent-{case.id}" + "-finished" * bool(case.unfinished)


def _measure(turn: Turn, trials: list[AgentTrial]) -> None:
    case, plan = turn.case, turn.case.planned
    grid = plan.grid(case.proposed)
    run = turn.work(
        "run_sweep", **plan.job, grid=grid, machine=case.machine, search_id=search_id(case)
    )
    if run["state"] == "completed":
        cells = turn.session.toolbox.summary(run["run_id"], SweepSummary).cells
        if [cell.cell for cell in cells] != [trial.number for trial in trials]:
            raise QadError("Two values in --grid mean the same. Leave one out.")
        for trial, cell in zip(trials, cells, strict=True):
            trial.run_id, trial.error = run["run_id"], cell.error
            trial.validation = None if cell.error else _figures(cell)
    elif "Every cell failed" in run["detail"]:
        for trial in trials:
            trial.error = run["detail"]
    else:
        raise QadError(run["detail"] or f"The work was {run['state']}.")


def _figures(cell: CellResult) -> Figures:
    quantum, classical, product = cell.best_per_side()
    kernel = cell.kernels[f"quantum:{cell.feature_map}"]
    rivals = {name: cell.results[name].val_roc_auc for name in sides([*cell.results])[1]}
    raw = {name: figure for name, figure in rivals.items() if name.startswith("raw:")}
    return Figures(
        quantum=quantum,
        classical=classical,
        no_entanglers=product,
        kernel_mean=kernel.mean,
        concentration=kernel.concentration,
        shots_needed=kernel.shots_needed,
        encoder_loss=max(raw.values()) - max(rivals[name.removeprefix("raw:")] for name in raw),
    )


def _check_calls(turn: Turn) -> None:
    """Start a round only if the calls that are left can end it and the search, come what may."""
    needed = _ROUND_CALLS + _MACHINE_CALLS * turn.session.machines
    if turn.case.usage.tool_calls + needed > (limit := turn.limits.tool_calls):
        raise QadError(f"Too few tool calls are left for a round; --max-tool-calls is {limit}.")


def _ask(turn: Turn, tactic: Tactic, size: int) -> tuple[Round, str, str]:
    """Return the model's round, its reason, and what it was told."""
    thrift = _THRIFT * tactic.is_free("qubits")
    # A schema can list only single values. Other parts take their first.
    space = {
        axis: values
        for axis, values in tactic.space.items()
        if axis in AXES or (len(values) > 1 and not any(isinstance(v, list | dict) for v in values))
    }
    first = {axis: values[0] for axis, values in tactic.space.items()}

    def new(chosen: Decision) -> list[Setting]:
        settings = (Setting(**first | each) for each in chosen.model_dump()["settings"])
        return [each for each in dict.fromkeys(settings) if tactic.allows(each)]

    def check(chosen: Decision) -> None:
        if not new(chosen):
            raise QadError(f"Give settings that are new. {thrift}".strip())

    parts: dict[str, Any] = {axis: one_of(values) for axis, values in space.items()}
    setting: Any = create_model("Setting", __base__=Decision, **parts)
    listed = Annotated[list[setting], Field(min_length=1, max_length=tactic.n_choices(size))]
    form = create_model(
        "Round", __base__=Decision, reason=Reason, action=one_of(["run_sweep"]), settings=listed
    )
    records = f"{trial_table(turn.case, tactic.trials)}\n{thrift}"
    chosen = turn.decide(
        PROMPT, f"Goal: {tactic.question} {tactic.purpose()}\n{records}", form, check
    )
    return tactic.round_of(new(chosen)), chosen.model_dump()["reason"], records


def _outcome(trials: Sequence[AgentTrial]) -> str:
    best, failed = max(trials, key=lambda t: t.roc_auc), [t for t in trials if t.error]
    text = f"Best on validation rows: {best.roc_auc:.4f}, trial {best.number} ({best.setting}). "
    text *= bool(best.validation)
    if failed:
        text += f"{count(len(failed), 'trial')} failed. {failed[0].error}"
    return text.strip()
