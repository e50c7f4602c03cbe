"""Design a circuit: one discovery, which searches both sides and confirms itself."""

from pathlib import Path
from typing import Any

from qad_agents.tactics.tactic import Tactic
from qad_core.base.text import count
from qad_core.runs.discovery_summary import CIRCUIT_FILE, CONFIRMATION, DiscoverySummary
from qad_core.runs.questions import MAP, Contender, QuestionAnswer
from qad_core.runs.store import SavedRun, pool_uses


class DesignTactic(Tactic):
    step = "design"

    def budget(self) -> dict[str, Any]:
        """Return the `search` section of the discovery: the user's keys, and then the goal's."""
        asked = self.question.model_dump(exclude={"kind", "within"}, exclude_none=True)
        own = [self.plan.value(MAP, name) for name in self.question.within.get(MAP, ())]
        return self.plan.search | asked | {"start": own}

    def answer(self, found: DiscoverySummary) -> QuestionAnswer:
        verdict, circuit, folder = found.verdict, found.quantum, Path(str(found.folder))
        rival = {
            "quantum": "beats",
            "classical": "loses to",
            "tie": "ties with",
            "inconclusive": "cannot be told from",
        }[verdict.outcome]
        sides = (("The circuit", verdict.quantum), ("Classical", verdict.classical))
        return QuestionAnswer(
            kind=self.question.kind,
            question=self.question,
            outcome=verdict.outcome,
            reply=f"The best circuit has {count(circuit.qubits, 'qubit')}, and {rival} the best "
            "classical method",
            sentence=f"{verdict.sentence} {found.details()[1]} It is in {folder / CIRCUIT_FILE}.",
            level=verdict.level,
            sides=[
                Contender(
                    label=label,
                    cell=0,
                    method=side.method,
                    setting=side.method,
                    trials=found.candidates,
                    roc_auc=side.roc_auc,
                    interval=None,
                )
                for label, side in sides
            ],
            difference=verdict.difference,
            interval=verdict.interval,
            value=found.circuit,
            keep=verdict.quantum.method,
            folder=CONFIRMATION,
            pool_uses=pool_uses(folder.parent, SavedRun(folder).manifest()["data_hash"]) - 1,
        )
