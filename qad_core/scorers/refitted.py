"""A baseline whose fitted state qad cannot store: another library's, or a plain function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError, lookup
from qad_core.base.stored import stored
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.estimators import OwnEstimator, fit_estimator, is_estimator_name
from qad_core.scorers.settings import ScoringSpec

_CHECKED_ROWS = 16


@stored("refitted")
@dataclass(frozen=True, eq=False)
class Refitted:
    """It keeps the training rows and is fitted again on loading, since a pickle could run code."""

    baseline: str | OwnEstimator
    train: Floats
    settings: ScoringSpec
    seed: int
    checks: Floats | None = None
    """The scores of the first training rows, which a later fit must give again."""

    def with_checks(self) -> Self:
        return replace(self, checks=self.anomaly_scores(self.train[:_CHECKED_ROWS]))

    @property
    def unit(self) -> float:
        """As for `OneClassSvm`."""
        return len(self.train) if "SVM" in str(self.baseline) else 1.0

    def anomaly_scores(self, rows: Floats) -> Floats:
        return np.asarray(self._score(rows), dtype=np.float64)

    @cached_property
    def _score(self) -> Callable[[Floats], Floats]:
        score = self._fit()
        if self.checks is not None and not np.allclose(
            score(self.train[: len(self.checks)]), self.checks, rtol=1e-6
        ):
            raise QadError(
                f"Fitting {self.baseline} again gives other scores than when the model was made. "
                "Install the version of its library that made it, or fit a new model."
            )
        return score

    def _fit(self) -> Callable[[Floats], Floats]:
        if isinstance(self.baseline, OwnEstimator) or is_estimator_name(self.baseline):
            return fit_estimator(self.baseline, self.train, self.seed)
        function = lookup(BASELINES, self.baseline, "baseline")
        return lambda rows: function(self.train, rows, self.settings, self.seed)
