"""The evaluator: stop or widen the search, have it confirmed once, and read the verdict."""

from typing import Literal

from qad_agents.claims import publishable
from qad_agents.records import Case
from qad_agents.roles.quantum import search_id
from qad_agents.roles.trial_table import trial_table
from qad_agents.rules import next_settings, untried
from qad_agents.turn import Decision, Reason, Turn
from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.evaluation.verdict import Outcome

PROMPT = """\
You judge a search for a good quantum kernel. Choose widen while qubits, scorers, maps or
bandwidths are unexplored, or the last round raised the best ROC-AUC. Otherwise choose
confirm_search, which ends it and measures each side's best once on untouched rows. A classical win
is a good result, and no reason to go on. Give a short reason, about the search only."""

CLOSING = """\
You read the confirmed verdict of a study. Copy its outcome. Then advise in one or two sentences
what to try next. The verdict is printed above your words, so do not repeat it, name either side,
or use any number that is not given."""

PERFECT = 0.9999


class Judgement(Decision):
    reason: Reason
    action: Literal["widen", "confirm_search"]


class VerdictComment(Decision):
    outcome: Outcome
    advice: Reason


def judge(turn: Turn) -> str:
    case, plan, best = turn.case, turn.case.planned, turn.case.best
    reason = records = ""
    if case.usage.rounds >= plan.rounds:
        case.stopped = f"The plan's {count(plan.rounds, 'round')} ran out."
    elif next(untried(plan, case.trials), None) is None:
        case.stopped = "Every setting has been tried."
    elif turn.session.model and best:
        records = f"{trial_table(case)}\n{_unexplored(case)}"
        chosen = turn.decide(PROMPT, f"Goal: {case.request.goal}\n{records}", Judgement)
        case.stopped = "The model saw no gain in more rounds." * (chosen.action != "widen")
        reason = chosen.reason
    elif not turn.session.model and not next_settings(plan, case.trials, 1):
        case.stopped = "The settings that are left would only concentrate the kernel."
    elif best and best.roc_auc >= PERFECT:
        case.stopped = "The best trial leaves nothing to gain."
    action = f"Stop. {case.stopped}" if case.stopped else "Widen the search."
    turn.say(f"{_lead(case)}{action}", reason, records)
    return "close" if case.stopped else "quantum"


def confirm(turn: Turn) -> str:
    run = turn.work("confirm_search", search_id=search_id(turn.case))
    if run["state"] != "completed":
        raise QadError(f"The confirmation did not finish. {run['detail']}")
    turn.case.confirmation = run["run_id"]
    return "reading"


def read(turn: Turn) -> str:
    """Let the model comment. The answer does not depend on it."""
    case = turn.case
    verdict = turn.session.toolbox.sweep(str(case.confirmation)).verdict
    assert verdict is not None
    text, withheld = f"Confirmed once on untouched rows: {verdict.outcome}.", 0
    if turn.session.model:
        records = f"{trial_table(case)}\nOutcome: {verdict.outcome}. {verdict.sentence}"
        try:
            reading = turn.decide(CLOSING, f"Goal: {case.request.goal}\n{records}", VerdictComment)
        except QadError as error:
            text += f" The model adds no comment. {error}"
        else:
            if reading.outcome == verdict.outcome:
                case.comment, withheld = publishable(
                    reading.advice, records, losers=case.losers, after_verdict=True
                )
            else:
                text += " The model read the verdict wrongly, so its comment is withheld."
    turn.record("decision", text, case.comment, withheld)
    return "report"


def _lead(case: Case) -> str:
    figures = [trial.validation for trial in case.trials if trial.validation]
    if not figures:
        return ""
    return (
        f"On validation rows, quantum has {max(each.quantum for each in figures):.4f} and "
        f"classical {max(each.classical for each in figures):.4f}. "
    )


def _unexplored(case: Case) -> str:
    left = {
        axis: [v for v in values if all(getattr(t.setting, axis) != v for t in case.trials)]
        for axis, values in case.planned.space.items()
    }
    return f"Unexplored: { {axis: values for axis, values in left.items() if values} or 'nothing' }"
