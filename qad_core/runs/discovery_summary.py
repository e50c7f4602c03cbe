"""The summary of a discovery: what `discover` returns and its `summary.json` holds."""

from pathlib import Path
from shlex import quote
from typing import Literal

from pydantic import JsonValue

from qad_core.base.text import count, duration
from qad_core.evaluation.verdict import Verdict
from qad_core.runs.summary import Record, ResultSummary, Row, Summary

CIRCUIT_FILE, SPEC_FILE, CONFIRMATION = "circuit.json", "winner.yaml", "confirmation-1"


class Finalist(Record):
    """`val_roc_auc` is on the search's own pool, which flatters the best."""

    val_roc_auc: float
    columns: list[str]
    scorer: str


class FoundCircuit(Finalist):
    qubits: int
    gates: int
    two_qubit_gates: int
    file: str | None = None  # in the folder; None if nothing was saved


class FoundKernel(Finalist):
    method: str  # its name in the confirmation
    shape: str
    sums: list[str]  # the kernel is a function of the distance between two rows' sums


class SearchPoint(Record):
    """Each side's best design after `candidates`, scored on a new draw of rows."""

    candidates: int
    quantum: float
    classical: float


class DiscoverySummary(ResultSummary):
    kind: Literal["discovery"] = "discovery"
    verdict: Verdict
    quantum: FoundCircuit
    classical: FoundKernel
    circuit: list[JsonValue]  # the winner's record
    settings: dict[str, JsonValue]  # the keys of a run's spec that it was confirmed with
    columns: list[str]  # what x0, x1, … stand for
    device_qubits: tuple[int, ...] | None = None  # for each wire, if a device gave the couplings
    front: list[FoundCircuit]  # the best at each number of two-qubit gates
    starts: dict[str, float]  # the validation ROC-AUC of each starting circuit, as it was given
    candidates: int  # on each side
    reused: int  # of those, from an earlier or interrupted search
    seconds: float  # of both sides' search
    history: list[SearchPoint]
    pool_rows: int
    pool_anomalies: int
    confirmation: Summary

    @property
    def winner(self) -> str:
        return self.confirmation.winner

    def listing(self) -> tuple[str, str]:
        return f"found:{self.quantum.qubits}", self.verdict.outcome

    def conclusions(self) -> list[str]:
        return [self.verdict.sentence]

    def details(self) -> list[str]:
        found, rival, data = self.quantum, self.classical, self.confirmation.data
        reused = f", {self.reused:,} of them in an earlier search" * bool(self.reused)
        joined = f"{found.two_qubit_gates or 'none'} of them on two qubits"
        joined += ", so its kernel is a classical formula" * (not found.two_qubit_gates)
        given = ", ".join(f"{name} {figure:.3f}" for name, figure in self.starts.items())
        return [
            f"Each side scored {count(self.candidates, 'candidate')}{reused}; both together took "
            f"{duration(self.seconds)}.",
            f"The best circuit has {count(found.qubits, 'qubit')} and "
            f"{count(found.gates, 'gate')}, {joined}. "
            f"It reads {_listed(found.columns)}, and scores {found.val_roc_auc:.3f} on "
            f"validation rows with {found.scorer}.",
            f"The best classical kernel is {rival.shape} on {_listed(rival.columns)}, and scores "
            f"{rival.val_roc_auc:.3f} with {rival.scorer}.",
            *[f"The starting circuits scored: {given}."] * bool(given),
            f"Confirmed on a pool of {self.pool_rows:,} rows that the search never saw "
            f"({self.pool_anomalies:,} anomalous), with {data.n_test:,} of them for each of "
            f"{count(self.confirmation.seeds, 'seed')}.",
            *data.notes,
        ]

    def keeping(self, source: str) -> list[str]:
        spec = quote(str(Path(source, SPEC_FILE)))
        lines = [f"The circuit is in {CIRCUIT_FILE}. To run it with other settings: qad run {spec}"]
        return lines * Path(source, SPEC_FILE).is_file() + self.confirmation.keeping(source)

    def main_table(self) -> list[Row]:
        return [
            {
                "Two-qubit gates": each.two_qubit_gates,
                "Qubits": each.qubits,
                "Gates": each.gates,
                "Columns": len(each.columns),
                "Scorer": each.scorer,
                "Validation ROC-AUC": round(each.val_roc_auc, 4),
            }
            for each in self.front
        ]


def _listed(columns: list[str], most: int = 8) -> str:
    return ", ".join(columns[:most]) + f" and {len(columns) - most} more" * (len(columns) > most)
