"""Train and prune one learner on one repeat's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qad_core.studies.compression.samples import Sample
from qad_core.studies.compression.spec import CompressionSpec, TrainingSchedule
from qad_core.variational.learner.ansatz import Ansatz, Mask
from qad_core.variational.learner.density import DensityModel
from qad_core.variational.learner.model import FittedWeights, LearnerModel, WeightedRows
from qad_core.variational.learner.pruning import prune
from qad_core.variational.learner.pure import PureModel

Record = dict[str, Any]
PURE = "pure"


class Variant(NamedTuple):
    name: str
    model: LearnerModel
    schedule: TrainingSchedule
    wider: bool = False  # then only its frontier is wanted, and only on the last task

    @property
    def steps(self) -> int:
        """Count the training steps of one frontier."""
        return self.schedule.steps + len(self.model.ansatz.terms) * self.schedule.retrain_steps


def variants(spec: CompressionSpec) -> list[Variant]:
    ansatz = Ansatz(spec.qubits, spec.layers, spec.entanglement)
    return [
        Variant(PURE, PureModel(ansatz), spec.pure),
        *(
            Variant(f"density, {p} prior", DensityModel(ansatz, p), spec.density)
            for p in spec.priors
        ),
        *(
            Variant(f"pure, {n} qubits", PureModel(replace(ansatz, n_qubits=n)), spec.pure, True)
            for n in spec.wider
            if n != spec.qubits
        ),
    ]


@dataclass(eq=False)
class CompressionTrial:
    variant: Variant
    sample: Sample
    rate: float

    @property
    def key(self) -> Record:
        return {"model": self.variant.name, "task": self.sample.task, "repeat": self.sample.repeat}

    @cached_property
    def _batches(self) -> list[WeightedRows]:
        parts = self.sample.train, self.sample.choice, self.sample.test
        return [self.variant.model.batch(p.features, p.labels, p.shares) for p in parts]

    def greedy(self) -> list[FittedWeights]:
        """Return the fit with k terms at place k."""
        return self._pruned(
            self.from_scratch(self.sample.repeat, None, self.variant.schedule.steps)
        )

    def from_scratch(self, seed: int | list[int], mask: Mask | None, steps: int) -> FittedWeights:
        model = self.variant.model
        return model.train(model.start(seed, mask), self._batches[0], steps, self.rate)

    def measure(self, fit: FittedWeights) -> Record:
        model = self.variant.model
        train, choice, test = (model.score(fit.parameters, batch) for batch in self._batches)
        return {
            "terms": fit.n_terms,
            "accuracy": test[0],
            "test_bce": test[1],
            "train_bce": train[1],
            "choice_accuracy": choice[0],
            "choice_bce": choice[1],
            "acceptance": model.acceptance(fit.parameters, self._batches[2].rows).mean(),
            "mask": " ".join(map("".join, np.where(fit.mask.reshape(-1, 3), [*"XYZ"], "."))),
        }

    def published_ablation(self, greedy: list[FittedWeights]) -> Iterator[Record]:
        """Set each greedy mask, with all its training, against random ones trained briefly."""
        repeat, schedule = self.sample.repeat, self.variant.schedule
        rng, places = np.random.default_rng(1000 + repeat), np.arange(len(greedy) - 1)
        for fit in greedy[1:-1]:
            yield self._ablated("published", "greedy", fit)
            for index in range(schedule.random_masks):
                mask = np.isin(places, rng.choice(places, fit.n_terms, replace=False))
                rival = self.from_scratch(100 * repeat + index, mask, schedule.retrain_steps)
                yield self._ablated("published", "random", rival)

    def fair_ablation(self, greedy: list[FittedWeights]) -> Iterator[Record]:
        """Prune in random order on the same schedule; then train both masks from one new start."""
        repeat, steps = self.sample.repeat, self.variant.schedule.retrain_steps
        random = self._pruned(greedy[-1], np.random.default_rng(1000 + repeat))
        for mode, fits in ("greedy", greedy), ("random", random):
            for fit in fits[1:-1]:
                yield self._ablated("pruned", mode, fit)
                fresh = self.from_scratch([repeat, fit.n_terms], fit.mask, steps)
                yield self._ablated("from scratch", mode, fresh)

    def controls(self, whole: FittedWeights) -> Iterator[Record]:
        """Give two circuits a frontier's training: one with no entangler, and one never pruned."""
        _, model, schedule, _ = self.variant
        ansatz = replace(model.ansatz, products=True)
        trial = replace(self, variant=Variant("", PureModel(ansatz), schedule))
        starts = [[self.sample.repeat, 0, i] for i in range(self.variant.steps // schedule.steps)]
        fits = [trial.from_scratch(seed, ansatz.mask(False), schedule.steps) for seed in starts]
        yield {"rival": "unentangled", "method": "unentangled, reads ZZ"} | trial._best(fits)
        fits = [whole]
        for _ in ansatz.terms:
            fits.append(model.train(fits[-1], self._batches[0], schedule.retrain_steps, self.rate))
        yield {"rival": "unpruned", "method": "unpruned, trained as long"} | self._best(fits)

    def _best(self, fits: list[FittedWeights]) -> Record:
        best = max(map(self.measure, fits), key=lambda found: found["choice_accuracy"])
        return {"setting": ""} | {key: best[key] for key in ("choice_accuracy", "accuracy")}

    def _pruned(
        self, whole: FittedWeights, rng: np.random.Generator | None = None
    ) -> list[FittedWeights]:
        _, model, schedule, _ = self.variant
        fits = prune(model, whole, self._batches[0], schedule.retrain_steps, self.rate, rng)
        return list(fits)[::-1]

    def _ablated(self, comparison: str, mode: str, fit: FittedWeights) -> Record:
        accuracy, _ = self.variant.model.score(fit.parameters, self._batches[2])
        return {"comparison": comparison, "terms": fit.n_terms, "mode": mode, "accuracy": accuracy}
