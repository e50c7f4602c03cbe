"""How few: draw the curve once, then tune the largest value that still falls short."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from qad_agents.records import axis_of
from qad_agents.tactics.tactic import Round, Tactic
from qad_core.base.text import count
from qad_core.evaluation.interval import provable_roc_auc
from qad_core.runs.answer_summary import Setting
from qad_core.runs.questions import value_words

# Standard errors by which a validation result must pass the mark, for its interval to clear it.
_CLEARANCE = 2.5


class LeastTactic(Tactic):
    @property
    def _axis(self) -> str:
        return axis_of(self.question.key)

    def is_about(self, setting: Setting) -> bool:
        return super().is_about(setting) and setting[self._axis] in self.question.values

    def aim(self) -> dict[str, Any]:
        return {self._axis: self._focus}

    def spread(self, setting: Setting) -> list[Setting]:
        missing = [value for value in self.question.values if value not in self._best]
        return [setting.changed({self._axis: value}) for value in missing or [self._focus]]

    def n_choices(self, size: int) -> int:
        return super().n_choices(size - len(self._carried))

    def round_of(self, chosen: Sequence[Setting], why: str = "") -> Round:
        settings, why = super().round_of(chosen, why)
        why += " The setting that clears it is tried at the smaller values." * bool(self._carried)
        return Round(list(dict.fromkeys([*self._carried, *settings])), why)

    def purpose(self) -> str:
        if len(self._best) < len(self.question.values):
            return "Draw the curve: one setting at every value."
        return (
            f"With {self._words(self._focus)} the best is {self._best[self._focus]:.4f}, which "
            f"does not clear {self.question.mark:g} safely, so that value is tuned."
        )

    def settled(self) -> str:
        if len(self._best) < len(self.question.values):
            return ""
        if self._clearing and self._clearing[0] == min(self.question.values):
            return f"even {self._words(self._clearing[0])} clear the mark"
        return "" if self._carried else self.no_gain(self.question.mark)

    def impossible(self, level: float) -> str:
        level, mark = 1 - (1 - level) / len(self.question.values), self.question.mark
        if (n := self.plan.anomalies) is None or (most := provable_roc_auc(n, level)) >= mark:
            return super().impossible(level)
        needed = math.ceil(math.log((1 - level) / 2) / math.log(2 * mark - 1))
        return (
            f"the confirmation has {n} anomalies, which vouch for {most:.3f} at most, and {mark:g} "
            f"takes {count(needed, 'anomalous row')} there"
        )

    @cached_property
    def _best(self) -> dict[Any, float]:
        best: dict[Any, float] = {}
        for trial in sorted(self.trials, key=lambda trial: trial.roc_auc):
            best[trial.setting[self._axis]] = trial.roc_auc
        return best

    @cached_property
    def _clearing(self) -> list[Any]:
        safe = self.question.mark + _CLEARANCE * self.resolution
        return sorted(value for value, best in self._best.items() if best >= safe)

    @cached_property
    def _carried(self) -> list[Setting]:
        """The best setting at the least value that clears, where it is new at smaller values."""
        if not self._clearing:
            return []
        least = self._clearing[0]
        best = max((t for t in self.trials if t.setting[self._axis] == least), key=self.figure)
        smaller = (best.setting.changed({self._axis: v}) for v in self.question.values if v < least)
        return [each for each in smaller if each not in self.tried]

    @cached_property
    def _focus(self) -> Any:
        values = sorted(self.question.values)
        if not self._clearing:
            return max(reversed(values), key=lambda value: self._best.get(value, 0.0))
        return values[max(values.index(self._clearing[0]) - 1, 0)]

    def _words(self, value: Any) -> str:
        return value_words(self.question.key, value)
