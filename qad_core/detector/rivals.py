"""What a detector is compared with: its twins, its terms alone, and classical detectors."""

from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.detector.kernels import fit_fidelity, fit_product_twin, fit_rbf_twin
from qad_core.detector.ranker import Ranker
from qad_core.detector.scorer import distinct_rows, standardised
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.rows import take
from qad_core.encoders.scaling import Standardiser
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.settings import ScoringSpec

PRODUCT_TWIN = "twin:product:detector"

# The most training rows of each. LOF and the SVM hold a square matrix of them.
_BASELINE_ROWS = {"knn": 20_000, "lof": 4000, "isolation_forest": 20_000, "rbf_ocsvm": 4000}
RAW_DETECTORS = tuple(f"raw:{name}" for name in _BASELINE_ROWS)


def detector_name(settings: DetectorSettings) -> str:
    return f"quantum:{settings.feature_map}:detector"


def rival_scores(
    train: Any, index: np.ndarray, query: Any, columns: ColumnEncoder, settings: DetectorSettings
) -> dict[str, Floats]:
    """Fit every method on the rows of `train` at a shuffled `index`, and score the query rows.

    A twin differs from the detector in its kernel only.
    """
    own, rbf, product = (
        Ranker.fit(train, index, columns, settings, kernel).rank(query)
        for kernel in (fit_fidelity, fit_rbf_twin, fit_product_twin)
    )
    scores = {
        detector_name(settings): own.scores,
        f"quantum:{settings.feature_map}:kernel-only": own.kernel,
        PRODUCT_TWIN: product.scores,
        "twin:rbf:detector": rbf.scores,
        "twin:rbf:kernel-only": rbf.kernel,
        "raw:column-term": own.scores - own.kernel,
    }
    sample = take(train, index[: max(_BASELINE_ROWS.values())])
    columns = columns.refit(sample)
    rows = columns.transform(sample)
    rows = rows[np.sort(distinct_rows(rows)[0])]
    if len(rows) > 1:
        scores |= _baselines(rows, columns.transform(query), settings.random_state)
    return scores


def _baselines(train: Floats, query: Floats, seed: int) -> dict[str, Floats]:
    standardiser = Standardiser.fit(train)
    train, query = standardised(standardiser, train), standardised(standardiser, query)
    used = train.any(axis=0) | query.any(axis=0)
    train, query = train[:, used], query[:, used]
    scoring = ScoringSpec(neighbours=min(ScoringSpec().neighbours, len(train)))
    return {
        f"raw:{name}": BASELINES[name](train[:most], query, scoring, seed)
        for name, most in _BASELINE_ROWS.items()
    }
