"""What fitting and scoring a file take and return."""

from collections.abc import Mapping

from pydantic import BaseModel, Field

from qad_core.base.fields import Section
from qad_core.detector.incidents import Incident
from qad_core.detector.records import DetectorComparison
from qad_core.detector.settings import DetectorSettings, Rate


class Rates(Section):
    """The rule for flags. With neither rate it is the model's own: 1% false alarms by default."""

    false_alarm_rate: Rate | None = Field(default=None, description="Of normal rows, flagged.")
    false_discovery_rate: Rate | None = Field(default=None, description="Of alerts, false.")

    def applied(self, settings: DetectorSettings) -> DetectorSettings:
        return settings.with_rates(self.false_alarm_rate, self.false_discovery_rate)

    def for_fit(self, known_normal: bool, seed: int) -> DetectorSettings:
        return self.applied(DetectorSettings.of(known_normal=known_normal, random_state=seed))


class FitSummary(BaseModel):
    file: str
    out: str
    method: str = "quantum:dense:detector"
    rows: int = Field(description="The rows that were fitted on.")
    columns: dict[str, str] = Field(description="Each column used: number, date or category.")
    left_out: dict[str, str] = Field(description="The reason for each of the others.")
    qubits: int
    landmarks: int
    meaning: str = Field(description="What the model's p-values and flags mean.")
    notes: list[str]


class Alert(BaseModel):
    file: str | None = Field(default=None, description="The row's file, if there are several.")
    row: int = Field(description="Among the data rows, counted from 1.")
    name: str | None = Field(description="The row's cell in the summary's `name_column`.")
    score: float
    p_value: float
    flag: bool
    leading: dict[str, str] = Field(
        description="The columns that drove the score, with their cells."
    )
    expected: dict[str, str] = Field(default={}, description="What was expected in those.")


def worded(cells: Mapping[str, str], expected: Mapping[str, str], longest: int) -> list[str]:
    """Return each leading cell of an alert or a peak, cut to a length, with what was expected."""
    return [
        ", ".join(filter(None, [f"{name}={cell[:longest] or '(empty)'}", expected.get(name)]))
        for name, cell in cells.items()
    ]


class ScoreSummary(BaseModel):
    file: str
    out: str | None
    report: str | None = Field(default=None, description="The page, if one was asked for.")
    rows: int
    flagged: int | None = Field(default=None, description="Null for a classifier.")
    classes: dict[str, int] | None = Field(default=None, description="A classifier's counts.")
    columns: dict[str, str] = Field(description="Each column used: number, date or category.")
    left_out: dict[str, str] = Field(description="The reason for each of the file's others.")
    meaning: str | None = Field(default=None, description="What the p-values and flags mean.")
    drift: str | None = Field(default=None, description="Set if far too many rows are unusual.")
    name_column: str | None = Field(default=None, description="The identifier that names rows.")
    alerts: list[Alert] = Field(default=[], description="The highest scores, flagged or not.")
    n_incidents: int | None = Field(default=None, description="With a context or a budget.")
    incidents: list[Incident] = Field(default=[], description="Those with the highest peaks.")
    state: str | None = Field(default=None, description="Where the next file goes on from.")
    comparison: DetectorComparison | None = Field(default=None, description="Given a label column.")
    notes: list[str]
