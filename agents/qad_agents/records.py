"""What the agents know as they go, and what they answer."""

from decimal import Decimal
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from qad_agents.request import Request
from qad_core.base.text import count
from qad_core.evaluation.verdict import Verdict

Role = Literal["planner", "quantum", "infra", "evaluator"]
Space = dict[str, list[Any]]
"""The values that each part of a trial may take. The rules start at each list's first."""

# Beyond that width, these maps take ten times as long as the others, or far longer.
COSTLY_MAPS, COSTLY_ABOVE = ("iqp", "zz", "covariant"), 8


class Setting(BaseModel):
    model_config = ConfigDict(frozen=True)

    encoder: str
    feature_map: str
    qubits: int
    bandwidth: Literal["auto"] | float
    scorer: str

    def __str__(self) -> str:
        return (
            f"{self.encoder} to {count(self.qubits, 'qubit')}, {self.feature_map}, "
            f"bandwidth {self.bandwidth}, {self.scorer}"
        )


class Figures(BaseModel):
    """Means over seeds. The first three are ROC-AUC on validation rows."""

    quantum: float
    classical: float
    no_entanglers: float
    kernel_mean: float
    concentration: float


class Trial(BaseModel):
    """One setting that was tried. It has `validation` figures, or else an `error`."""

    number: int
    round: int
    setting: Setting
    machine: str | None = None
    run_id: str | None = None
    validation: Figures | None = None
    error: str | None = None

    @property
    def roc_auc(self) -> float:
        return self.validation.quantum if self.validation else 0.0


class Entry(BaseModel):
    """A line of the transcript. Code writes `text`; `reason` is what passed of a model's words."""

    role: Role
    kind: Literal["decision", "note", "tool"]
    text: str
    reason: str = ""
    withheld: int = Field(default=0, description="How many of the model's sentences failed.")

    def __str__(self) -> str:
        parts = [self.text, self.reason and f"The model: “{self.reason}”"]
        parts += [f"({count(self.withheld, 'sentence')} withheld.)"] * bool(self.withheld)
        return " ".join(filter(None, parts))


class Source(BaseModel):
    file: str
    page: int | None
    line: int | None
    quote: str

    def __str__(self) -> str:
        return f"{self.file} page {self.page}" if self.page else f"{self.file} line {self.line}"


class Plan(BaseModel):
    label: str  # the dataset, or the user's file
    job: dict[str, Any]  # the `preset` and `spec` that every tool gets
    data: str  # its size, in words
    space: Space
    rounds: int
    sources: list[Source]
    thrifty: bool  # Nobody asked for these widths, so the costly combinations are left out.

    def allows(self, setting: Setting) -> bool:
        costly = setting.feature_map in COSTLY_MAPS and setting.qubits > COSTLY_ABOVE
        return not (self.thrifty and costly)


class Usage(BaseModel):
    rounds: int = 0
    tool_calls: int = 0
    model_calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    model_seconds: float = 0.0
    dollars_asked: Decimal = Decimal(0)
    dollars_spent: Decimal = Decimal(0)


class Rental(BaseModel):
    """The one machine that a search may ask for."""

    machine: str
    approval_id: str
    over: bool = False


class Case(BaseModel):
    """The graph's state. It is saved after every step."""

    format_version: Literal[1] = 1
    id: str
    request: Request
    flow_run_id: str | None = None
    model: str | None = None
    plan: Plan | None = None
    hosts: list[str] = []
    proposed: list[Setting] = []
    local_seconds: float = 0.0  # the estimate for `proposed`
    machine: str | None = None  # where `proposed` will run
    rental: Rental | None = None
    trials: list[Trial] = []
    unfinished: int = 0  # how many of the last trials were stopped, and must not be confirmed
    stopped: str = ""  # why the search ended
    confirmation: str | None = None  # its run's id
    comment: str = ""
    folder: str | None = None
    transcript: list[Entry] = []
    usage: Usage = Usage()

    @property
    def planned(self) -> Plan:
        assert self.plan is not None
        return self.plan

    @property
    def best(self) -> Trial | None:
        measured = (trial for trial in self.trials if trial.validation)
        return max(measured, key=lambda trial: trial.roc_auc, default=None)

    @property
    def losers(self) -> set[str]:
        """The values that have been tried, and are not in the best trial."""
        best = {str(value) for _, value in self.best.setting} if self.best else set()
        return {str(value) for trial in self.trials for _, value in trial.setting} - best


class Answer(BaseModel):
    """What `--json` prints. Code writes all of it, apart from `comment` and entries' reasons."""

    format_version: Literal[1] = 1
    goal: str
    answer: str
    verdict: Verdict
    comment: str
    stopped: str
    data: str
    trials: list[Trial]
    chosen_trial: int
    quantum_trials: int
    classical_trials: int
    policy: str
    model: str | None
    sources: list[Source]
    transcript: list[Entry]
    usage: Usage
    id: str
    flow_run_id: str | None
    run_id: str = Field(description="The confirmed sweep.")
    folder: str
    report: str


def grids(settings: list[Setting]) -> list[dict[str, list[Any]]]:
    """Return the grids whose cells are exactly these settings, in order."""
    return [
        {
            "encoder.kind": [encoder],
            "quantum": [
                each.model_dump(exclude={"encoder", "scorer"}) | {"scorers": [each.scorer]}
                for each in group
            ],
        }
        for encoder, group in groupby(settings, key=lambda each: each.encoder)
    ]
