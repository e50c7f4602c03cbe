"""The answer and its page, written from the confirmed sweep's records."""

from dataclasses import replace
from pathlib import Path

from qad_agents.records import Answer, Case, Usage
from qad_agents.request import Limits
from qad_agents.turn import Turn
from qad_core.base.text import count
from qad_core.report.blocks import Column, Page, PageSection, PageTable
from qad_core.runs.folders import result_folder
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.runs.text import cost_paragraphs


def write_answer(turn: Turn, out: Path) -> Path:
    """Write `answer.json` and `report.html` into a new folder, and return it."""
    from qad_core.report.page import build_page, save_page

    case = turn.case
    summary = turn.session.toolbox.sweep(str(case.confirmation))
    target = out / f"{str(summary.run_id)[:15]}-agent-{case.id}"
    answer = _answer(case, summary, target)
    page = _page(answer, case.request.limits, build_page([str(summary.folder)]))
    if target.exists():  # The process ended between this step and its checkpoint.
        return target
    with result_folder(target, "answer") as folder:
        (folder / "answer.json").write_text(answer.model_dump_json(indent=2), "utf-8")
        save_page(page, folder / "report.html")
    return target


def _answer(case: Case, summary: SweepSummary, folder: Path) -> Answer:
    [comparison], plan = summary.comparisons, case.planned
    confirmed = comparison.confirmation
    assert confirmed is not None
    chosen = case.trials[comparison.quantum.cell - 1]
    sentences = [
        confirmed.answer,
        f"That is on {plan.label}, for the best of "
        f"{count(comparison.quantum.trials, 'quantum trial')} ({chosen.setting}) and the best of "
        f"{comparison.classical.trials:,} classical ones, measured once on rows that the search "
        "never saw.",
        *cost_paragraphs(confirmed.simulation),
    ]
    return Answer(
        goal=case.request.goal,
        answer=" ".join(sentences),
        verdict=confirmed.verdict,
        data=plan.label,
        chosen_trial=chosen.number,
        quantum_trials=comparison.quantum.trials,
        classical_trials=comparison.classical.trials,
        policy=case.request.policy,
        sources=plan.sources,
        run_id=str(summary.run_id),
        folder=str(folder),
        report=str(folder / "report.html"),
        **case.model_dump(
            include={"id", "flow_run_id", "model", "comment", "stopped", "trials"}
            | {"transcript", "usage"}
        ),
    )


def _page(answer: Answer, limits: Limits, sweep: Page) -> Page:
    """Put the agents' work ahead of the evidence on the confirmed sweep's own page."""
    assert sweep.finding is not None
    decider = f"The model {answer.model}" if answer.model else "Rules, with no model,"
    intro = f"{decider} made the decisions, and qad computed every figure. {answer.stopped}"
    if answer.comment:
        intro += f" The model's comment: “{answer.comment}”"
    blocks = [_trials(answer), _decisions(answer), _usage(answer.usage, limits)]
    if answer.sources:
        blocks.append(
            PageTable(
                "Sources",
                "The passages behind the plan, in their authors' words.",
                [Column("Where"), Column("Passage")],
                [[str(each), " ".join(each.quote.split())] for each in answer.sources],
            )
        )
    finding = replace(sweep.finding, name=Path(answer.folder).name)
    sections = [PageSection("Agents", blocks, intro), *sweep.sections]
    return Page(answer.goal, f"{answer.data}. {sweep.scope}", finding, sections)


def _trials(answer: Answer) -> PageTable:
    figures = [Column(name, ".4f") for name in ("Quantum", "Classical", "No entanglers")]
    figures += [Column("Kernel mean", ".3f"), Column("Concentration", ".3g")]
    return PageTable(
        "Trials",
        "Every trial in order, with ROC-AUC on validation rows. The confirmed one is bold.",
        [
            *(Column("Trial", "d"), Column("Round", "d"), Column("Encoder"), Column("Map")),
            *(Column("Qubits", "d"), Column("Bandwidth"), Column("Scorer"), *figures),
            Column("Note"),
        ],
        [
            [
                trial.number,
                trial.round,
                *trial.setting.model_dump().values(),
                *(trial.validation.model_dump().values() if trial.validation else [None] * 5),
                trial.error or (f"On {trial.machine}" if trial.machine else ""),
            ]
            for trial in answer.trials
        ],
        bold={answer.chosen_trial - 1},
    )


def _decisions(answer: Answer) -> PageTable:
    return PageTable(
        "Decisions",
        "A model's sentence is withheld if it judges the two sides, or has a number that no record "
        "has. answer.json also lists the tool calls.",
        [Column("Agent"), Column("Step")],
        [[entry.role, str(entry)] for entry in answer.transcript if entry.kind != "tool"],
    )


def _usage(usage: Usage, limits: Limits) -> PageTable:
    return PageTable(
        "Limits",
        f"The model took {usage.model_seconds:,.1f} of the seconds, and "
        f"${usage.dollars_spent} was spent.",
        [Column("What"), Column("Used", ",.6g"), Column("Limit", ",.6g")],
        [
            ["Rounds", usage.rounds, limits.rounds],
            ["Tool calls", usage.tool_calls, limits.tool_calls],
            ["Tokens", usage.tokens, limits.tokens],
            ["Seconds", round(usage.seconds, 1), limits.seconds],
            ["Dollars asked for", float(usage.dollars_asked), limits.dollars],
        ],
        wide=False,
    )
