"""Does it survive: tune exactly, which is cheap, and then measure the most promising trials."""

from typing import Any

from qad_agents.tactics.tactic import Round, Tactic
from qad_core.pipeline.spec import DETECTOR
from qad_core.runs.answer_summary import AgentTrial, Setting
from qad_core.runs.questions import MEASURING, SHOTS

_EXACT_ROUNDS = 2


class SurvivesTactic(Tactic):
    def conditions(self) -> dict[str, list[Any]]:
        return {key: [value] for key, value in self.question.conditions.items()}

    def is_about(self, setting: Setting) -> bool:
        is_exact = not any(v for k, v in setting if k.startswith(MEASURING) and v != "default")
        in_reach = all(setting[axis] in self.space[axis] for axis in self.space if axis != "scorer")
        named = setting.scorer != DETECTOR or DETECTOR in self.space["scorer"]
        return super().is_about(setting) and is_exact and in_reach and named

    def purpose(self) -> str:
        return "Find a setting worth measuring, on the exact kernel."

    def required(self, size: int, is_last: bool) -> Round | None:
        tuned = len({trial.round for trial in self.trials}) >= _EXACT_ROUNDS or self.no_gain(0.0)
        if self.leader is None or not (tuned or is_last or not self.next_round(size).settings):
            return None
        best = self.leader
        near = [t for t in self.trials if best.roc_auc - t.roc_auc <= self.question.tolerance]
        sturdy = min(near, key=_burden)
        why = f"Measure trial {best.number}, the best exact one, under {self.question.place}."
        if sturdy is not best and size > 1:
            why += f" Trial {sturdy.number} is as good with fewer qubits or shots, so it goes too."
        shots = self.question.conditions.get(SHOTS)
        if shots and best.validation and (needed := best.validation.shots_needed):
            why += f" Trial {best.number} needs about {needed:,.0f} shots."
        chosen = dict.fromkeys(self._measured(each.setting) for each in (best, sturdy))
        return Round(list(chosen)[:size], why)

    def settled(self) -> str:
        done = any(self._measured(trial.setting) in self.tried for trial in self.trials)
        return "its best trials have been measured under those conditions" * done

    def _measured(self, setting: Setting) -> Setting:
        return setting.changed(self.question.conditions)


def _burden(trial: AgentTrial) -> tuple[float, float]:
    """Noise grows with the qubits, and shot noise with the shots that a kernel needs."""
    qubits, found = trial.setting.qubits, trial.validation
    return float("inf") if qubits == "auto" else qubits, (found and found.shots_needed) or 0.0
