"""Answers to questions: each one's plain reply, and the figure that shows it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qad_core.base.text import percent
from qad_core.report import charts, trends
from qad_core.report.blocks import Chart, Column, Figure, Finding, PageSection, PageTable
from qad_core.runs.questions import LeastQuestion, QuestionAnswer, SurvivesQuestion

_GOOD = charts.OUTCOME_COLOURS["tie"]
_COLOURS = charts.OUTCOME_COLOURS | {
    "first": charts.QUANTUM,
    "second": charts.PRODUCT,
    "reached": _GOOD,
    "survives": _GOOD,
    "unreached": charts.ANOMALY,
    "degrades": charts.ANOMALY,
}


def findings(
    answers: Sequence[QuestionAnswer], name: str, title: str, scope: str, sweep: str
) -> list[Finding]:
    """`sweep` is the id of the sweep that holds their confirmations."""
    found = []
    for number, answer in enumerate(answers, 1):
        figure = _FIGURES.get(answer.kind, _gap)(answer)
        if len(answers) > 1:
            figure = replace(figure, title=f"{number}. {figure.title}")
        found.append(
            Finding(
                name,
                title,
                scope,
                answer.sentence,
                None,
                cost=answer.pool_sentence() * (number == 1),
                heading=answer.reply,
                keeping=answer.keeping(sweep),
                figure=figure,
                asked=str(answer.question),
                colour=_colour(answer),
            )
        )
    return found


def sections(answers: Sequence[QuestionAnswer]) -> list[PageSection]:
    table = PageTable(
        "Confirmed trials",
        "Each line was chosen on validation rows, and measured once on the confirmation pool. A "
        "gap's interval is narrower than these suggest, since both sides met the same rows.",
        [
            *(Column("Question", "d"), Column("Side"), Column("Best of", ",d")),
            *(Column(name, ".4f") for name in ("Test ROC-AUC", "Low", "High")),
            *(Column("Level"), Column("Setting")),
        ],
        [
            [
                number,
                side.label,
                side.trials,
                side.roc_auc,
                *(side.interval or (None, None)),
                percent(answer.level),
                side.setting,
            ]
            for number, answer in enumerate(answers, 1)
            for side in answer.sides
        ],
    )
    return [PageSection("Answers", [table])] if answers else []


def _colour(answer: QuestionAnswer) -> str:
    return _COLOURS.get(answer.outcome, charts.MUTED)


def _bar(answer: QuestionAnswer, left: str, right: str) -> Chart:
    gap = charts.Gap("", answer.difference or 0.0, answer.interval, _colour(answer))
    chart = charts.intervals([gap], left, right)
    chart.layout["yaxis"]["visible"] = False
    return chart


def _gap(answer: QuestionAnswer) -> Figure:
    first, second = answer.sides
    return Figure(
        f"The gap and its {percent(answer.level)} interval",
        "A bar wholly on one side of zero names a winner. One that holds zero is a tie if it stays "
        "inside the grey band, and inconclusive if not.",
        {"": _bar(answer, second.label, first.label)},
    )


def _loss(answer: QuestionAnswer) -> Figure:
    assert isinstance(answer.question, SurvivesQuestion)
    chart, tolerance = _bar(answer, "gain", "loss"), answer.question.tolerance
    reach = max(chart.layout["xaxis"]["range"][1], 1.5 * tolerance)
    chart.layout["xaxis"] |= charts.axis("Loss in test ROC-AUC", range=[-reach, reach])
    chart.layout["shapes"][0] |= {"x0": -reach, "x1": tolerance}
    return Figure(
        f"The loss and its {percent(answer.level)} interval",
        "The exact kernel's ROC-AUC minus the measured one's. A bar wholly inside the grey area "
        "survives, and one wholly beyond it does not.",
        {"": chart},
    )


def _curve(answer: QuestionAnswer) -> Figure:
    question = answer.question
    assert isinstance(question, LeastQuestion)
    x = [float(str(side.value)) for side in answer.sides]
    y = [side.roc_auc for side in answer.sides]
    bounds = [side.interval or (side.roc_auc, side.roc_auc) for side in answer.sides]
    errors = {
        "type": "data",
        "array": charts.numbers([high - at for at, (_, high) in zip(y, bounds, strict=True)]),
        "arrayminus": charts.numbers([at - low for at, (low, _) in zip(y, bounds, strict=True)]),
    }
    sizes = [14 if side.value == answer.value else 7 for side in answer.sides]
    curve = charts.marked_line("Test ROC-AUC", x, y, charts.QUANTUM)
    curve |= {"error_y": errors, "marker": {"size": sizes, "opacity": 1}}
    mark = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": question.mark}
    mark |= {"y1": question.mark, "line": {"color": charts.CLASSICAL, "width": 1.5, "dash": "dash"}}
    scale = "log" if 0 < 10 * x[0] <= x[-1] else "linear"
    layout = {
        "xaxis": charts.axis(trends.axis_title(question.key), type=scale, tickvals=x),
        "yaxis": charts.axis("Test ROC-AUC", hoverformat=".3f"),
        "shapes": [mark],
        "showlegend": False,
        "height": 280,
    }
    return Figure(
        f"The curve and its {percent(answer.level)} intervals",
        "Each point is the best trial with that value. The answer is the first whose bar lies "
        "wholly above the dashed mark.",
        {"": Chart([curve], layout)},
    )


_FIGURES: dict[str, Callable[[QuestionAnswer], Figure]] = {"least": _curve, "survives": _loss}
