"""A fitted and calibrated detector. Nothing here imports scikit-learn, which takes a second."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.detector import conformal
from qad_core.detector.ranker import Ranker, leading_names, rank_out_of_fold, shuffled
from qad_core.detector.settings import DetectorSettings
from qad_core.detector.shapes import check_floats
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.reading import typed_rows
from qad_core.encoders.rows import as_rows, take
from qad_core.pipeline.model_file import load_model, save_model

KIND = "detector"

# From this many rows on, the landmarks lose little if half are set aside for calibration.
_ROWS_TO_SPLIT = 6000
_MOST_CALIBRATION_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Detection:
    """What a detector says about some rows, in their order."""

    scores: Floats
    """Higher is more anomalous."""
    p_values: Floats
    flags: NDArray[np.bool_]
    leading: NDArray[np.object_]
    """(n, 3) names of the columns that raised each score most, and "" where there are no more."""
    meaning: str
    """What these p-values and flags mean."""
    drift: str | None
    """A warning, if far more rows are unusual than calibration allows."""
    left_out: dict[str, str]
    """The columns that were not used, with the reason."""


@dataclass(frozen=True, eq=False)
class DetectorModel:
    settings: DetectorSettings
    ranker: Ranker
    calibration: Floats
    """The sorted scores of held-out training rows."""

    def __post_init__(self) -> None:
        check_floats(self, calibration=(max(len(self.calibration), 1),))
        if (np.diff(self.calibration) < 0).any():
            raise ValueError("its calibration scores are not sorted")

    @classmethod
    def fit(cls, rows: Any, settings: DetectorSettings | None = None) -> Self:
        """Learn from a frame, a 2-D array or a list of dicts, and calibrate on held-out rows.

        Few rows are too precious to set aside, so each then calibrates out of fold.
        """
        rows, settings = typed_rows(rows), settings or DetectorSettings()
        columns = ColumnEncoder.fit(rows)
        kept, held = training_and_calibration(len(rows), settings)
        ranker = Ranker.fit(rows, kept, columns, settings)
        if len(held):
            return cls(settings, ranker, np.sort(ranker.rank(take(rows, held)).scores))
        # The folds' scales differ a little from the final one. A row that repeats many times could
        # slip above all its own copies, so none counts for less than its leave-one-out score.
        scores = np.maximum(
            rank_out_of_fold(rows, columns, settings).scores, ranker.rank(rows).scores
        )
        return cls(settings, ranker, np.sort(scores))

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return load_model(path, KIND, cls)

    def save(self, path: Path | str) -> None:
        save_model(path, KIND, self)

    @property
    def columns(self) -> ColumnEncoder:
        return self.ranker.columns

    @property
    def n_qubits(self) -> int:
        terms = self.ranker.scorer.terms
        return terms.space.width if terms else 0

    @property
    def n_landmarks(self) -> int:
        terms = self.ranker.scorer.terms
        return len(terms.landmarks.rows) if terms else 0

    def anomaly_scores(self, rows: Any) -> Floats:
        return self.ranker.rank(as_rows(rows)).scores

    def detect(
        self,
        rows: Any,
        *,
        false_alarm_rate: float | None = None,
        false_discovery_rate: float | None = None,
    ) -> Detection:
        """Score, explain and flag rows. A rate given here replaces the model's own rule."""
        settings = self.settings.with_rates(false_alarm_rate, false_discovery_rate)
        ranking = self.ranker.rank(as_rows(rows))
        p = conformal.p_values(self.calibration, ranking.scores)
        return Detection(
            ranking.scores,
            p,
            conformal.flags(p, settings),
            leading_names(ranking.leading, self.columns),
            conformal.meaning(len(self.calibration), settings),
            conformal.drift(p, len(self.calibration), settings),
            self.columns.left_out,
        )


def training_and_calibration(
    n_rows: int, settings: DetectorSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the shuffled rows to fit on, and those set aside: none, if there are few."""
    order = shuffled(n_rows, settings)
    if n_rows < max(_ROWS_TO_SPLIT, 2 * settings.n_landmarks):
        return order, order[:0]
    n_held = min(n_rows // 2, _MOST_CALIBRATION_ROWS)
    return order[n_held:], np.sort(order[:n_held])
