"""Who wins: raise the quantum side. The classical side gets a trial for each of its trials."""

from qad_agents.tactics.tactic import Tactic


class BestTactic(Tactic):
    tunes_the_encoder = True

    def purpose(self) -> str:
        if self.leader is None:
            return "Start with settings that are far apart."
        return f"Quantum has {self.leader.roc_auc:.4f} and classical {self._classical:.4f}."

    def settled(self) -> str:
        return self.no_gain(0.0 if self.question.against else self._classical)

    def margin(self) -> float | None:
        return abs(self.leader.roc_auc - self._classical) if self.leader else None

    @property
    def _classical(self) -> float:
        return max((t.validation.classical for t in self.trials if t.validation), default=0.0)
