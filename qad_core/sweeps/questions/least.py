"""`least`: the smallest value of a key whose interval clears a mark, with the curve."""

from collections import defaultdict
from dataclasses import replace

from qad_core.base.text import percent
from qad_core.evaluation.interval import FEWEST_PER_CLASS
from qad_core.quantum.maps import MAPS
from qad_core.runs.questions import QUBITS, Contender, LeastQuestion, value_words
from qad_core.sweeps.questions.examiner import Examiner, Found
from qad_core.sweeps.questions.trials import SearchTrials, Sides, Tried, best_of

NEEDS = "It takes trials that set the key to a number and, for qubits, a map with one per value."


def sides(question: LeastQuestion, trials: SearchTrials) -> Sides:
    found = defaultdict(list)
    for tried in trials.quantum(question):
        value = tried.cell.setting(question.key)
        wanted = isinstance(value, int | float) and value in (question.values or [value])
        if wanted and (question.key != QUBITS or _has_that_many_qubits(tried)):
            found[value].append(tried)
    return dict(sorted(found.items()))


def answer(question: LeastQuestion, among: Sides, examiner: Examiner) -> Found:
    # Any of the values could clear the mark by luck, so they share the question's error.
    each = replace(examiner, level=1 - (1 - examiner.level) / len(among))
    curve = [each.contender(value_words(question.key, v), own, v) for v, own in among.items()]
    mark = question.mark
    least = next((point for point in curve if point.interval and point.interval[0] >= mark), None)
    open_ = [point for point in curve if not point.interval or point.interval[1] >= mark]
    shown = least or max(curve, key=lambda point: point.roc_auc)
    sentence = f"With {shown.label}, test ROC-AUC is {_figures(shown, each.level)}, for "
    sentence += f"{shown.setting}."
    if least:
        outcome, reply = "reached", f"{least.label} {_are(least)} enough for {mark:g}"
        sentence += _about_smaller(curve[: curve.index(least)], open_, each.level)
    elif not open_:
        outcome, reply = "unreached", f"{mark:g} is out of reach with up to {curve[-1].label}"
        sentence += " No other value did better."
    else:
        outcome, reply = "inconclusive", f"No value clearly reaches {mark:g}"
        sentence += (
            f" The intervals of {', '.join(point.label for point in open_)} hold the mark, so it "
            "takes more seeds or more labelled anomalies to settle it."
            if shown.interval
            else f" An interval takes several seeds and {FEWEST_PER_CLASS} rows of each class."
        )
    if absent := [value for value in question.values if value not in among]:
        sentence += f" No trial has a result at {', '.join(map(str, absent))}."
    chosen = best_of(among[shown.value])
    return examiner.confirm(chosen, [tried for own in among.values() for tried in own]).answering(
        outcome=outcome,
        reply=reply,
        sentence=sentence,
        sides=curve,
        level=each.level,
        interval=shown.interval,
        value=least and least.value,
        keep=chosen.method,
    )


def _about_smaller(smaller: list[Contender], open_: list[Contender], level: float) -> str:
    if not smaller:
        return " No smaller value was tried."
    below = smaller[-1]
    verdict = "which may or may not be enough" if below in open_ else "which falls short"
    return f" With {below.label} it is {_figures(below, level)}, {verdict}."


def _figures(point: Contender, level: float) -> str:
    if point.interval is None:
        return f"{point.roc_auc:.3f}"
    low, high = point.interval
    return f"{point.roc_auc:.3f} ({percent(level)} interval {low:.3f} to {high:.3f})"


def _are(point: Contender) -> str:
    return "are" if point.label.endswith("s") else "is"


def _has_that_many_qubits(tried: Tried) -> bool:
    """The key is the encoder's width, which some circuits and the encoder `none` do not follow."""
    spec = tried.cell.spec
    named = MAPS.get(spec.quantum.feature_map)
    return named is not None and named.qubits is int and spec.encoder.kind != "none"
