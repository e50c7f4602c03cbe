"""Which of two: try every setting with both, and pick settings for the side that is behind."""

from functools import cached_property
from typing import Any

from qad_agents.records import Space, axis_of
from qad_agents.tactics.tactic import Tactic
from qad_core.quantum.maps import MAPS
from qad_core.runs.answer_summary import AgentTrial, Setting
from qad_core.runs.questions import ENTANGLERS, MAP, value_words


class CompareTactic(Tactic):
    @property
    def _axis(self) -> str | None:
        """A trial comes with its product twin, so entanglers need no part of their own."""
        return None if self.question.key == ENTANGLERS else axis_of(self.question.key)

    def is_about(self, setting: Setting) -> bool:
        if self._axis is None:
            return super().is_about(setting) and _has_entanglers(setting)
        pair = self.spread(setting)
        return super().is_about(setting) and setting in pair and self.tried.issuperset(pair)

    def aim(self) -> dict[str, Any]:
        return {self._axis: self.question.pair[self._behind]} if self._axis else {}

    def spread(self, setting: Setting) -> list[Setting]:
        if self._axis is None:
            return [setting]
        return [setting.changed({self._axis: value}) for value in self.question.pair]

    def allows(self, setting: Setting) -> bool:
        return (bool(self._axis) or _has_entanglers(setting)) and super().allows(setting)

    def figure(self, trial: AgentTrial) -> float:
        return self._of_side(trial, self._behind) if self._axis is None else trial.roc_auc

    def can_answer(self) -> bool:
        return all(self._best)

    def purpose(self) -> str:
        labels = [value_words(self.question.key, value) for value in self.question.pair]
        if not self.can_answer():
            return f"Try each setting with both {labels[0]} and {labels[1]}."
        return (
            f"So far {labels[0]} has {self._best[0]:.4f} and {labels[1]} {self._best[1]:.4f}. Both "
            f"get the settings that suit {labels[self._behind]}."
        )

    def settled(self) -> str:
        return self.no_gain(max(self._best)) if self.can_answer() else ""

    def margin(self) -> float | None:
        return abs(self._best[0] - self._best[1]) if self.can_answer() else None

    @cached_property
    def space(self) -> Space:
        space = dict(super().space)
        widths = (
            {*map(self.own_width, self.question.pair)} - {None} if self.question.key == MAP else ()
        )
        if widths and self.is_free("qubits"):  # A named map takes the width of the user's circuit.
            space["qubits"] = [*widths] if len(widths) == 1 else ["auto"]
        elif self._axis == "encoder":  # A round's trials then share one trained encoder.
            space["qubits"] = [
                space["qubits"][len({t.round for t in self.trials}) % len(space["qubits"])]
            ]
        return space

    @cached_property
    def _best(self) -> list[float]:
        return [max((self._of_side(t, side) for t in self.trials), default=0.0) for side in (0, 1)]

    @property
    def _behind(self) -> int:
        return int(self._best[1] < self._best[0])

    def _of_side(self, trial: AgentTrial, side: int) -> float:
        if self._axis:
            return trial.roc_auc * (trial.setting[self._axis] == self.question.pair[side])
        return trial.validation.no_entanglers if side and trial.validation else trial.roc_auc


def _has_entanglers(setting: Setting) -> bool:
    named = MAPS.get(setting.feature_map)
    pattern = dict(setting).get("quantum.entanglement") or (named and named.entanglement)
    return setting.qubits != 1 and pattern != "none"
