"""The summary of a sweep: what `sweep` returns and its `summary.json` holds."""

from typing import Literal

from pydantic import JsonValue

from qad_core.evaluation.sides import sides
from qad_core.evaluation.verdict import Verdict
from qad_core.runs.summary import FORMAT_VERSION, KernelResult, Record, Summary


class Validation(Record):
    """A method's means over seeds, on the search's validation rows."""

    val_roc_auc: float
    val_roc_auc_std: float | None  # over seeds; None for one seed
    val_average_precision: float


class CellResult(Record):
    """One point of the grid. A cell that failed has an `error`, and no results."""

    cell: int  # counted from 1
    settings: dict[str, JsonValue]  # its value of each key of the grid
    data: str
    n_train: int
    feature_map: str
    qubits: int
    seeds: int
    error: str | None = None
    results: dict[str, Validation]
    kernels: dict[str, KernelResult]

    def kernel_error(self) -> float | None:
        """Return the quantum kernel's relative error after mitigation, if it was measured."""
        return self.kernels[f"quantum:{self.feature_map}"].error

    def best_per_side(self) -> list[float]:
        """Return the best quantum, classical and product-twin validation ROC-AUC."""
        return [max(self.results[m].val_roc_auc for m in side) for side in sides([*self.results])]


class Choice(Record):
    """The best of one side's `trials`. Being the best, its validation figure flatters it."""

    cell: int
    method: str
    val_roc_auc: float
    trials: int


class Comparison(Record):
    """Cells that were judged on the same rows, each side's best, and how those two then fared."""

    label: str  # the dataset, and whatever else sets these rows apart from another comparison's
    cells: list[int]
    quantum: Choice
    classical: Choice
    n_test: int  # as the spec asks; the confirmation has fewer if its pool is too small
    pool_rows: int
    pool_anomalies: int
    notes: tuple[str, ...] = ()  # about the table, as in a run's summary
    confirmation: Summary | None = None
    folder: str | None = None  # of the confirmation, inside the sweep's folder


class SweepSummary(Record):
    """`verdict` is None when nothing was confirmed, or there are several comparisons."""

    format_version: int = FORMAT_VERSION
    kind: Literal["sweep"] = "sweep"
    run_id: str | None = None
    folder: str | None = None
    flow_run_id: str | None = None
    search_id: str | None = None
    verdict: Verdict | None = None
    grid: dict[str, list[JsonValue]]
    computed: int  # results, one per cell and seed
    reused: int  # results that an earlier or interrupted sweep had finished
    comparisons: list[Comparison]
    cells: list[CellResult]
