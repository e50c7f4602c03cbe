"""`survives`: what the best trial loses to shots, noise or a device, against its exact kernel."""

from qad_core.base.errors import QadError
from qad_core.base.text import count, duration
from qad_core.devices.names import calibration_for, is_paid
from qad_core.evaluation.verdict import digits_for, gap_words
from qad_core.pipeline.spec import DETECTOR
from qad_core.runs.questions import Contender, SurvivesQuestion
from qad_core.runs.summary import Summary
from qad_core.sweeps.questions.examiner import Examiner, Found
from qad_core.sweeps.questions.trials import SearchTrials, Sides, Tried, best_of

NEEDS = "It takes exact trials: shots, noise and the device belong in the question."
_CHANCE = 0.5


def sides(question: SurvivesQuestion, trials: SearchTrials) -> Sides:
    exact = [tried for tried in trials.quantum(question) if _could_be_measured(tried)]
    if exact:
        q = exact[0].changed(question.conditions).cell.spec.quantum
        if not q.measured:
            raise QadError("survives needs shots, noise or a device, as in quantum.shots=1000.")
        if q.device and is_paid(q.device):
            raise QadError(
                f"A search does not spend on {q.device}. Ask about its calibration, "
                f"{calibration_for(q.device)}."
            )
    return {"exact": exact}


def answer(question: SurvivesQuestion, among: Sides, examiner: Examiner) -> Found:
    conditions, trials = question.conditions, among["exact"]
    # Where the search has measured trials under these conditions, those results choose.
    tried = {m: each for each in trials if (m := examiner.trials.variant(each, conditions))}
    exact = tried[best_of([*tried])] if tried else best_of(trials)
    measured = exact.changed(conditions)
    found = examiner.confirm(measured, trials)
    loss, summary = examiner.gap(exact, measured), found.confirmation.evaluation.summary
    before = examiner.contender("The exact kernel", trials, chosen=exact)
    after = examiner.contender(question.place, trials, chosen=measured)
    outcome = _outcome(before, loss.interval, question.tolerance)
    digits = digits_for(loss.interval)
    reply = {
        "survives": f"It survives {question.place}",
        "degrades": f"It loses {loss.mean:.3f} under {question.place}",
        "no_signal": "Even the exact kernel does not clearly beat guessing",
        "inconclusive": f"It is unclear whether it survives {question.place}",
    }[outcome]
    seconds, cost = _device_time(summary)
    return found.answering(
        outcome=outcome,
        reply=reply,
        sentence=f"Test ROC-AUC goes from {before.roc_auc:.{digits}f} with the exact kernel to "
        f"{after.roc_auc:.{digits}f}, a loss of {gap_words(loss)}, where up to "
        f"{question.tolerance:g} counts as surviving. That is for {before.setting}, the best of "
        f"{count(len(trials), 'trial')}. {cost}",
        sides=[before, after],
        difference=loss.mean,
        interval=loss.interval,
        device_seconds=seconds,
        keep=exact.method,
    )


def _outcome(exact: Contender, loss: tuple[float, float] | None, tolerance: float) -> str:
    if loss is None or exact.interval is None:
        return "inconclusive"
    if exact.interval[0] <= _CHANCE:  # Losing nothing would then mean nothing.
        return "no_signal"
    return (
        "survives"
        if loss[1] <= tolerance
        else "degrades"
        if loss[0] > tolerance
        else "inconclusive"
    )


def _device_time(summary: Summary) -> tuple[float | None, str]:
    measured, data = summary.simulation.measured, summary.data
    if measured is None or measured.device_seconds is None:
        return None, "Unlimited shots have no device time; quantum.shots gives one."
    seconds = measured.device_seconds / summary.seeds
    return seconds, (
        f"Fitting on {data.n_train + data.n_labelled:,} rows and scoring "
        f"{data.n_val + data.n_test:,} would take about {duration(seconds)} of device time."
    )


def _could_be_measured(tried: Tried) -> bool:
    """As in a run, the detector and its qubit per column are measured only if they were named."""
    q = tried.cell.spec.quantum
    return not q.measured and (tried.scorer != DETECTOR or q.scorers is not None)
