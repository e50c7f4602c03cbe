"""What a detector is compared with: its twins, its terms alone, and classical detectors."""

from dataclasses import dataclass, replace
from typing import Any

from qad_core.base.arrays import Floats
from qad_core.data.typed import TypedRows
from qad_core.detector.choice import MethodChoice
from qad_core.pipeline.comparing import Contest
from qad_core.pipeline.method import MethodSteps
from qad_core.pipeline.methods import Methods, raw_baselines, twins
from qad_core.pipeline.spec import DETECTOR

# The most training rows of a baseline. All but two hold a square matrix of them.
_BASELINE_ROWS, _MORE_ROWS = 4000, {"knn": 20_000, "isolation_forest": 20_000}


@dataclass(frozen=True, eq=False)
class _TrainingAndQuery:
    training: TypedRows
    query: Any
    anomalies: Any


@dataclass(frozen=True)
class Rivals:
    choice: MethodChoice
    steps: MethodSteps
    """Of the quantum method that the others are held against."""

    @property
    def name(self) -> str:
        return str(self.choice.name)

    @property
    def is_detector(self) -> bool:
        return self.steps.scorer.name == DETECTOR

    @property
    def product_twin(self) -> str:
        return f"twin:product:{self.steps.scorer.name}"

    @property
    def raw(self) -> Methods:
        def limited(method: MethodSteps) -> MethodSteps:
            most = _MORE_ROWS.get(method.scorer.name, _BASELINE_ROWS)
            return replace(method, encoder=replace(method.encoder, most_rows=most))

        spec = self.choice.spec
        if self.steps.anomalies is not None:
            spec = spec.with_supervised_baselines()
        return {name: limited(method) for name, method in raw_baselines(spec).items()}

    def scores(self, training: TypedRows, query: Any, seed: int) -> dict[str, Floats]:
        """Fit every method, but no baseline on rows that are all the same, and score `query`."""
        contest = Contest({seed: _TrainingAndQuery(training, query, self.steps.anomalies)})
        methods = self._with_kernels()
        for name, method in self.raw.items():
            n_rows = len(contest.encoded(method.encoder)[seed].training.latents)
            settings = method.scorer.settings
            fewer = settings.model_copy(update={"neighbours": min(settings.neighbours, n_rows)})
            if n_rows > 1:
                methods[name] = replace(method, scorer=replace(method.scorer, settings=fewer))
        return contest.scores(methods)[seed]

    def _with_kernels(self) -> Methods:
        def part(method: MethodSteps, name: str) -> MethodSteps:
            return replace(method, scorer=replace(method.scorer, name=name))

        own, scorer = self.steps, self.steps.scorer.name
        methods = {self.name: own} | {f"{p}:{scorer}": twin for p, twin in twins(own).items()}
        if self.is_detector:
            methods[f"{self.name.rpartition(':')[0]}:kernel-only"] = part(own, "kernel-only")
            methods["twin:rbf:kernel-only"] = part(methods["twin:rbf:detector"], "kernel-only")
            methods["raw:column-term"] = part(own, "column-term")
        return methods
