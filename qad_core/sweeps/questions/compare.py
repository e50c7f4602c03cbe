"""`compare`: two values of a key. Only trials that exist with both count, so tuning is equal."""

from qad_core.base.errors import QadError
from qad_core.base.text import count
from qad_core.evaluation.verdict import (
    TIE_MARGIN,
    digits_for,
    gap_words,
    outcome_of,
    what_would_settle,
)
from qad_core.pipeline.kernel_steps import CircuitStep
from qad_core.pipeline.methods import encoder_width
from qad_core.runs.questions import ENTANGLERS, CompareQuestion, value_words
from qad_core.sweeps.questions.examiner import Examiner, Found
from qad_core.sweeps.questions.trials import SearchTrials, Sides, Tried, best_of

NEEDS = (
    "It takes two quantum methods that differ only in that key, or a circuit that has entanglers."
)
_OUTCOMES = {"quantum": "first", "classical": "second"}


def sides(question: CompareQuestion, trials: SearchTrials) -> Sides:
    pairs: dict[Tried, Tried] = {}
    for tried in trials.quantum(question):
        if question.key != ENTANGLERS:
            first, second = (trials.variant(tried, {question.key: v}) for v in question.values)
            if first and second and first is not second:  # A method may not use the key.
                pairs[first] = second
        elif _has_entanglers(tried):
            pairs[tried] = trials.of(tried.cell, f"twin:product:{tried.scorer}")
    return {"first": [*pairs], "second": [*pairs.values()]}


def answer(question: CompareQuestion, among: Sides, examiner: Examiner) -> Found:
    chosen = [best_of(side) for side in among.values()]
    labels = [value_words(question.key, value) for value in question.pair]
    gap = examiner.gap(*chosen)
    outcome = _OUTCOMES.get(found := outcome_of(gap.interval), found)
    first, second = contenders = [
        examiner.contender(*side)
        for side in zip(labels, among.values(), question.pair, strict=True)
    ]
    digits = digits_for(gap.interval)
    sentence = (
        f"Test ROC-AUC is {first.roc_auc:.{digits}f} with {first.label} against "
        f"{second.roc_auc:.{digits}f} with {second.label}, a gap of {gap_words(gap)}"
    )
    if outcome == "inconclusive":
        sentence += f"; {what_would_settle(gap, len(chosen[0].cell.spec.seed_list))}"
    sentence += (
        f". Each side is the best of the same {count(first.trials, 'trial')}: "
        f"({first.setting}) and ({second.setting})."
    )
    led = chosen[1].val_roc_auc > chosen[0].val_roc_auc
    better = {"first": 0, "second": 1}.get(outcome)
    kept = int(led) if better is None else better
    # A product twin is a method of its circuit's cell.
    of_twins = question.key == ENTANGLERS
    quantum = among["first"] if of_twins else [*among["first"], *among["second"]]
    shown = among["first"][among["second"].index(chosen[1])] if of_twins and kept else chosen[kept]
    return examiner.confirm(shown, quantum).answering(
        outcome=outcome,
        reply=_reply(outcome, *labels) if not of_twins else _ABOUT_ENTANGLERS[outcome],
        sentence=sentence,
        sides=contenders,
        difference=gap.mean,
        interval=gap.interval,
        value=None if better is None else question.pair[better],
        keep=chosen[kept].method,
    )


_ABOUT_ENTANGLERS = {
    "first": "Entanglement helps",
    "second": "Entanglement hurts",
    "tie": f"Entanglement makes no difference, within {TIE_MARGIN}",
    "inconclusive": "Entanglement has no clear effect",
}


def _reply(outcome: str, first: str, second: str) -> str:
    return {
        "first": f"Choose {first} over {second}",
        "second": f"Choose {second} over {first}",
        "tie": f"A tie between {first} and {second}, within {TIE_MARGIN}",
        "inconclusive": f"No clear winner between {first} and {second}",
    }[outcome]


def _has_entanglers(tried: Tried) -> bool:
    _, method = tried.identity
    assert isinstance(method.kernel, CircuitStep)
    try:
        circuit = method.kernel.circuit(encoder_width(tried.cell.spec))
    except QadError:  # The cell will fail, and say why.
        return False
    return any(len(gate.wires) > 1 for gate in circuit.gates)
