"""The record of a comparison, and its words. It imports nothing heavy."""

from pydantic import BaseModel, ConfigDict

from qad_core.evaluation.interval import FEWEST_PER_CLASS
from qad_core.evaluation.verdict import Verdict


class AlertBudget(BaseModel):
    """What a number of alerts catches. Rows that tie at the edge count by their share."""

    model_config = ConfigDict(frozen=True)

    alerts: int
    precision: float | None
    recall: float


class DetectorComparison(BaseModel):
    """The first figures are of all rows; `results` and `verdict` are of the compared rows."""

    model_config = ConfigDict(frozen=True)

    rows: int
    anomalies: int
    roc_auc: float
    average_precision: float
    at_budget: AlertBudget
    """The flagged rows."""
    at_anomaly_rate: AlertBudget
    """As many of the highest scores as there are anomalies."""
    compared_rows: int
    """Distinct rows that repeat no known-good training row; at most 10,000 of each class."""
    compared_anomalies: int
    results: dict[str, float]
    """Each method's ROC-AUC."""
    unfitted: list[str]
    """Classical detectors that could not be fitted, since their training rows were all the same."""
    verdict: Verdict | None
    """None if too few rows can be compared."""
    blocks: int | None = None
    """With a context, the interval counts blocks of rows. This many are of the rarer class."""

    def lines(self) -> list[str]:
        ranked = sorted(self.results.items(), key=lambda item: -item[1])
        table = [f"  {roc_auc:.3f}  {method}" for method, roc_auc in ranked]
        heading = [f"ROC-AUC on {self._compared}:"] if table else []
        return [*self.figures(), *heading, *table, *self.conclusion()]

    def figures(self) -> list[str]:
        flagged, top = self.at_budget, self.at_anomaly_rate
        precision = "none" if flagged.precision is None else f"{flagged.precision:.3f}"
        return [
            f"{self.anomalies:,} of {self.rows:,} rows are labelled as anomalies. ROC-AUC "
            f"{self.roc_auc:.3f}, average precision {self.average_precision:.3f}.",
            f"At the alert budget ({flagged.alerts:,} flagged): precision {precision}, recall "
            f"{flagged.recall:.3f}.",
            f"At the file's anomaly rate (top {top.alerts:,}): precision {top.precision:.3f}, "
            f"recall {top.recall:.3f}.",
        ]

    def conclusion(self) -> list[str]:
        if self.verdict is None and self.blocks is not None:
            return [
                f"No verdict: neighbouring rows count as one block, one class has {self.blocks}, "
                f"and it takes {FEWEST_PER_CLASS} of each."
            ]
        if self.verdict is None:
            return [f"No verdict on {self._compared}: it takes {FEWEST_PER_CLASS} of each class."]
        unfitted = (
            f"Not compared, as their training rows are all equal: {', '.join(self.unfitted)}."
        )
        return [
            *([unfitted] if self.unfitted else []),
            self.verdict.sentence,
            "The kernel was simulated exactly, so it shows no computational advantage.",
        ]

    @property
    def _compared(self) -> str:
        return (
            f"{self.compared_rows:,} distinct rows that were not trained on, "
            f"{self.compared_anomalies:,} of them anomalies"
        )
