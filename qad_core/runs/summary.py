"""The summary of a run: what `run` returns, `summary.json` holds and `qad run --json` prints."""

from abc import abstractmethod
from shlex import quote
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from qad_core.base.text import percent
from qad_core.diagnostics.records import Diagnostics
from qad_core.evaluation.verdict import Verdict

FORMAT_VERSION = 1


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


Row = dict[str, str | bool | int | float | None]


class ResultSummary(Record):
    """What the summaries of runs, sweeps and studies have in common."""

    format_version: int = FORMAT_VERSION
    kind: str
    run_id: str | None = None
    folder: str | None = None
    flow_run_id: str | None = None

    main_table_title: ClassVar[str] = "Metrics"

    @abstractmethod
    def listing(self) -> tuple[str, str]:
        """Return what was tried and how it came out, each in a word or two."""

    @abstractmethod
    def conclusions(self) -> list[str]:
        """Return the verdicts, or a study's answer in a few words."""

    @abstractmethod
    def details(self) -> list[str]:
        """Return the paragraphs that follow the conclusions."""

    @abstractmethod
    def main_table(self) -> list[Row]: ...

    def keeping(self, source: str) -> list[str]:
        """Return the command that saves each verdict's winner. `source` is the folder or the id."""
        return []


def keep_command(method: str, source: str) -> str:
    return f"To keep {method}: qad fit --from {quote(source)} --out model.qad"


class MethodResult(Record):
    """Means over seeds, on test rows unless the name says otherwise."""

    roc_auc: float
    roc_auc_std: float | None  # over seeds; None for one seed
    average_precision: float
    max_sic: float | None  # None with fewer than 26 normal test rows
    val_roc_auc: float
    background_rejection: float | None = None  # None if no normal row passed


class TwinGap(Record):
    """The quantum method's test ROC-AUC minus its twin's, with a 95% interval."""

    difference: float
    interval: tuple[float, float] | None


class KernelResult(Record):
    """Means over seeds. `concentration` is the variance of the off-diagonal training entries."""

    mean: float
    concentration: float
    bandwidth: float | None = None
    max_angle: float | None = None
    gamma: float | None = None
    qubits: float | None = None  # with one per encoded column, seeds can differ
    seconds: float
    # For a circuit's kernel: the shots at which shot noise is a tenth of its exact spread.
    shots_needed: float | None = None
    # For a measured kernel. An error is relative, in the Frobenius norm, over all its values.
    raw_error: float | None = None
    error: float | None = None  # after mitigation
    diagonal: float | None = None  # k(x, x) as measured
    bit_flips: float | None = None  # the ones that a match could have
    measured_gamma: float | None = None  # of a projected kernel; `gamma` is the exact one's


class Measured(Record):
    """How the quantum kernel was estimated. Counts cover all seeds, and errors are means."""

    source: Literal["shots", "rates", "calibration", "device"]
    device: str | None
    noise: dict[str, float]  # the error rates that are not 0
    shots: int | None  # per kernel value, or per expectation of a projected kernel
    mitigation: dict[str, JsonValue]  # as applied
    circuits: int
    total_shots: int | None
    device_seconds: float | None  # an estimate, for these circuits and shots
    raw_error: float
    error: float
    seconds: float


class Simulation(Record):
    """What the quantum kernels cost over all seeds, and how the main one was computed."""

    qubits: int
    kernel: str = "fidelity"
    method: str
    device: str
    bond: int | None
    precision: str
    kernel_values: int
    seconds: float
    peak_bytes: int  # the planner's estimate for one seed
    measured: Measured | None = None  # None if the scorers got the exact kernel


class DataUsed(Record):
    name: str  # of the dataset, or of the user's own file
    distinct_rows: int
    duplicate_rows: int
    columns: int
    anomalies: int | None = None  # among the distinct rows
    n_train: int
    n_val: int
    n_test: int
    n_labelled: int = 0  # anomalies that the methods may learn from
    test_anomalies: int
    signal_efficiency: float | None = None  # None in a run of qad 0.1.0, which has no rejection
    notes: tuple[str, ...] = ()  # columns that were left out, and how the rows were split


class Summary(ResultSummary):
    """`run_id` and `folder` are None for a run that was not saved."""

    kind: Literal["run"] = "run"
    data: DataUsed
    feature_map: str
    seeds: int
    verdict: Verdict
    advice: str | None = None  # if the encoder lost the comparison
    results: dict[str, MethodResult]
    twins: dict[str, TwinGap]
    kernels: dict[str, KernelResult]
    diagnostics: Diagnostics
    simulation: Simulation

    @property
    def answer(self) -> str:
        return " ".join(filter(None, [self.verdict.sentence, self.advice]))

    @property
    def winner(self) -> str:
        """The verdict's winner or, without one, its side that did better on validation rows."""
        methods = self.verdict.classical.method, self.verdict.quantum.method
        if self.verdict.outcome in ("classical", "quantum"):
            return methods[self.verdict.outcome == "quantum"]
        return max(methods, key=lambda method: self.results[method].val_roc_auc)

    @property
    def detector_qubits(self) -> int | None:
        """The detector's width, if it has a kernel beside the main one."""
        own = self.kernels.get(f"quantum:{self.feature_map}:detector")
        return round(own.qubits) if own and own.qubits else None

    def rejection_sentences(self) -> list[str]:
        """Give the background rejection of the verdict's two methods."""
        if self.data.signal_efficiency is None:
            return []
        normal = self.seeds * (self.data.n_test - self.data.test_anomalies)
        figures = []
        for side in self.verdict.quantum, self.verdict.classical:
            found = self.results[side.method].background_rejection
            shown = f"over {normal:,} (no normal row passed)" if found is None else f"{found:,.1f}"
            figures.append(f"{shown} for {side.method}")
        efficiency = percent(self.data.signal_efficiency)
        return [
            f"Background rejection at {efficiency} signal efficiency: {', and '.join(figures)}."
        ]

    def keeping(self, source: str) -> list[str]:
        won = self.verdict.outcome in ("classical", "quantum")
        return [keep_command(self.winner + ", which led on validation rows" * (not won), source)]

    def listing(self) -> tuple[str, str]:
        return f"{self.feature_map}:{self.simulation.qubits}", self.verdict.outcome

    def conclusions(self) -> list[str]:
        return [self.answer]

    def details(self) -> list[str]:
        return list(self.data.notes)

    def main_table(self) -> list[Row]:
        return [
            {
                "Method": method,
                "ROC-AUC": round(result.roc_auc, 4),
                "Average precision": round(result.average_precision, 4),
                "Validation ROC-AUC": round(result.val_roc_auc, 4),
            }
            for method, result in self.results.items()
        ]
