"""Metrics of one set of scores. Label 1 is an anomaly, and a higher score is more anomalous."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError

# SIC is kept where the background's relative error 1/√B is under 0.2 (arXiv:2309.13111).
MIN_BACKGROUND = 26


@dataclass(frozen=True, eq=False)
class Curve:
    """Anomalies caught and false alarms raised at each distinct threshold, strictest first."""

    caught: NDArray[np.int64]
    false_alarms: NDArray[np.int64]

    @property
    def recall(self) -> Floats:
        return self.caught / self.caught[-1]

    @property
    def false_alarm_rate(self) -> Floats:
        return self.false_alarms / self.false_alarms[-1]

    @property
    def precision(self) -> Floats:
        return self.caught / (self.caught + self.false_alarms)

    def roc_auc(self) -> float:
        x, y = np.append(0, self.false_alarms), np.append(0, self.caught)
        return float(np.diff(x) @ (y[1:] + y[:-1]) / (2 * x[-1] * y[-1]))

    def average_precision(self) -> float:
        return float(np.diff(self.caught, prepend=0) @ self.precision / self.caught[-1])

    def caught_in_top(self, n_alerts: int) -> float:
        """Return the anomalies among the highest scores, with a tie at the edge shared out."""
        alerts = np.append(0, self.caught + self.false_alarms)
        return float(np.interp(n_alerts, alerts, np.append(0, self.caught)))

    def false_alarm_rate_at(self, recall: float) -> float:
        """Return the least rate that reaches this recall, on the ROC curve's straight lines."""
        x, y = np.append(0, self.recall), np.append(0, self.false_alarm_rate)
        after = int(x.searchsorted(recall))
        return float(np.interp(recall, x[after - 1 : after + 1], y[after - 1 : after + 1]))

    def sic(self) -> tuple[Floats, Floats]:
        """Return recall, and recall / √(false-alarm rate), where enough background survives."""
        kept = self.false_alarms >= MIN_BACKGROUND
        return self.recall[kept], self.recall[kept] / np.sqrt(self.false_alarm_rate[kept])

    def max_sic(self) -> float | None:
        """Return the best significance improvement, or None with too few normal rows."""
        _, sic = self.sic()
        return float(sic.max()) if len(sic) else None


def rejection(false_alarm_rates: Sequence[float]) -> float | None:
    """Return 1 over the seeds' mean rate, or None if no normal row passed in any of them."""
    return 1 / fmean(false_alarm_rates) if any(false_alarm_rates) else None


def curve(labels: np.ndarray, scores: Floats) -> Curve:
    """Sort the scores once, for every metric and plot that depends on a threshold."""
    if labels.all() or not labels.any():
        raise QadError("Metrics need both normal rows and anomalies, but got one class only.")
    order = np.argsort(-scores)
    ranked = scores[order]
    last_of_tie = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    caught = np.cumsum(labels[order], dtype=np.int64)[last_of_tie]
    return Curve(caught, last_of_tie + 1 - caught)


def placements(labels: np.ndarray, scores: Floats) -> Floats:
    """Return, per row, the share of the other class that it is ranked correctly against.

    Ties count a half. The mean over either class is the ROC-AUC (DeLong et al. 1988).
    """
    anomalous = labels == 1
    result = np.empty(len(scores))
    for side, signed in ((anomalous, scores), (~anomalous, -scores)):
        own, others = signed[side], np.sort(signed[~side])
        beaten = others.searchsorted(own, "left") + others.searchsorted(own, "right")
        result[side] = beaten / (2 * len(others))
    return result
