"""The summary of a sweep: what `sweep` returns and its `summary.json` holds."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from qad_core.base.text import assignments, count, setting
from qad_core.evaluation.sides import sides
from qad_core.evaluation.verdict import Verdict
from qad_core.runs.questions import QuestionAnswer, listed
from qad_core.runs.summary import KernelResult, Record, ResultSummary, Row, Summary

_MOST_CELLS = 100  # in the main table, for each comparison


class Validation(Record):
    """A method's means over seeds, on the search's validation rows."""

    val_roc_auc: float
    val_roc_auc_std: float | None  # over seeds; None for one seed
    val_average_precision: float
    val_background_rejection: float | None = None  # None if no normal row passed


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

    def choice_sentences(self, n_shown: int, cells: Sequence[CellResult]) -> list[str]:
        """Say what a table of `n_shown` cells holds, what was chosen, and how it was confirmed."""
        n_cells = len(self.cells)
        cut = f", in the best {n_shown} of {n_cells:,} cells" if n_shown < n_cells else ""
        sentences = [f"{self.label}: each side's best ROC-AUC on validation rows{cut}."]
        sentences += self.notes
        for side, choice in (("quantum", self.quantum), ("classical", self.classical)):
            own = assignments(next(c.settings for c in cells if c.cell == choice.cell))
            where = f"cell {choice.cell}" + f" ({own})" * bool(own)
            sentences.append(f"Best {side} of {choice.trials:,} tried: {choice.method} in {where}.")
        if self.confirmation is None:
            return [*sentences, "Nothing is confirmed yet, so there is no verdict."]
        n_test = self.confirmation.data.n_test
        fewer = f" (it cannot supply {self.n_test:,})" if n_test < self.n_test else ""
        return [
            *sentences,
            f"Confirmed on a pool of {self.pool_rows:,} rows that the search never saw "
            f"({self.pool_anomalies:,} anomalous), with {n_test:,} of them per seed{fewer}.",
        ]


class SweepSummary(ResultSummary):
    """`verdict` is None when nothing was confirmed, or there are several comparisons.

    With `questions`, each has a comparison of its own, and only one of the kind `best` a verdict.
    """

    kind: Literal["sweep"] = "sweep"
    search_id: str | None = None
    verdict: Verdict | None = None
    questions: list[QuestionAnswer] = Field(default=[])
    grid: dict[str, list[JsonValue]]
    computed: int  # results, one per cell and seed
    reused: int  # results that an earlier or interrupted sweep had finished
    comparisons: list[Comparison]
    cells: list[CellResult]

    def cell_table(self, comparison: Comparison, most: int) -> tuple[list[str], list[list[str]]]:
        """Return headers, and each side's best validation ROC-AUC in the `most` best cells."""
        members = set(comparison.cells)
        best = {cell.cell: cell.best_per_side() for cell in self.cells if cell.cell in members}
        shown = set(sorted(best, key=lambda number: -best[number][0])[:most])
        errors = {cell.cell: cell.kernel_error() for cell in self.cells if cell.cell in shown}
        measured = any(error is not None for error in errors.values())
        rows = [
            [
                str(cell.cell),
                *map(_text, cell.settings.values()),
                *(f"{x:.3f}" for x in best[cell.cell]),
                *[f"{errors[cell.cell] or 0:.1%}"] * measured,
            ]
            for cell in self.cells
            if cell.cell in shown
        ]
        keys = [key.replace("noise.error", "noise").rpartition(".")[2] for key in self.grid]
        return [
            "Cell",
            *keys,
            "Quantum",
            "Classical",
            "Product",
            *["Kernel error"] * measured,
        ], rows

    def failures(self) -> list[str]:
        """Return one line per cause of failure, naming its cells."""
        causes: dict[str, list[str]] = {}
        for cell in self.cells:
            if cell.error is not None:
                causes.setdefault(cell.error, []).append(str(cell.cell))
        return [
            f"{'Cells' if len(cells) > 1 else 'Cell'} {', '.join(cells)} failed: {cause}"
            for cause, cells in causes.items()
        ]

    def listing(self) -> tuple[str, str]:
        if self.questions:
            return listed(self.questions)
        confirmed = "several" if self.comparisons[0].confirmation else "unconfirmed"
        return count(len(self.cells), "cell"), self.verdict.outcome if self.verdict else confirmed

    def conclusions(self) -> list[str]:
        if self.questions:
            return list(map(str, self.questions))
        return [c.confirmation.answer for c in self.comparisons if c.confirmation]

    def keeping(self, source: str) -> list[str]:
        if self.questions:
            return [line for answer in self.questions for line in answer.keeping(source)]
        several = len(self.comparisons) > 1
        return [
            line
            for each in self.comparisons
            if each.confirmation
            for line in each.confirmation.keeping(f"{source}/{each.folder}" if several else source)
        ]

    def details(self) -> list[str]:
        choices = (
            c.choice_sentences(min(len(c.cells), _MOST_CELLS), self.cells) for c in self.comparisons
        )
        pool = (answer.pool_sentence() for answer in self.questions[:1])
        return [*filter(None, pool), *map(" ".join, choices), *self.failures()]

    main_table_title: ClassVar[str] = (
        "Each side's best ROC-AUC on validation rows. The verdict comes from untouched rows."
    )

    def main_table(self) -> list[Row]:
        tables = (self.cell_table(comparison, _MOST_CELLS) for comparison in self.comparisons)
        named = {side: f"{side} (validation)" for side in ("Quantum", "Classical", "Product")}
        return [
            {named.get(header, header): cell for header, cell in zip(headers, row, strict=True)}
            for headers, rows in tables
            for row in rows
        ]


def _text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return setting(value)
