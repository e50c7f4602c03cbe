"""The answer's folder, written from the confirmed search's records."""

from pathlib import Path
from typing import NamedTuple

from qad_agents.records import Case
from qad_agents.tactics import tactics
from qad_agents.tactics.design import DesignTactic
from qad_agents.turn import Turn
from qad_core.evaluation.verdict import Verdict
from qad_core.runs.answer_summary import ANSWER_FILE, Answer
from qad_core.runs.discovery_summary import DiscoverySummary
from qad_core.runs.folders import result_folder
from qad_core.runs.questions import QuestionAnswer
from qad_core.runs.summary import Summary
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.runs.text import cost_paragraphs


class ConfirmedSearch(NamedTuple):
    """`shown` and the counts are of the first question."""

    questions: list[QuestionAnswer]
    verdict: Verdict | None
    shown: Summary
    chosen_trial: int | None
    quantum_trials: int
    classical_trials: int

    def conclusions(self) -> list[str]:
        """A search that qad 0.1.0 confirmed has only its verdict."""
        return list(map(str, self.questions)) or [self.shown.answer]


def confirmed(turn: Turn) -> ConfirmedSearch:
    read, run_id = turn.session.toolbox.summary, str(turn.case.confirmation)
    if isinstance(tactic := tactics(turn.case)[0], DesignTactic):
        found = read(run_id, DiscoverySummary)
        sizes = found.candidates, found.candidates
        return ConfirmedSearch(
            [tactic.answer(found)], found.verdict, found.confirmation, None, *sizes
        )
    swept = read(run_id, SweepSummary)
    first = swept.comparisons[0]
    assert first.confirmation is not None
    chosen = first.quantum.cell, first.quantum.trials, first.classical.trials
    return ConfirmedSearch(swept.questions, swept.verdict, first.confirmation, *chosen)


def write_answer(turn: Turn, out: Path) -> Path:
    """Write `answer.json` and `report.html` into a new folder, and return it."""
    from qad_core.report.agent_page import page_of
    from qad_core.report.page import save_page
    from qad_core.report.saved import MappedRun

    run_id = str(turn.case.confirmation)
    target = out / f"{run_id[:15]}-agent-{turn.case.id}"
    if not target.exists():  # The process may have ended between this step and its checkpoint.
        answer = _answer(turn.case, confirmed(turn), target)
        with result_folder(target, "answer") as folder:
            (folder / ANSWER_FILE).write_text(answer.model_dump_json(indent=2), "utf-8")
            save_page(page_of(answer, MappedRun(out / run_id)), folder / "report.html")
    return target


def _answer(case: Case, found: ConfirmedSearch, folder: Path) -> Answer:
    plan = case.planned
    answer = Answer(
        goal=case.request.goal,
        answer="",
        left_out=plan.left_out,
        questions=found.questions,
        verdict=found.verdict,
        data=plan.label,
        chosen_trial=found.chosen_trial,
        quantum_trials=found.quantum_trials,
        classical_trials=found.classical_trials,
        policy=case.request.policy,
        sources=plan.sources,
        limits=dict(case.request.limits),
        run_id=str(case.confirmation),
        folder=str(folder),
        report=str(folder / "report.html"),
        **case.model_dump(
            include={"id", "flow_run_id", "model", "comment", "stopped", "trials", "warnings"}
            | {"transcript", "usage"}
        ),
    )
    sentences = [
        answer.left_out_sentence(),
        *found.conclusions(),
        f"That is on {plan.label}, measured once on rows that the search never saw.",
        *(each.pool_sentence() for each in found.questions[:1]),
        *cost_paragraphs(found.shown.simulation),
    ]
    return answer.model_copy(update={"answer": " ".join(filter(None, sentences))})
