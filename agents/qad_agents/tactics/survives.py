"""Does it survive: tune exactly, which is cheap, and then measure the most promising trials."""

from functools import cached_property
from typing import Any

from qad_agents.tactics.tactic import Round, Tactic
from qad_core.pipeline.spec import DETECTOR
from qad_core.runs.answer_summary import AgentTrial, Setting
from qad_core.runs.questions import MEASURING

_EXACT_ROUNDS = _MEASURED_ROUNDS = _AT_A_TIME = 2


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
        rounds = len({trial.round for trial in self.trials})
        tuned = rounds >= _EXACT_ROUNDS or (self.no_gain(0.0) and not self.has_remedy())
        if self.leader is None or not (tuned or is_last or not self.next_round(size).settings):
            return None
        left = sorted(self._unmeasured(), key=_burden)
        if self._measured:
            chosen = left[:_AT_A_TIME]
            why = f"Measured, the best has only {max(t.roc_auc for t in self._measured):.4f}. Try "
            why += f"{_named(chosen)}: as good when exact, with the fewest shots needed."
        else:
            chosen = list({t.number: t for t in (self.leader, *left)}.values())[:_AT_A_TIME]
            chosen = chosen[:size]
            why = f"Measure {_named(chosen)} under {self.question.place}: the best exact one"
            why += ", and one as good that needs the fewest shots" * (len(chosen) > 1) + "."
        return Round([self._under_conditions(each.setting) for each in chosen[:size]], why)

    def settled(self) -> str:
        if self.leader is None or not self._measured:
            return ""
        if self.leader.roc_auc - max(t.roc_auc for t in self._measured) <= self.question.tolerance:
            return "a measured trial is as good as the best exact one"
        done = len({t.round for t in self._measured}) >= _MEASURED_ROUNDS or not self._unmeasured()
        return "its most promising trials have been measured" * done

    @cached_property
    def _measured(self) -> list[AgentTrial]:
        settings = {self._under_conditions(trial.setting) for trial in self.trials}
        return [trial for trial in self.all_trials if trial.setting in settings]

    def _unmeasured(self) -> list[AgentTrial]:
        """Return the exact trials that are as good as the best, and have not been measured."""
        enough = max(trial.roc_auc for trial in self.trials) - self.question.tolerance
        good = (trial for trial in self.trials if trial.validation and trial.roc_auc >= enough)
        return [each for each in good if self._under_conditions(each.setting) not in self.tried]

    def _under_conditions(self, setting: Setting) -> Setting:
        return setting.changed(self.question.conditions)


def _burden(trial: AgentTrial) -> float:
    """Noise grows with the qubits, and shot noise with the shots that a kernel needs."""
    qubits, found = trial.setting.qubits, trial.validation
    return float("inf") if qubits == "auto" else qubits * ((found and found.shots_needed) or 1.0)


def _named(trials: list[AgentTrial]) -> str:
    return " and ".join(f"trial {trial.number}" for trial in trials)
