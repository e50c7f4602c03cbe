"""What a client is told about a run: its state, and the few figures that a next step needs."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue

from qad_core.evaluation.sides import sides
from qad_core.evaluation.verdict import Verdict
from qad_core.runs.answer_summary import Answer
from qad_core.runs.discovery_summary import DiscoverySummary, FoundCircuit, FoundKernel
from qad_core.runs.questions import QuestionAnswer
from qad_core.runs.store import SavedRun
from qad_core.runs.study_summary import StudySummary
from qad_core.runs.summary import KernelResult, Row, Summary, TwinGap
from qad_core.runs.sweep_summary import CellResult, Choice, SweepSummary
from qad_core.scoring.simulation_records import SimulationSummary
from qad_core.scoring.summary import FitSummary, ScoreSummary

PAGE = 20
"""How many cells one answer holds."""

State = Literal[
    "queued", "running", "awaiting_approval", "completed", "failed", "cancelled", "unknown"
]
Kind = Literal[
    "agent", "run", "sweep", "study", "discovery", "download", "detect", "fit", "score", "simulate"
]
UNDER_WAY: tuple[State, ...] = "queued", "running", "awaiting_approval"


class MethodScores(BaseModel):
    roc_auc: float
    average_precision: float
    background_rejection: float | None


class CellLine(BaseModel):
    """One cell of a sweep or a search, on validation rows."""

    cell: int
    settings: dict[str, JsonValue]
    val_roc_auc: dict[str, float] = Field(
        description="Of each quantum method, the best classical one and the best product twin."
    )
    concentration: float | None = Field(
        description="Variance of the quantum kernel's values. Near 0, all rows look equally alike."
    )
    shots_needed: float | None = Field(description="For shot noise of a tenth of that spread.")
    error: str | None


class Best(BaseModel):
    """Each side's best among the cells that share their rows."""

    label: str
    quantum: Choice
    classical: Choice
    verdict: Verdict | None = Field(description="Null until it is confirmed.")


class StudyResult(BaseModel):
    heading: str
    scope: str
    results: dict[str, JsonValue]
    tables: dict[str, list[Row]]
    files: list[str] = Field(description="In its folder.")


class DiscoveryResult(BaseModel):
    quantum: FoundCircuit
    classical: FoundKernel
    front: list[Row]
    starts: dict[str, float]
    candidates: int


class RunLine(BaseModel):
    run_id: str = Field(description="It changes once, on completion. The first id stays valid.")
    state: State
    kind: Kind | None = None
    detail: str = Field(
        default="", description="The verdict's sentence, a failure's cause, or what next."
    )
    search_id: str | None = None


class Run(RunLine):
    progress: float | None = Field(default=None, description="From 0 to 1, while it is running.")
    flow_run_id: str | None = Field(
        default=None, description="Null unless it went through Prefect."
    )
    folder: str | None = None
    verdict: Verdict | None = Field(
        default=None, description="Computed by qad. Null within a search."
    )
    questions: list[QuestionAnswer] | None = Field(default=None, description="Their answers.")
    results: dict[str, MethodScores] | None = Field(
        default=None, description="A run's means on test rows."
    )
    concentration: float | None = Field(default=None, description="Of a run's quantum kernel.")
    shots_needed: float | None = Field(default=None, description="To resolve that kernel's values.")
    twins: dict[str, TwinGap] | None = Field(
        default=None, description="Quantum minus each twin's ROC-AUC, with its interval."
    )
    winner: str | None = Field(default=None, description="What fit_detector keeps of this run.")
    comparisons: list[Best] | None = None
    n_cells: int | None = None
    cells: list[CellLine] | None = Field(
        default=None, description=f"Up to {PAGE}, the best quantum first."
    )
    study: StudyResult | None = None
    discovery: DiscoveryResult | None = None
    fitted: FitSummary | None = None
    scored: ScoreSummary | None = None
    simulated: SimulationSummary | None = None


def of_saved(saved: SavedRun, offset: int = 0) -> Run:
    summary = saved.any_summary()
    run = Run(
        run_id=saved.folder.name,
        state="completed",
        kind=summary.kind,
        detail=summary.verdict.sentence if summary.verdict else "",
        flow_run_id=summary.flow_run_id,
        folder=summary.folder,
        verdict=summary.verdict,
    )
    _ADD[summary.kind](run, summary, offset)
    return run


def _add_run(run: Run, summary: Summary, offset: int) -> None:
    run.detail = " ".join([summary.answer, *summary.details()])
    _add_evidence(run, summary)
    run.results = {name: MethodScores(**dict(result)) for name, result in summary.results.items()}


def _add_evidence(run: Run, summary: Summary) -> None:
    kernel = _kernel(summary)
    run.concentration, run.shots_needed = kernel.concentration, kernel.shots_needed
    run.twins, run.winner = summary.twins, summary.winner


def _add_answer(run: Run, summary: Answer, offset: int) -> None:
    run.detail, run.questions = summary.answer, summary.questions


def _add_study(run: Run, summary: StudySummary, offset: int) -> None:
    run.winner = summary.winner
    run.detail, run.study = summary.answer, StudyResult(**dict(summary))


def _add_discovery(run: Run, summary: DiscoverySummary, offset: int) -> None:
    _add_run(run, summary.confirmation, offset)
    run.detail = " ".join([*summary.conclusions(), *summary.details()])
    run.discovery = DiscoveryResult.model_validate(dict(summary) | {"front": summary.main_table()})


def _add_sweep(run: Run, summary: SweepSummary, offset: int) -> None:
    run.search_id, run.n_cells = summary.search_id, len(summary.cells)
    run.comparisons = [
        Best(**dict(each), verdict=each.confirmation.verdict if each.confirmation else None)
        for each in summary.comparisons[:PAGE]
    ]
    if len(summary.comparisons) == 1 and (confirmed := summary.comparisons[0].confirmation):
        _add_evidence(run, confirmed)
    ranked = sorted(summary.cells, key=_best_quantum, reverse=True)
    run.cells = [_trial(cell) for cell in ranked[offset : offset + PAGE]]
    sentences = [run.detail]
    if summary.questions:
        run.questions = summary.questions
        sentences = [*summary.conclusions(), summary.questions[0].pool_sentence()]
    elif run.comparisons[0].verdict is None:
        sentences.append(
            "These are validation results, which flatter the best cell. confirm_search ends the "
            "search and gives the verdict."
        )
    elif len(summary.comparisons) > 1:
        sentences.append(f"Each of {len(summary.comparisons)} comparisons has its own verdict.")
    if len(summary.comparisons) > PAGE:
        sentences.append(f"The resource qad://runs/{run.run_id} has those after the first {PAGE}.")
    if failed := sum(cell.error is not None for cell in summary.cells):
        sentences.append(f"{failed} of {run.n_cells} cells failed; they come last, with the cause.")
    if offset + PAGE < run.n_cells:
        sentences.append(f"get_run with offset={offset + PAGE} gives the next cells.")
    run.detail = " ".join(filter(None, sentences))


_ADD: dict[str, Callable[[Run, Any, int], None]] = {
    "agent": _add_answer,
    "run": _add_run,
    "sweep": _add_sweep,
    "study": _add_study,
    "discovery": _add_discovery,
}


def _trial(cell: CellResult) -> CellLine:
    figures = {name: result.val_roc_auc for name, result in cell.results.items()}
    quantum, *others = sides(list(figures))
    shown = quantum + [max(side, key=figures.__getitem__) for side in others if side]
    return CellLine(
        cell=cell.cell,
        settings=cell.settings,
        val_roc_auc={name: figures[name] for name in shown},
        concentration=None if cell.error else _kernel(cell).concentration,
        shots_needed=None if cell.error else _kernel(cell).shots_needed,
        error=cell.error,
    )


def _best_quantum(cell: CellResult) -> float:
    quantum = sides(list(cell.results))[0]
    return max((cell.results[name].val_roc_auc for name in quantum), default=-1.0)


def _kernel(result: Summary | CellResult) -> KernelResult:
    return result.kernels[f"quantum:{result.feature_map}"]
