"""The verdict: quantum against classical, each chosen on validation rows, in one sentence."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from pydantic import BaseModel, ConfigDict

from qad_core.base.text import count, percent
from qad_core.evaluation.choice import choose
from qad_core.evaluation.interval import FEWEST_PER_CLASS, LEVEL, Difference, paired_difference
from qad_core.evaluation.trials import Trial

TIE_MARGIN = 0.01
MOST_SEEDS_ADVISED = 1000
_MARGIN = 1.5  # for the error in a variance that comes from few seeds

Outcome = Literal["quantum", "classical", "tie", "inconclusive"]
HEADINGS = {
    "quantum": "The quantum kernel wins",
    "classical": "Classical wins",
    "tie": "A tie",
    "inconclusive": "Inconclusive",
}


class Side(BaseModel):
    """One side of a comparison. `method` is the one that most seeds chose."""

    model_config = ConfigDict(frozen=True)

    method: str
    seeds_chosen: dict[str, int]
    roc_auc: float


class Verdict(BaseModel):
    """`difference` is quantum minus classical test ROC-AUC, and `interval` its interval."""

    model_config = ConfigDict(frozen=True)

    outcome: Outcome
    difference: float
    interval: tuple[float, float] | None
    quantum: Side
    classical: Side
    sentence: str
    level: float = LEVEL  # of the interval; higher where several questions share the error


def decide(
    trials: Sequence[Trial],
    quantum: Sequence[str],
    classical: Sequence[str],
    unentangled: Sequence[str] = (),
    level: float = LEVEL,
) -> Verdict:
    """Choose a quantum and a classical method on validation rows, and compare them on test rows.

    A quantum win is also held against the `unentangled` methods, which change only the sentence.
    """
    chosen = choose(trials, quantum), choose(trials, classical)
    gap = paired_difference(trials, *chosen, level=level)
    sides = _side(chosen[0], gap.first_roc_auc), _side(chosen[1], gap.second_roc_auc)

    def ablation() -> Difference:
        return paired_difference(trials, chosen[0], choose(trials, unentangled), level)

    settle = partial(what_would_settle, gap, len(trials))
    return word_verdict(gap, sides, settle, ablation if unentangled else None)


def word_verdict(
    gap: Difference,
    sides: tuple[Side, Side],
    settle: Callable[[], str],
    ablate: Callable[[], Difference] | None,
) -> Verdict:
    """`settle` advises on an inconclusive gap, and `ablate` measures a win without entanglers."""
    interval = gap.interval
    outcome = outcome_of(interval)

    digits = digits_for(interval)
    figures = " against ".join(_describe(side, digits) for side in sides)
    figures += f", a gap of {gap_words(gap)}"
    opening = HEADINGS[outcome] + f", within {TIE_MARGIN}" * (outcome == "tie")
    advice = f"; {settle()}" if outcome == "inconclusive" else ""
    if outcome == "quantum" and ablate:
        ablation = ablate()
        if outcome_of(ablation.interval) != "quantum":
            advice = (
                ", but it does not clearly beat the same map without entanglers "
                f"({ablation.second_roc_auc:.{digits}f}), which is a classical formula"
            )
    return Verdict(
        outcome=outcome,
        difference=gap.mean,
        interval=interval,
        quantum=sides[0],
        classical=sides[1],
        sentence=f"{opening}: test ROC-AUC is {figures}{advice}.",
        level=gap.level,
    )


def digits_for(interval: tuple[float, float] | None) -> int:
    """Return enough digits that a bound which decides the outcome does not print as zero."""
    return 4 if any(0 < abs(bound) < 0.0005 for bound in interval or ()) else 3


def gap_words(gap: Difference) -> str:
    digits = digits_for(gap.interval)
    words = f"{gap.mean:+z.{digits}f}"
    if gap.interval is None:
        return words
    low, high = (f"{bound:+.{digits}f}" for bound in gap.interval)
    return f"{words} ({percent(gap.level)} interval {low} to {high})"


def outcome_of(interval: tuple[float, float] | None) -> Outcome:
    """An interval that excludes zero names a winner, and one inside the margin is a tie."""
    if interval is None:
        return "inconclusive"
    low, high = interval
    if low > 0:
        return "quantum"
    if high < 0:
        return "classical"
    return "tie" if max(-low, high) <= TIE_MARGIN else "inconclusive"


def _side(chosen: list[str], roc_auc: float) -> Side:
    counts = dict(Counter(chosen).most_common())
    return Side(method=next(iter(counts)), seeds_chosen=counts, roc_auc=roc_auc)


def _describe(side: Side, digits: int) -> str:
    mostly = "mostly " if len(side.seeds_chosen) > 1 else ""
    return f"{side.roc_auc:.{digits}f} for {mostly}{side.method}"


def what_would_settle(gap: Difference, n_seeds: int) -> str:
    anomalies = "1 anomaly" if gap.anomalies == 1 else f"{gap.anomalies:,} anomalies"
    normal = count(gap.normal, "normal block" if gap.in_blocks else "normal row")
    if gap.in_blocks:
        anomalies = f"{count(gap.anomalies, 'block')} of anomalies"
    tested = f"the test rows hold {anomalies} in all"
    if n_seeds == 1:
        return "one seed gives no interval, so run 10 or more"
    if gap.half_width is None:
        return (
            f"{tested} and {normal}, and an interval takes "
            f"{FEWEST_PER_CLASS} of each, so it takes more labelled rows to settle it"
        )
    # Today's gap may be mostly noise. An interval this narrow names a winner or a tie, whatever
    # the gap turns out to be.
    seeds = _MARGIN * gap.seeds_for(TIE_MARGIN / 2)
    if seeds <= MOST_SEEDS_ADVISED:
        advised = 10 * math.ceil(max(seeds, 2 * n_seeds) / 10)
        return f"{tested}, and about {advised} seeds should settle it"
    if gap.floor < gap.half_width / 2:
        return f"{tested}; more seeds would narrow the interval, but may not settle it"
    return f"{tested}, which the seeds keep drawing, so it takes more labelled data to settle it"
