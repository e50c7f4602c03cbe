"""The study's four metrics of one model on one seed."""

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.evaluation.metrics import Curve, curve
from qad_core.evaluation.trials import Trial


def measure(trial: Trial, model: str) -> dict[str, float]:
    labels, scores = trial.test.labels, trial.test.scores[model]
    test = curve(labels, scores)
    flagged = scores >= best_threshold(trial.val.labels, trial.val.scores[model])
    return {
        "roc_auc": test.roc_auc(),
        "average_precision": test.average_precision(),
        "f1": 2 * labels[flagged].sum() / (flagged.sum() + labels.sum()),
        "f1_in_hindsight": _f1(test).max(),
        "fpr95": test.false_alarm_rate[np.argmax(test.recall >= 0.95)],
    }


def best_threshold(labels: np.ndarray, scores: Floats) -> float:
    """Return the threshold with the best F1 on these rows, halfway to the next lower score."""
    best = int(_f1(curve(labels, scores)).argmax())
    return float(np.unique(scores)[::-1][best : best + 2].mean())


def _f1(traced: Curve) -> Floats:
    return 2 * traced.caught / (traced.caught + traced.false_alarms + traced.caught[-1])
