"""From scores to p-values, flags and a warning of drift, each with its sentence."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.base.text import percent
from qad_core.detector.settings import DetectorSettings

# Scores this close count as equal, so that another machine's rounding does not move a row past
# all its own duplicates among the calibration rows.
_TIE = 1e-9
_LARGEST_CLUSTER = 0.05

# Drift takes this many rows, this many times the calibrated share, and so small a chance.
_DRIFT_ROWS, _DRIFT_FACTOR, _DRIFT_CHANCE = 5, 3, 1e-3


def p_values(calibration: Floats, scores: Floats) -> Floats:
    """Return (1 + #{calibration ≥ score}) / (m + 1) for sorted calibration scores."""
    at_least = len(calibration) - calibration.searchsorted(scores - _TIE)
    return (at_least + 1) / (len(calibration) + 1)


def rank_shares(scores: Floats) -> Floats:
    """Return the share of the scores that are at least as high as each.

    Rows with one score count as one, so that the many copies of a stuck sensor's row cannot push
    each other out of the top. A group of over 5% is too common to be an anomaly, and counts whole.
    """
    ordered, n = np.sort(scores), len(scores)
    at_least = n - ordered.searchsorted(scores - _TIE)
    higher = n - ordered.searchsorted(scores + _TIE, "right")
    return np.where(at_least - higher > _LARGEST_CLUSTER * n, at_least, higher + 1) / n


def score_threshold(calibration: Floats, rate: float) -> float:
    """Return the score above which a p-value is at most `rate`, or as small as it can be."""
    m = len(calibration)
    allowed = int((np.arange(1, m + 1) / (m + 1) <= rate).sum())
    return float(calibration[-max(allowed, 1)]) + _TIE


def cutoff(p: Floats, settings: DetectorSettings, counts: np.ndarray | None = None) -> float:
    """Return the largest p-value that is flagged: the false-alarm rate, or Benjamini–Hochberg's.

    `counts` says how many rows have each p-value, if not one.
    """
    if settings.false_discovery_rate is None:
        return settings.false_alarm_rate
    order = np.argsort(p)
    ranks = np.arange(1, len(p) + 1) if counts is None else np.cumsum(counts[order])
    passed = p[order] * ranks.max(initial=1) <= ranks * settings.false_discovery_rate
    return float(p[order][passed].max(initial=0.0))


def flags(p: Floats, settings: DetectorSettings) -> NDArray[np.bool_]:
    return p <= cutoff(p, settings)


def leaders(
    p: Floats, leading: np.ndarray, n_calibration: int, settings: DetectorSettings
) -> Counter[str]:
    """Count the first leading columns of the rows that are evidence of drift."""
    unusual = p <= _last_rank(n_calibration, settings) / (n_calibration + 1)
    return Counter(filter(None, leading[unusual, 0].tolist()))


def drift(
    p: Floats,
    n_calibration: int,
    settings: DetectorSettings,
    counts: np.ndarray | None = None,
    leaders: Counter[str] | None = None,
) -> str | None:
    """Say so if rows pass the false-alarm threshold several times as often as calibrated.

    The count among normal rows is beta-binomial, since the threshold is itself an estimate.
    """
    m = n_calibration
    rank = _last_rank(m, settings)
    level = rank / (m + 1)
    counts = np.ones(len(p), np.int64) if counts is None else counts
    count, n = int(counts[p <= level].sum()), int(counts.sum())
    if count < max(_DRIFT_ROWS, _DRIFT_FACTOR * level * n):
        return None
    if _tail(count, n, rank, m) > _DRIFT_CHANCE:
        return None
    often = [(name, k) for name, k in (leaders or Counter()).most_common(3) if 10 * k >= count]
    named = ", ".join(f"{name[:40]!r} ({k / count:.0%})" for name, k in often)
    cause = f"Their leading column is most often {named}." if named else "No one column leads them."
    return (
        f"Drift: {count:,} of {n:,} rows ({count / n:.1%}) have a p-value of at most {level:.2g}, "
        f"{count / n / level:.0f} times the share among the training rows. "
        f"{cause} Either they hold that many anomalies, or normal rows have changed and the "
        "detector should be fitted again."
    )


def _last_rank(m: int, settings: DetectorSettings) -> int:
    """Among m calibration rows, the last that the false-alarm rate flags, or else the first."""
    return max(1, math.floor(settings.false_alarm_rate * (m + 1) + 1e-9))


def _tail(count: int, n: int, rank: int, m: int) -> float:
    """The chance that `count` or more of n exchangeable rows outscore all but `rank` − 1 of m."""
    from scipy.special import gammaln

    def log_choose(total: int, chosen: int | np.ndarray) -> np.ndarray:
        return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)

    # Fewer than `rank` calibration rows are then among the count + rank − 1 highest of all rows.
    top = count + rank - 1
    inside = np.arange(max(0, top - n), rank)
    ways = log_choose(m, inside) + log_choose(n, top - inside)
    return float(np.exp(ways - log_choose(m + n, top)).sum())


def meaning(n_calibration: int, settings: DetectorSettings, drifted: bool = False) -> str:
    """Say what the p-values and flags of a fitted detector mean."""
    kind = "normal" if settings.known_normal else "training"
    rate = settings.rate
    rule = (
        f"Flags keep the false-alarm rate at about {percent(rate)} on rows like those."
        if settings.false_discovery_rate is None
        else f"Flags keep the expected share of false alerts at about {percent(rate)} or less."
    )
    if drifted:
        rule = "These rows are not like those, so the rate of false alerts is not known."
    if rate < 1 / (n_calibration + 1):
        rule = _out_of_reach(rate, 1 / (n_calibration + 1), f"{math.ceil(1 / rate) - 1:,} {kind}")
    return (
        f"A p-value is the share of {n_calibration:,} held-out {kind} rows that score at least as "
        f"high. {rule}"
    )


def meaning_out_of_fold(n_rows: int, settings: DetectorSettings) -> str:
    rate = settings.false_alarm_rate
    rule = (
        f"So flags mark the most unusual {percent(rate)} of the rows, whether or not any is an "
        "anomaly; known-good rows to train on would make that a false-alarm rate."
    )
    if rate < 1 / n_rows:
        rule = _out_of_reach(rate, 1 / n_rows, f"{math.ceil(1 / rate):,}")
    return (
        "The rows are taken as mostly normal, and each is scored by a detector that did not see "
        f"it. A p-value is the share of these {n_rows:,} rows that score at least as high. {rule}"
    )


def _out_of_reach(rate: float, least: float, needed: str) -> str:
    return (
        f"None can be below {least:.2g}, so no row can be flagged at {percent(rate)}: that takes "
        f"{needed} rows, or a higher rate."
    )
