"""Measure a question's chosen trials on the confirmation pool, at its share of the error."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from qad_core.evaluation.interval import Difference, paired_difference, roc_auc_interval
from qad_core.evaluation.trials import Trial
from qad_core.runs.questions import Contender
from qad_core.runs.sweep_summary import Comparison
from qad_core.sweeps.confirmation import Confirmation, PoolRuns, with_rival
from qad_core.sweeps.questions.trials import SearchTrials, Tried, best_of, choice_of


@dataclass(frozen=True)
class Found:
    """A question's answer, and the ordinary confirmation of the trial that it stands for."""

    comparison: Comparison
    confirmation: Confirmation
    fields: dict[str, Any] = field(default_factory=dict)  # of a `QuestionAnswer`

    def answering(self, **fields: Any) -> "Found":
        return replace(self, fields=fields)


@dataclass(frozen=True)
class Examiner:
    trials: SearchTrials
    runs: PoolRuns
    whole: Comparison  # of all the search's cells
    level: float

    def confirm(
        self, chosen: Tried, quantum: Sequence[Tried], classical: Sequence[Tried] = ()
    ) -> Found:
        """Run the cell of one of the `quantum` trials, beside the best classical trial."""
        classical = classical or self.trials.classical(quantum)
        choices = {
            "cells": sorted({tried.cell.number for tried in quantum}),
            "quantum": choice_of(quantum, chosen),
            "classical": choice_of(classical, best_of(classical)),
        }
        comparison = self.whole.model_copy(update=choices)
        return Found(comparison, self.runs.confirm(comparison, self.level, chosen.cell))

    def gap(self, first: Tried, second: Tried) -> Difference:
        pairs = zip(self._scores(first), self._scores(second), strict=True)
        both = [with_rival(own, other, second.method, "second") for own, other in pairs]
        own, others = ([name] * len(both) for name in (first.method, "second"))
        return paired_difference(both, own, others, self.level)

    def contender(
        self, label: str, among: Sequence[Tried], value: Any = None, chosen: Tried | None = None
    ) -> Contender:
        """Measure the best of these trials, or the one that was chosen."""
        tried = chosen or best_of(among)
        roc_auc, interval = roc_auc_interval(self._scores(tried), tried.method, self.level)
        return Contender(
            label=label,
            value=value,
            cell=tried.cell.number,
            method=tried.method,
            setting=self.trials.setting(tried),
            trials=len(among),
            roc_auc=roc_auc,
            interval=interval,
        )

    def _scores(self, tried: Tried) -> list[Trial]:
        return self.runs.of_method(tried.cell, tried.method)
