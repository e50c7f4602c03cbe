"""Detection in a file that comes with no known-good rows."""

from typing import Any

from qad_core.base.errors import QadError
from qad_core.detector import conformal
from qad_core.detector.choice import MethodChoice
from qad_core.detector.detection import Detection, index_of
from qad_core.detector.held_out import rank_out_of_fold
from qad_core.detector.reasons import EXPLAINED, Reasons
from qad_core.detector.reference import Reference
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.reading import typed_rows
from qad_core.pipeline.method import leading_names


def detect_out_of_fold(
    rows: Any, settings: DetectorSettings | None = None, choice: MethodChoice | None = None
) -> Detection:
    """Take the rows as mostly normal, and score each with a detector that did not see it."""
    index, rows, settings = index_of(rows), typed_rows(rows), settings or DetectorSettings()
    if settings.false_discovery_rate is not None:
        raise QadError(
            "A false-discovery rate needs known-good rows to train on. Without them a p-value is "
            "only a row's rank among the others, and no row would ever be flagged. Give such rows, "
            "or a false-alarm rate."
        )
    _, steps = (choice or MethodChoice.of(settings)).settled(rows, known_normal=False)
    columns, ranking = ColumnEncoder.fit(rows), rank_out_of_fold(rows, steps, settings.random_state)
    p = conformal.rank_shares(ranking.scores)
    reasons = Reasons(Reference.fit(rows, columns, settings.random_state), columns, among=True)
    return Detection(
        ranking.scores,
        p,
        conformal.flags(p, settings),
        leading_names(ranking.leading, columns),
        reasons.expected(rows, ranking.leading, p <= max(EXPLAINED, settings.rate)),
        conformal.meaning_out_of_fold(len(p), settings),
        None,
        columns.left_out,
        index,
    )
