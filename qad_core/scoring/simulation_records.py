"""What `qad simulate` takes and returns."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from qad_core.base.fields import Section, Several, among
from qad_core.base.text import count
from qad_core.data.reading import Reading
from qad_core.noise.settings import MAX_SHOTS, MITIGATIONS


class SimulationRequest(Section):
    model: Path = Field(description="A detector that `qad fit` wrote.")
    file: Path | list[Path] = Field(description="Rows to score, with labels if there are any.")
    device: str = Field(description="A stored calibration, such as fake_fez.")
    shots: int = Field(default=4096, ge=1, le=MAX_SHOTS, description="Per kernel value.")
    mitigations: Several[Annotated[str, among("mitigation", MITIGATIONS)]] = ("default",)
    rows: int = Field(default=200, ge=10, le=100_000, description="The most that are drawn.")
    reading: Reading = Reading()
    seed: int = Field(default=0, ge=0)


class OnDevice(BaseModel):
    """One mitigation. The scores' figures are null if it cannot be applied."""

    mitigation: str
    circuits_per_row: int
    seconds_per_row: float = Field(description="Of device time, without the queue.")
    outcome: Literal["survives", "loses", "inconclusive", "cannot be mitigated"] | None = Field(
        default=None, description="By the change in ROC-AUC, so null without labels."
    )
    roc_auc: float | None = None
    change: float | None = None
    interval: tuple[float, float] | None = Field(default=None, description="95%, of the change.")
    top_kept: float | None = Field(
        default=None, description="Of the exact model's top tenth of rows, the share still there."
    )
    rank_correlation: float | None = None
    flagged: int | None = Field(default=None, description="At the model's saved threshold.")
    bit_flips: int = 0


class SimulationSummary(BaseModel):
    model: str
    method: str
    file: str
    device: str
    calibrated: str
    qubits: int
    landmarks: int
    shots: int
    rows: int
    anomalies: int | None = Field(description="Among those rows; null without labels.")
    exact_roc_auc: float | None
    exact_flagged: int
    results: list[OnDevice]
    answer: str
    notes: list[str]

    @property
    def scope(self) -> str:
        anomalous = "" if self.anomalies is None else f" ({self.anomalies:,} anomalous)"
        return (
            f"Simulated {self.method}, with {count(self.qubits, 'qubit')} and "
            f"{count(self.landmarks, 'landmark')}, on {self.device} as calibrated on "
            f"{self.calibrated}: {self.rows:,} rows{anomalous} at {self.shots:,} shots a value."
        )
