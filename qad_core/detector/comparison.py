"""Given labels: how good this detector's alerts are, and whether a classical one does better."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows, take
from qad_core.detector.choice import MethodChoice
from qad_core.detector.detection import Detection
from qad_core.detector.held_out import folds, training_and_calibration
from qad_core.detector.records import AlertBudget, DetectorComparison
from qad_core.detector.rivals import Rivals
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.reading import typed_rows
from qad_core.encoders.rows import as_rows
from qad_core.evaluation.fitted import decide_fitted
from qad_core.evaluation.interval import FEWEST_PER_CLASS
from qad_core.evaluation.metrics import curve
from qad_core.evaluation.sides import sides
from qad_core.pipeline.encoding import cell_blocks

_MOST_PER_CLASS = 10_000


def compare(
    rows: Any,
    labels: np.ndarray,
    detection: Detection,
    settings: DetectorSettings | None = None,
    train: Any = None,
    choice: MethodChoice | None = None,
    blocks: np.ndarray | None = None,
    others: dict[str, Floats] | None = None,
) -> DetectorComparison:
    """Judge a detection of `rows` by their labels, where 1 is an anomaly.

    It came from a detector with these settings, or from this `choice`, fitted on `train` or, if
    that is None, out of fold. Every rival is fitted in the same way, and never sees these
    labels. Rows that the detector was given as known anomalies are left out of the verdict.
    Rows with one number in `blocks` count as one. `others` are scores in place of those rivals.
    """
    rows, labels, settings = as_rows(rows), np.asarray(labels), settings or DetectorSettings()
    if labels.shape != (len(rows),) or not np.isin(labels, (0, 1)).all():
        raise QadError(f"Expected one label, 0 or 1, for each of the {len(rows):,} rows.")
    labels = labels.astype(np.int64)
    whole, anomalies = curve(labels, detection.scores), int(labels.sum())
    rows, train = (typed_rows(rows), None) if train is None else (rows, typed_rows(train))
    learned, seed = rows if train is None else train, settings.random_state
    known_normal = settings.known_normal and train is not None
    rivals = Rivals(*(choice or MethodChoice.of(settings)).settled(learned, known_normal))
    seen = [some for some in (train, rivals.steps.anomalies) if some is not None]
    tested = _rows_to_compare(rows, labels, seen, ColumnEncoder.fit(learned), seed)
    truth, results, verdict = labels[tested], {}, None
    blocks, n_blocks = None if blocks is None else blocks[tested], None
    if blocks is not None:
        n_blocks = min(len(np.unique(blocks[truth == label])) for label in (0, 1))
    if np.bincount(truth, minlength=2).min() >= FEWEST_PER_CLASS:
        name, given = rivals.name, {rivals.name: detection.scores, **(others or {})}
        scores = (
            {m: s[tested] for m, s in given.items()}
            if others
            else _scores(rows, tested, train, rivals, seed)
        )
        if rivals.is_detector and not np.allclose(
            scores[name], detection.scores[tested], atol=1e-5
        ):
            raise QadError("The detection is not that of these rows, training rows and settings.")
        results = {method: curve(truth, values).roc_auc() for method, values in scores.items()}
        if n_blocks is None or n_blocks >= FEWEST_PER_CLASS:
            classical = sides(list(scores))[1]
            verdict = decide_fitted(truth, scores, name, classical, rivals.product_twin, blocks)

    def budget(alerts: int, caught: float) -> AlertBudget:
        precision = caught / alerts if alerts else None
        return AlertBudget(alerts=alerts, precision=precision, recall=caught / anomalies)

    return DetectorComparison(
        rows=len(labels),
        anomalies=anomalies,
        roc_auc=whole.roc_auc(),
        average_precision=whole.average_precision(),
        at_budget=budget(int(detection.flags.sum()), labels[detection.flags].sum()),
        at_anomaly_rate=budget(anomalies, whole.caught_in_top(anomalies)),
        compared_rows=len(truth),
        compared_anomalies=int(truth.sum()),
        results=results,
        unfitted=[name for name in rivals.raw if results and not others and name not in results],
        blocks=n_blocks,
        verdict=verdict,
    )


def _rows_to_compare(
    rows: Any, labels: np.ndarray, seen: list[Any], columns: ColumnEncoder, seed: int
) -> np.ndarray:
    """Return their positions, in random order."""

    def hashes(some: Any) -> np.ndarray:
        blocks = (pd.DataFrame(block) for _, block in cell_blocks(some, columns))
        return np.concatenate([pd.util.hash_pandas_object(b, index=False) for b in blocks])

    kinds, rng = hashes(rows), np.random.default_rng([seed, 1])
    new = ~np.isin(kinds, np.concatenate([kinds[:0], *map(hashes, seen)]))
    chosen = []
    for label in (0, 1):
        members = np.flatnonzero(new & (labels == label))
        distinct = members[np.unique(kinds[members], return_index=True)[1]]
        chosen.append(rng.permutation(np.sort(distinct))[:_MOST_PER_CLASS])
    return np.concatenate(chosen)


def _scores(
    rows: Any, tested: np.ndarray, train: TypedRows | None, rivals: Rivals, seed: int
) -> dict[str, Floats]:
    if train is not None:
        kept, _ = training_and_calibration(train, rivals.steps, seed)
        return rivals.scores(train[kept], take(rows, tested), seed)
    scores: dict[str, Floats] = defaultdict(lambda: np.full(len(tested), np.nan))
    for kept, held in folds(rows, seed):
        if (here := np.isin(tested, held)).any():
            for method, values in rivals.scores(rows[kept], rows[tested[here]], seed).items():
                scores[method][here] = values
    # The classical detectors cannot be fitted on a fold whose rows are all the same.
    return {method: values for method, values in scores.items() if not np.isnan(values).any()}
