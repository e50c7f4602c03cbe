"""The quantum agent: choose a round's settings from earlier results, and run them."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, create_model

from qad_agents.records import COSTLY_ABOVE, COSTLY_MAPS, Case, Figures, Setting, Trial, grids
from qad_agents.roles.trial_table import trial_table
from qad_agents.rules import next_settings
from qad_agents.turn import Decision, Reason, Turn, one_of
from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.runs.sweep_summary import CellResult

PROMPT = """\
You tune a quantum kernel for anomaly detection, to get the highest validation ROC-AUC.
Call run_sweep with as many settings as the schema allows, none of them tried before. At first,
spread them over qubits and scorers with bandwidth "auto". Later, change a part or two of the best.
The schema lists the planner's favourites first.
A concentration near zero means that all rows look equally alike: if kernel_mean is then near 0,
lower the bandwidth or the qubits, and if it is near 1, raise the bandwidth.
Give a short reason, about the settings only."""

_THRIFT = f"{', '.join(COSTLY_MAPS)} take at most {COSTLY_ABOVE} qubits."

# Kept back for prices, a quote, a request, three looks at the machine, and a teardown.
_MACHINE_CALLS = 7


def propose(turn: Turn) -> str:
    case, size = turn.case, turn.limits.trials_per_round
    reason = records = ""
    if turn.session.model:
        records = trial_table(case)
        records += f"\n{_THRIFT}" * case.planned.thrifty
        facts = f"Goal: {case.request.goal}\n{records}"
        chosen = turn.decide(PROMPT, facts, _form(case, size), lambda each: _check(case, each))
        settings, reason = _new(case, chosen), chosen.model_dump()["reason"]
    else:
        settings = next_settings(case.planned, case.trials, size)
    case.proposed = sorted(settings, key=lambda each: each.encoder)
    _check_calls(turn)
    listed = ", ".join("/".join(str(value) for _, value in each) for each in case.proposed)
    turn.say(f"Round {case.usage.rounds + 1}: try {listed}.", reason, records)
    return "infra"


def experiment(turn: Turn) -> str:
    case = turn.case
    case.usage.rounds += 1
    first, left = len(case.trials), list(case.proposed)
    for grid in grids(case.proposed):
        if first < len(case.trials) and case.rental and case.machine == case.rental.machine:
            case.machine = None  # It went with its one run.
        trials = [
            Trial(number=n, round=case.usage.rounds, setting=left.pop(0), machine=case.machine)
            for n in range(len(case.trials) + 1, len(case.trials) + len(grid["quantum"]) + 1)
        ]
        case.trials += trials
        try:
            _measure(turn, grid, trials)
        except QadError as error:
            case.unfinished = len(trials)
            for trial in trials:
                trial.error = f"It did not finish. {error}"
            raise
    turn.record("note", _outcome(case.trials[first:]))
    return "release"


def drop_unfinished(turn: Turn) -> str:
    """A confirmation would finish stopped trials, so the others move to a search of their own."""
    case = turn.case
    if case.unfinished:
        for grid in grids([trial.setting for trial in case.trials[: -case.unfinished]]):
            turn.work("run_sweep", **case.planned.job, grid=grid, search_id=search_id(case))
    return "confirmation"


def search_id(case: Case) -> str:
    return f"agent-{case.id}" + "-finished" * bool(case.unfinished)


def _measure(turn: Turn, grid: dict[str, list[Any]], trials: list[Trial]) -> None:
    case = turn.case
    run = turn.work(
        "run_sweep", **case.planned.job, grid=grid, machine=case.machine, search_id=search_id(case)
    )
    if run["state"] == "completed":
        for trial, cell in zip(
            trials, turn.session.toolbox.sweep(run["run_id"]).cells, strict=True
        ):
            trial.run_id, trial.error = run["run_id"], cell.error
            trial.validation = None if cell.error else _figures(cell)
    elif "Every cell failed" in run["detail"]:
        for trial in trials:
            trial.error = run["detail"]
    else:
        raise QadError(run["detail"] or f"The work was {run['state']}.")


def _figures(cell: CellResult) -> Figures:
    quantum, classical, product = cell.best_per_side()
    kernel = next(each for name, each in cell.kernels.items() if name.startswith("quantum:"))
    return Figures(
        quantum=quantum,
        classical=classical,
        no_entanglers=product,
        kernel_mean=kernel.mean,
        concentration=kernel.concentration,
    )


def _check_calls(turn: Turn) -> None:
    """Start a round only if the calls that are left can end it and the search, come what may."""
    case = turn.case
    earlier, new = grids([trial.setting for trial in case.trials]), grids(case.proposed)
    needed = 3 * len(new) + len(earlier) + 2 + _MACHINE_CALLS * turn.session.machines
    if case.usage.tool_calls + needed > turn.limits.tool_calls:
        limit = turn.limits.tool_calls
        raise QadError(f"Too few tool calls are left for a round; --max-tool-calls is {limit}.")


def _form(case: Case, size: int) -> type[Decision]:
    space = case.planned.space
    parts: dict[str, Any] = {name: one_of(space[name]) for name in Setting.model_fields}
    setting: Any = create_model("Setting", __base__=Decision, **parts)
    return create_model(
        "Round",
        __base__=Decision,
        reason=Reason,
        action=one_of(["run_sweep"]),
        settings=Annotated[list[setting], Field(min_length=1, max_length=size)],
    )


def _new(case: Case, chosen: Decision) -> list[Setting]:
    tried = {trial.setting for trial in case.trials}
    settings = dict.fromkeys(Setting(**each) for each in chosen.model_dump()["settings"])
    return [each for each in settings if each not in tried and case.planned.allows(each)]


def _check(case: Case, chosen: Decision) -> None:
    if not _new(case, chosen):
        raise QadError(f"Give settings that are new. {_THRIFT * case.planned.thrifty}".strip())


def _outcome(trials: Sequence[Trial]) -> str:
    best, failed = max(trials, key=lambda t: t.roc_auc), [t for t in trials if t.error]
    text = f"Best on validation rows: {best.roc_auc:.4f} ({best.setting}). " * bool(best.validation)
    if failed:
        text += f"{count(len(failed), 'trial')} failed. {failed[0].error}"
    return text.strip()
