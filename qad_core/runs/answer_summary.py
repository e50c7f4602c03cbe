"""What the agents answer: `answer.json` holds it, and `qad agent --json` prints it."""

from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from qad_core.base.text import count
from qad_core.evaluation.verdict import Verdict
from qad_core.runs.questions import MAP, QUBITS, SCORER, QuestionAnswer, listed, value_words
from qad_core.runs.summary import ResultSummary, Row

ANSWER_FILE = "answer.json"

Role = Literal["planner", "quantum", "infra", "evaluator"]

# The parts that every trial has, with each one's key in a spec. Other parts go by their key.
AXES = {
    "qubits": QUBITS,
    "scorer": SCORER,
    "feature_map": MAP,
    "bandwidth": "quantum.bandwidth",
    "encoder": "encoder.kind",
}


class Setting(BaseModel):
    """A trial's values: these five, and any other key that its search varies."""

    model_config = ConfigDict(frozen=True, extra="allow")

    encoder: str
    feature_map: str
    qubits: int | Literal["auto"]
    bandwidth: Literal["auto"] | float
    scorer: str

    def __getitem__(self, axis: str) -> Any:
        return getattr(self, axis)

    def changed(self, values: dict[str, Any]) -> "Setting":
        return Setting(**dict(self) | values)

    def __str__(self) -> str:
        others = (
            value_words(*item) for item in (self.model_extra or {}).items() if item[1] is not None
        )
        width = "its own width" if self.qubits == "auto" else count(self.qubits, "qubit")
        first = f"{self.encoder} to {width}, {self.feature_map}, bandwidth {self.bandwidth}"
        return ", ".join([first, self.scorer, *others])


class Figures(BaseModel):
    """Means over seeds. The first three are ROC-AUC on validation rows."""

    quantum: float
    classical: float
    no_entanglers: float
    kernel_mean: float
    concentration: float
    shots_needed: float | None = None
    encoder_loss: float = 0.0  # the baselines' ROC-AUC on all columns, minus that on encoded rows


class AgentTrial(BaseModel):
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


class Citation(BaseModel):
    file: str
    page: int | None
    line: int | None
    quote: str

    def __str__(self) -> str:
        return f"{self.file} page {self.page}" if self.page else f"{self.file} line {self.line}"


class Usage(BaseModel):
    rounds: int = 0
    tool_calls: int = 0
    model_calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    model_seconds: float = 0.0
    dollars_asked: Decimal = Decimal(0)
    dollars_spent: Decimal = Decimal(0)


class Answer(ResultSummary):
    """Code writes all of it, apart from `comment` and entries' reasons."""

    format_version: Literal[1] = 1
    kind: Literal["agent"] = "agent"
    goal: str
    answer: str
    left_out: list[str] = Field(default=[], description="The parts of the goal with no answer.")
    questions: list[QuestionAnswer] = Field(default=[])
    warnings: list[str] = Field(default=[], description="Where the data is too small.")
    verdict: Verdict | None = Field(description="Null unless the goal asks who wins.")
    comment: str
    stopped: str
    data: str
    trials: list[AgentTrial]
    chosen_trial: int | None
    quantum_trials: int
    classical_trials: int
    policy: str
    model: str | None
    sources: list[Citation]
    transcript: list[Entry]
    usage: Usage
    limits: dict[str, float] = Field(default={})
    id: str
    flow_run_id: str | None
    run_id: str = Field(description="The confirmed search, whose folder is beside this one.")
    folder: str
    report: str

    @property
    def rounds(self) -> list[Entry]:
        """Why each round was chosen."""
        return [e for e in self.transcript if (e.role, e.kind) == ("quantum", "decision")]

    def left_out_sentence(self) -> str:
        return f"Left out: {'; '.join(self.left_out)}." * bool(self.left_out)

    def doubts(self) -> list[str]:
        """Return the warnings, but for forecasts that a settled answer has proved wrong."""
        open_ends = "inconclusive", "unreached", "no_signal"
        settled = [f"“{each.question}”" for each in self.questions if each.outcome not in open_ends]
        return [text for text in self.warnings if not any(asked in text for asked in settled)]

    def listing(self) -> tuple[str, str]:
        if self.questions or self.verdict is None:
            return listed(self.questions)
        return "best", self.verdict.outcome

    def conclusions(self) -> list[str]:
        return list(map(str, self.questions)) or [self.answer]

    def details(self) -> list[str]:
        return [*filter(None, [self.left_out_sentence()]), *self.doubts()]

    def keeping(self, source: str) -> list[str]:
        return [line for answer in self.questions for line in answer.keeping(source)]

    def main_table(self) -> list[Row]:
        return [
            {"Trial": trial.number, "Setting": str(trial.setting), "Validation": trial.roc_auc}
            for trial in self.trials
        ]
