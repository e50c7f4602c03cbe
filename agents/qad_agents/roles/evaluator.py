"""The evaluator: say what the data can settle, stop the search, and have it confirmed once."""

from typing import Literal

from pydantic import create_model

from qad_agents.claims import publishable
from qad_agents.records import Case
from qad_agents.report import confirmed
from qad_agents.roles.quantum import search_id
from qad_agents.roles.trial_table import trial_table
from qad_agents.tactics import open_tactics, tactics
from qad_agents.tactics.tactic import Tactic
from qad_agents.turn import Decision, Reason, Turn, one_of
from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.evaluation.interval import LEVEL
from qad_core.evaluation.verdict import TIE_MARGIN

PROMPT = """\
You judge a search for a good quantum kernel. Choose widen while qubits, scorers, maps or
bandwidths are unexplored, or the last round raised the best ROC-AUC. Otherwise choose
confirm_search, which ends it and measures each side's best once on untouched rows. A classical win
is a good result, and no reason to go on. Give a short reason, about the search only."""

CLOSING = """\
You read the confirmed answer of a study. Copy its outcome. Then advise in one or two sentences
what to try next. The answer is printed above your words, so do not repeat it, name either side,
or use any number that is not given."""

_OUTCOMES = "quantum", "classical", "tie", "inconclusive"


class Judgement(Decision):
    reason: Reason
    action: Literal["widen", "confirm_search"]


def forecast(turn: Turn) -> str:
    """Before any trial, name the questions that the data has too few anomalies to settle."""
    plan = turn.case.planned
    level = 1 - (1 - LEVEL) / len(plan.questions)
    causes = [tactic.impossible(level) for tactic in tactics(turn.case)]
    for question, cause in zip(plan.questions, causes, strict=True):
        if cause:
            _warn(turn, f"Too few anomalies to settle “{question}”: {cause}.")
    if all(causes):
        plan.rounds = 1
        turn.say("Tuning could not mend that, so the search takes one round.")
    return tactics(turn.case)[0].step


def judge(turn: Turn) -> str:
    case, plan = turn.case, turn.case.planned
    for place, tactic in open_tactics(case).items():
        if case.usage.rounds == 1 and not case.warnings:
            _doubt(turn, tactic)
        if why := tactic.settled():
            case.settled[place] = why
    still_open = open_tactics(case).values()
    must_go_on = any(t.required(1, is_last=True) or not t.can_answer() for t in still_open)
    reason = records = ""
    if not still_open:
        causes = "; ".join(dict.fromkeys(case.settled.values()))
        case.stopped = f"More trials could not change the answer: {causes}."
    elif case.usage.rounds >= plan.rounds:
        case.stopped = f"The plan's {count(plan.rounds, 'round')} ran out."
    elif turn.session.model and not must_go_on:
        records = f"{trial_table(case, case.trials)}\n{_unexplored(case)}"
        chosen = turn.decide(PROMPT, f"Goal: {case.request.goal}\n{records}", Judgement)
        case.stopped = "The model saw no gain in more rounds." * (chosen.action != "widen")
        reason = chosen.reason
    turn.say(f"Stop. {case.stopped}" if case.stopped else "Widen the search.", reason, records)
    return "close" if case.stopped else "quantum"


def confirm(turn: Turn) -> str:
    case, plan = turn.case, turn.case.planned
    asked = []
    for tactic in tactics(case):
        if tactic.can_answer():
            asked.append(plan.asked(tactic.question))
        else:
            cause = next((trial.error for trial in case.trials if trial.error), case.stopped)
            plan.left_out.append(f"“{tactic.question}” (no trial for it has a result. {cause})")
    if not asked:
        raise QadError(f"There is no answer to {plan.left_out[-1]}.")
    run = turn.work("confirm_search", search_id=search_id(case), questions=asked)
    if run["state"] != "completed":
        raise QadError(f"The confirmation did not finish. {run['detail']}")
    case.confirmation = run["run_id"]
    return "reading"


def read(turn: Turn) -> str:
    """Let the model comment. The answer does not depend on it."""
    case = turn.case
    found = confirmed(turn)
    every = [each.outcome for each in found.questions] or [found.shown.verdict.outcome]
    outcome, withheld = every[0], 0
    text = f"Confirmed once on untouched rows: {', '.join(every)}."
    if turn.session.model:
        # The answers' sentences may name the user's columns, which the model does not get.
        replies = " ".join(f"{each.reply}." for each in found.questions[:1])
        records = f"{trial_table(case, case.trials)}\nOutcome: {outcome}. {replies}"
        outcomes = one_of(dict.fromkeys([*_OUTCOMES, outcome]))
        form = create_model("VerdictComment", __base__=Decision, outcome=outcomes, advice=Reason)
        try:
            said = turn.decide(CLOSING, f"Goal: {case.request.goal}\n{records}", form).model_dump()
        except QadError as error:
            text += f" The model adds no comment. {error}"
        else:
            if said["outcome"] == outcome:
                case.comment, withheld = publishable(
                    said["advice"], records, losers=case.losers, after_verdict=True
                )
            else:
                text += " The model read the answer wrongly, so its comment is withheld."
    turn.record("decision", text, case.comment, withheld)
    return "report"


def _doubt(turn: Turn, tactic: Tactic) -> None:
    """After one round, say so if the gap is too small for the anomalies to show, or to rule out."""
    margin, anomalies = tactic.margin(), turn.case.planned.anomalies
    if margin is not None and tactic.resolution > max(margin, TIE_MARGIN):
        _warn(
            turn,
            f"The {anomalies} anomalies that can confirm are probably too few to settle "
            f"“{tactic.question}”: they show gaps of about {tactic.resolution:.3f}, and after one "
            f"round the gap is {margin:.3f}.",
        )


def _warn(turn: Turn, text: str) -> None:
    turn.case.warnings.append(text)
    turn.say(text)


def _unexplored(case: Case) -> str:
    left = {
        axis: [v for v in values if all(t.setting[axis] != v for t in case.trials)]
        for tactic in open_tactics(case).values()
        for axis, values in tactic.space.items()
    }
    return f"Unexplored: { {axis: values for axis, values in left.items() if values} or 'nothing' }"
