"""Answer a search's questions, which share the 5% error."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from qad_core.base.errors import QadError
from qad_core.base.trees import Tree
from qad_core.evaluation.interval import LEVEL
from qad_core.runs.presets import Source, load_spec, spec_tree
from qad_core.runs.questions import Question, QuestionAnswer
from qad_core.runs.spec import RunSpec
from qad_core.runs.store import pool_uses
from qad_core.runs.sweep_summary import CellResult, Comparison
from qad_core.sweeps.confirmation import PoolRuns, rows_of
from qad_core.sweeps.grid import Cell, Grid, check_size, expand, make_cells, varying_keys
from qad_core.sweeps.questions import best, compare, least, survives
from qad_core.sweeps.questions.examiner import Examiner, Found
from qad_core.sweeps.questions.trials import SearchTrials, Sides

# By a question's kind: the module that has its `sides`, its `answer`, and what it `NEEDS`.
KINDS: dict[str, ModuleType] = {
    "best": best,
    "compare": compare,
    "least": least,
    "survives": survives,
}


def expand_for(
    source: Source, grid: Grid, questions: Sequence[Question]
) -> tuple[list[str], list[RunSpec]]:
    """As `expand`, with the cells that each question needs."""
    if not questions:
        return expand(source, grid)
    _check_kinds(questions)
    grids = (_grid_for(question, source, grid) for question in questions)
    specs = list(dict.fromkeys(spec for each in grids for spec in expand(source, each)[1]))
    check_size(len(specs), sum(len(spec.seed_list) for spec in specs))
    check_questions(questions, cells := make_cells(specs))
    return varying_keys(cells), specs


def check_questions(questions: Sequence[Question], cells: Sequence[Cell]) -> None:
    """Refuse, before any work, a question that these cells cannot answer."""
    _check_kinds(questions)
    if questions and len({(rows_of(cell), cell.spec.seed_list) for cell in cells}) > 1:
        raise QadError(
            "A question's trials must share their rows and seeds, and these differ in `seeds` or "
            "in a `data` key other than data.n_train."
        )
    for question in questions:
        _sides(question, SearchTrials(cells))


def answer_all(
    questions: Sequence[Question],
    results: Sequence[CellResult],
    whole: Comparison,
    runs: PoolRuns,
    out: Path | None,
) -> list[tuple[QuestionAnswer, Found]]:
    trials = SearchTrials([*runs.cells.cells.values()], results)
    examiner = Examiner(trials, runs, whole, 1 - (1 - LEVEL) / len(questions))
    cause = next((f" Cell {r.cell} failed: {r.error}" for r in results if r.error), "")
    chosen = [_sides(question, trials, cause) for question in questions]
    uses = pool_uses(out, runs.cells.tables[whole.cells[0]].digest) if out else None
    answers = []
    for question, among in zip(questions, chosen, strict=True):
        found = KINDS[question.kind].answer(question, among, examiner)
        shared = {"kind": question.kind, "question": question, "level": examiner.level}
        answers.append((QuestionAnswer(**shared | found.fields, pool_uses=uses), found))
    return answers


def _check_kinds(questions: Sequence[Question]) -> None:
    if any(question.kind not in KINDS for question in questions):
        raise QadError("A sweep tries the circuits that it is given. `qad discover` designs one.")


def _grid_for(question: Question, source: Source, grid: Grid) -> Tree:
    """A question's own values replace the grid's. Its usual ones only fill a gap."""
    axes = dict(question.axes())
    if (key := getattr(question, "key", None)) in axes and not getattr(question, "values", ()):
        axes[key] = [*grid.get(key, _that_fit(key, axes[key], source))]
    return {**grid, **axes}


def _that_fit(key: str, values: list, source: Source) -> list:
    if key != "data.n_train":
        return values
    most = load_spec(spec_tree(source)).data.n_train
    return [*(value for value in values if value < most), most]


def _sides(question: Question, trials: SearchTrials, cause: str = "") -> Sides:
    among = KINDS[question.kind].sides(question, trials)
    if not (among and all(among.values())):
        raise QadError(
            f"The search has no trials that could answer “{question}”. "
            f"{KINDS[question.kind].NEEDS}{cause}"
        )
    return among
