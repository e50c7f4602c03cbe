"""`best`: the verdict, among the trials within the question's values."""

from qad_core.base.errors import QadError
from qad_core.runs.questions import BestQuestion
from qad_core.sweeps.questions.examiner import Examiner, Found
from qad_core.sweeps.questions.trials import SearchTrials, Sides, best_of

NEEDS = "It takes a trial with those values."


def sides(question: BestQuestion, trials: SearchTrials) -> Sides:
    quantum = trials.quantum(question)
    classical = trials.classical(quantum)
    if question.against and quantum:
        named = {
            name: [each for each in classical if _is_of(each.method, name)]
            for name in question.against
        }
        if absent := [name for name in named if not named[name]]:
            raise QadError(f"The search has no baseline {absent[0]!r}. Add it to `baselines`.")
        classical = [each for found in named.values() for each in found]
    return {"quantum": quantum, "classical": classical}


def answer(question: BestQuestion, among: Sides, examiner: Examiner) -> Found:
    found = examiner.confirm(best_of(among["quantum"]), among["quantum"], among["classical"])
    summary, subject = found.confirmation.evaluation.summary, question.subject
    verdict, rival = summary.verdict, question.rival
    reply = {
        "quantum": f"Quantum wins: {subject} beats {rival}",
        "classical": f"Classical wins: {subject} loses to {rival}",
        "tie": f"A tie between {subject} and {rival}",
        "inconclusive": f"No clear winner between {subject} and {rival}",
    }[verdict.outcome]
    quantum, classical = (examiner.contender(side.title(), own) for side, own in among.items())
    return found.answering(
        outcome=verdict.outcome,
        reply=reply,
        sentence=f"{summary.answer} That is for the best of {quantum.trials:,} quantum trials "
        f"({quantum.setting}) and of {classical.trials:,} classical ones.",
        sides=[quantum, classical],
        difference=verdict.difference,
        interval=verdict.interval,
        keep=summary.winner,
    )


def _is_of(method: str, name: str) -> bool:
    return method.removeprefix("raw:") == name or (name == "twin:rbf" and method.startswith(name))
