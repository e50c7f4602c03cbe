"""The page of an agents' answer: the replies, how the search went, and its evidence."""

from dataclasses import replace
from pathlib import Path

from qad_core.report import answers, discovery_page, sweep_page, trends
from qad_core.report.blocks import Column, Figure, Finding, Page, PageSection, PageTable
from qad_core.runs.answer_summary import Answer
from qad_core.runs.store import SavedRun

_LIMITS = {
    "rounds": "Rounds",
    "tool_calls": "Tool calls",
    "tokens": "Tokens",
    "seconds": "Seconds",
    "dollars": "Dollars asked for",
}


def findings(answer: Answer) -> list[Finding]:
    name = Path(answer.folder).name
    scope = " ".join(filter(None, [answer.left_out_sentence(), f"On {answer.data}."]))
    found = answers.findings(answer.questions, name, answer.goal, scope, answer.run_id)
    return found or [Finding(name, answer.goal, scope, answer.answer, answer.verdict)]


def finding(answer: Answer) -> Finding:
    return findings(answer)[0]


def page(run: SavedRun) -> Page:
    return page_of(run.answer(), run.confirmed_search())


def page_of(answer: Answer, search: SavedRun) -> Page:
    first, *more = findings(answer)
    evidence = (sweep_page if search.is_sweep() else discovery_page).page(search)
    scope = " ".join([first.scope, evidence.scope, *answer.doubts()])
    sections = [_rounds(answer), *evidence.sections, _record(answer)]
    return Page(answer.goal, scope, replace(first, scope=scope), sections, more)


def _rounds(answer: Answer) -> PageSection:
    decider = f"The model {answer.model}" if answer.model else "Rules, with no model,"
    intro = f"{decider} made the decisions, and qad computed every figure. {answer.stopped}"
    if answer.comment:
        intro += f" The model's comment: “{answer.comment}”"
    blocks: list[Figure | PageTable] = [
        PageTable(
            "Why each round was chosen",
            "The quantum agent's reasons, from the validation results before each round.",
            [Column("Reason")],
            [[str(entry)] for entry in answer.rounds],
        ),
        *[_trials(answer)] * bool(answer.trials),
    ]
    if answer.sources:
        blocks.append(
            PageTable(
                "Sources",
                "The passages that the plan used, in their authors' words.",
                [Column("Where"), Column("Passage")],
                [[str(each), " ".join(each.quote.split())] for each in answer.sources],
            )
        )
    return PageSection("Agents", blocks, intro)


def _trials(answer: Answer) -> PageTable:
    settings = [dict(trial.setting) for trial in answer.trials]
    axes = list(settings[0]) if settings else []
    figures = {
        "quantum": Column("Quantum", ".4f"),
        "classical": Column("Classical", ".4f"),
        "no_entanglers": Column("No entanglers", ".4f"),
        "concentration": Column("Concentration", ".3g"),
        "shots_needed": Column("Shots needed", ",.0f"),
        "encoder_loss": Column("Lost to encoder", "z.3f"),
    }
    confirmed = {side.cell for each in answer.questions for side in each.sides}
    return PageTable(
        "Trials",
        "Every trial in order, with ROC-AUC on validation rows. The confirmed ones are bold.",
        [
            *(Column("Trial", "d"), Column("Round", "d")),
            *(Column(axis.rpartition(".")[2].replace("_", " ").capitalize()) for axis in axes),
            *(*figures.values(), Column("Note")),
        ],
        [
            [
                trial.number,
                trial.round,
                *(trends.value_label(setting[axis]) for axis in axes),
                *(getattr(trial.validation, name, None) for name in figures),
                trial.error or (f"On {trial.machine}" if trial.machine else ""),
            ]
            for trial, setting in zip(answer.trials, settings, strict=True)
        ],
        bold={number - 1 for number in confirmed or [answer.chosen_trial] if number},
    )


def _record(answer: Answer) -> PageSection:
    usage = answer.usage
    used = dict(usage, seconds=round(usage.seconds, 1), dollars=float(usage.dollars_asked))
    decisions = PageTable(
        "Decisions",
        "A model's sentence is withheld if it judges the two sides, or has a number that no record "
        "has. answer.json also lists the tool calls.",
        [Column("Agent"), Column("Step")],
        [[entry.role, str(entry)] for entry in answer.transcript if entry.kind != "tool"],
    )
    limits = PageTable(
        "Limits",
        f"The model took {usage.model_seconds:,.1f} of the seconds. " * bool(answer.model)
        + f"${usage.dollars_spent} was spent.",
        [Column("What"), Column("Used", ",.6g"), Column("Limit", ",.6g")],
        [[title, used[key], answer.limits.get(key)] for key, title in _LIMITS.items()],
        wide=False,
    )
    return PageSection("Transcript", [decisions, limits])
