"""A fitted and calibrated method. Nothing here imports scikit-learn, which takes a second."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from qad_core.base.arrays import Floats, check_floats
from qad_core.base.errors import QadError
from qad_core.base.model_file import load_model, save_model
from qad_core.base.stored import STORED
from qad_core.data.reading import FileOptions
from qad_core.detector import conformal
from qad_core.detector.choice import MethodChoice
from qad_core.detector.detection import Detection, index_of
from qad_core.detector.held_out import (
    rank_out_of_fold,
    scores_set_aside,
    training_and_calibration,
    with_one_burst_less,
)
from qad_core.detector.migration import upgrade
from qad_core.detector.reasons import EXPLAINED, Reasons
from qad_core.detector.reference import Reference
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.reading import typed_rows
from qad_core.encoders.rows import as_rows
from qad_core.pipeline.method import Method, Ranking, leading_names
from qad_core.quantum.circuit import Circuit

_reasons = lru_cache(maxsize=2)(Reasons)  # It learns as it goes which columns go together.


@dataclass(frozen=True, eq=False)
class DetectorModel:
    kind: ClassVar[str] = "detector"

    settings: DetectorSettings
    name: str
    """Of its method, as in a run."""
    method: Method
    calibration: Floats
    """The sorted scores of held-out training rows."""
    reference: Reference | None = None
    """Models of 0.1.0 have none, and so cannot say what they expected."""

    def __post_init__(self) -> None:
        check_floats(self, calibration=(max(len(self.calibration), 1),))
        if (np.diff(self.calibration) < 0).any():
            raise ValueError("its calibration scores are not sorted")

    @classmethod
    def fit(
        cls, rows: Any, settings: DetectorSettings | None = None, choice: MethodChoice | None = None
    ) -> Self:
        """Learn from a frame, a 2-D array or a list of dicts, and calibrate on held-out rows.

        Few rows are too precious to set aside, so each then calibrates out of fold. A `choice`
        takes the place of the detector that the settings describe.
        """
        rows, settings = typed_rows(rows), settings or DetectorSettings()
        choice, steps = (choice or MethodChoice.of(settings)).settled(rows, settings.known_normal)
        seed = settings.random_state
        kept, held = training_and_calibration(rows, steps, seed)
        method, training = steps.fit_with_training(rows[kept], seed)
        if len(held):
            scores = scores_set_aside(method, training, rows, held)
        else:
            # The folds' scales differ a little from the final one. A row that repeats many times
            # could slip above all its own copies, so none counts for less than its own score.
            out_of_fold = rank_out_of_fold(rows, steps, seed).scores * method.scorer.unit
            scores = np.maximum(out_of_fold, method.rank(rows).scores)
        if rows.gap:
            scores = with_one_burst_less(scores, rows.gap)
        reference = Reference.fit(rows[np.setdiff1d(kept, held)], method.columns, seed)
        described = settings.model_copy(update={"feature_map": choice.spec.quantum.map_name})
        return cls(described, str(choice.name), method, np.sort(scores), reference)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return load_model(path, cls.kind, cls, upgrade=upgrade, check=cls._try_one_row)

    def save(self, path: Path | str) -> None:
        scorer = self.method.scorer
        inner = getattr(scorer, "scorer", None) or getattr(scorer, "baseline", scorer)
        for step in inner, self.method.encoding.encoder.reduce:
            if type(step) not in STORED.values():
                raise QadError(
                    f"The step {type(step).__name__} cannot be saved. Make it a dataclass of "
                    "arrays and plain values, and give it a tag with `@stored`."
                )
        save_model(path, self.kind, self)

    @property
    def columns(self) -> ColumnEncoder:
        return self.method.columns

    @property
    def training_cells(self) -> Floats | None:
        return self.reference.cells if self.reference else None

    def remembering(self, reading: FileOptions) -> Self:
        """Return the model with a record of how its training file was read."""
        encoding = replace(self.method.encoding, columns=replace(self.columns, reading=reading))
        return replace(self, method=replace(self.method, encoding=encoding))

    @property
    def circuit(self) -> Circuit | None:
        return self.method.circuit

    @property
    def n_qubits(self) -> int:
        return self.circuit.n_qubits if self.circuit else 0

    @property
    def n_landmarks(self) -> int:
        return len(self.method.landmarks)

    def anomaly_scores(self, rows: Any) -> Floats:
        return self.method.rank(as_rows(rows)).scores

    def detect(
        self,
        rows: Any,
        *,
        false_alarm_rate: float | None = None,
        false_discovery_rate: float | None = None,
    ) -> Detection:
        """Score, explain and flag rows. A rate given here replaces the model's own rule."""
        settings = self.settings.with_rates(false_alarm_rate, false_discovery_rate)
        return self._judged(rows, self.method.rank(as_rows(rows)), settings)

    def _judged(
        self, rows: Any, ranking: Ranking, settings: DetectorSettings, skip: Sequence[int] = ()
    ) -> Detection:
        """The columns at the positions `skip` get no reasons."""
        columns = self.method.columns
        p = conformal.p_values(self.calibration, ranking.scores)
        names, m = leading_names(ranking.leading, columns), len(self.calibration)
        expected = np.full(names.shape, "", dtype=object)
        if self.reference:
            wanted = p <= max(EXPLAINED, settings.rate)
            leading = (
                np.where(np.isin(ranking.leading, skip), -1, ranking.leading)
                if skip
                else ranking.leading
            )
            expected = _reasons(self.reference, columns).expected(rows, leading, wanted)
        drift = conformal.drift(p, m, settings, leaders=conformal.leaders(p, names, m, settings))
        return Detection(
            ranking.scores,
            p,
            conformal.flags(p, settings),
            names,
            expected,
            conformal.meaning(m, settings, drifted=bool(drift)),
            drift,
            self.columns.left_out,
            index_of(rows),
        )

    def _try_one_row(self) -> None:
        """Raise `ValueError` if the steps of a loaded model do not fit each other."""
        self.method.rank_cells(np.zeros((1, len(self.method.columns.names))))
        if self.reference:
            self.reference.check(self.method.columns)
