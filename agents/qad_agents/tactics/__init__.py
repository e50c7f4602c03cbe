"""How the agents search for each kind of question."""

from qad_agents.records import Case
from qad_agents.tactics.best import BestTactic
from qad_agents.tactics.compare import CompareTactic
from qad_agents.tactics.design import DesignTactic
from qad_agents.tactics.least import LeastTactic
from qad_agents.tactics.survives import SurvivesTactic
from qad_agents.tactics.tactic import Tactic

TACTICS: dict[str, type[Tactic]] = {
    "best": BestTactic,
    "compare": CompareTactic,
    "least": LeastTactic,
    "survives": SurvivesTactic,
    "design": DesignTactic,
}


def tactics(case: Case) -> list[Tactic]:
    """Return one for each of the plan's questions, as the trials stand now."""
    plan = case.planned
    return [TACTICS[each.kind](each, plan, case.trials) for each in plan.questions]


def open_tactics(case: Case) -> dict[int, Tactic]:
    return {n: tactic for n, tactic in enumerate(tactics(case)) if n not in case.settled}
