"""A method's last step: a scorer on kernel values, a baseline on latent rows, or the detector's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast, get_args

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError, lookup
from qad_core.base.stored import stored
from qad_core.encoders.columns import ColumnEncoder
from qad_core.numerics.distances import in_blocks
from qad_core.pipeline.autoencoders import Compressor
from qad_core.pipeline.neighbours import Neighbours
from qad_core.pipeline.spec import BASELINE_NAMES, DETECTOR, SCORER_NAMES
from qad_core.scorers.baselines import Baseline, RowScorer
from qad_core.scorers.detector.scorer import DetectorScorer, Part
from qad_core.scorers.estimators import OwnEstimator, depends_on_batch, is_estimator_name
from qad_core.scorers.inputs import Features, FittedScorer, KernelValues, Scored, Training
from qad_core.scorers.kernel import Scorer
from qad_core.scorers.refitted import Refitted
from qad_core.scorers.settings import ScoringSpec
from qad_core.scorers.supervised import Supervised


@stored("on-kernel")
@dataclass(frozen=True, eq=False)
class OnKernel(FittedScorer):
    scorer: Scorer

    @property
    def unit(self) -> float:
        return getattr(self.scorer, "unit", 1.0)

    def score(self, rows: Features, kernel: KernelValues | None) -> Scored:
        if kernel is None:
            raise QadError("All training rows are the same, so there is no kernel to score with.")
        if np.ndim(kernel.diagonal):
            return Scored(self.scorer.anomaly_scores(kernel.block, kernel.diagonal))
        return Scored(in_blocks(self.scorer.anomaly_scores, kernel.block, kernel.block.shape[1]))


@stored("on-latents")
@dataclass(frozen=True, eq=False)
class OnLatents(FittedScorer):
    baseline: RowScorer
    one_by_one: bool = False
    """For a detector whose scores would otherwise depend on the other rows of a batch."""

    @property
    def unit(self) -> float:
        return getattr(self.baseline, "unit", 1.0)

    def score(self, rows: Features, kernel: KernelValues | None) -> Scored:
        batches = rows.latents[:, None] if self.one_by_one else [rows.latents]
        return Scored(np.concatenate([self.baseline.anomaly_scores(each) for each in batches]))

    def kept(self) -> Self:
        if not isinstance(refitted := self.baseline, Refitted):
            return self
        alone = depends_on_batch(str(refitted.baseline))
        return replace(self, baseline=refitted.with_checks(), one_by_one=alone)


@dataclass(frozen=True)
class ScorerStep:
    """What decides a scorer, apart from the training rows and the seed."""

    name: str
    definition: Callable[..., Any] | Supervised | Compressor | OwnEstimator | None
    """None for the detector's parts, and for another library's detector that has a name."""
    settings: ScoringSpec
    on_kernel: bool = True
    known_normal: bool = True
    """False if the training rows may hide anomalies. Only the detector allows for that."""

    @classmethod
    def scorer(cls, name: str, settings: ScoringSpec) -> Self:
        definition = None if name in get_args(Part) else lookup(SCORER_NAMES, name, "scorer")
        return cls(name, definition, settings)

    @classmethod
    def baseline(cls, source: str | OwnEstimator, settings: ScoringSpec) -> Self:
        if isinstance(source, OwnEstimator):
            return cls(str(source), source, settings, on_kernel=False)
        definition = (
            None if is_estimator_name(source) else lookup(BASELINE_NAMES, source, "baseline")
        )
        return cls(source, definition, settings, on_kernel=False)

    def check_width(self, width: int) -> None:
        """Refuse so many latent values before any work, if it cannot take them."""
        if isinstance(self.definition, Compressor):
            self.definition.bottleneck(width, self.settings)

    def training_seconds(self, width: int, n_rows: int) -> float:
        """Estimate the fit of a scorer that trains a circuit. The others' are short."""
        if not isinstance(self.definition, Compressor):
            return 0.0
        return self.definition.seconds(width, n_rows, self.settings)

    def landmarks(self, training: Training) -> Floats:
        """Return the latent values of the rows that it compares a row with."""
        return (
            training.both_classes if isinstance(self.definition, Supervised) else training.latents
        )

    def fit(
        self,
        training: Training,
        columns: ColumnEncoder,
        gram: Floats,
        deficit: float,
        seed: int,
        near: Neighbours | None = None,
    ) -> FittedScorer:
        """`gram` is that of `training.both_classes`; its least eigenvalue was −`deficit`.

        Training rows that are searched need `near`.
        """
        definition, settings = self.definition, self.settings
        if isinstance(definition, Baseline):
            return OnLatents(definition.fit(training.latents, settings, seed))
        if isinstance(definition, Compressor):
            return OnLatents(definition.fit(training, settings, seed))
        if isinstance(definition, Supervised):
            return self._fit_both_classes(definition, training, gram, seed)
        if not self.on_kernel:
            source = definition if isinstance(definition, OwnEstimator) else self.name
            return OnLatents(Refitted(source, training.latents, settings, seed))
        normal = gram[: len(training.latents), : len(training.latents)]
        if not callable(definition):
            part = cast(Part, self.name)
            apart = partial(near.apart, training.searched) if near and training.searched else None
            plain = DetectorScorer.fit(training, columns, normal, self.known_normal, part, apart)
            anomalies = training.anomalies if part == DETECTOR else None
            if anomalies and near and apart:
                searched = apart(training.landmarks), near(anomalies.latents)
                return plain.knowing(training, anomalies, gram, searched)
            return plain.knowing(training, anomalies, gram) if anomalies else plain
        # A negative eigenvalue shows how much noise the Gram holds. A Gaussian process must allow
        # for that much more, or it fails to factorise or fits the shots.
        noisier = settings.model_copy(update={"noise": settings.noise + deficit})
        return OnKernel(definition(normal, noisier, seed))

    def _fit_both_classes(
        self, definition: Supervised, training: Training, gram: Floats, seed: int
    ) -> FittedScorer:
        if not training.anomalies:
            raise QadError(
                f"{self.name} learns from labelled anomalies. Give some, with data.n_labelled in a "
                "run or --anomalies FILE for a model."
            )
        rows = training.both_classes
        labels = np.arange(len(rows)) >= len(training.latents)
        if self.on_kernel:
            return OnKernel(definition.fit(gram, labels, self.settings, seed))
        return OnLatents(definition.fit(rows, labels, self.settings, seed))
