"""Methods over many datasets: ranks, and Wilcoxon's tests (Demšar 2006, JMLR 7).

Pairs are tested each by itself with Holm's correction, since a test on mean ranks would depend on
which other methods take part (Benavoli, Corani and Mangili 2016, JMLR 17).
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from pandas import DataFrame, Series

from qad_core.base.arrays import Floats
from qad_core.evaluation.verdict import TIE_MARGIN

ALPHA = 0.05
_DIGITS = 12  # so that equal results do not differ by the order of a sum


def mean_ranks(results: DataFrame) -> Series:
    """Take datasets by methods. Rank 1 is the highest result, and the best method comes first."""
    return results.round(_DIGITS).rank(axis=1, ascending=False).mean().sort_values(kind="stable")


def wilcoxon_p(gaps: Floats) -> float:
    """Return the two-sided p-value, which is 1 for methods that never differ."""
    from scipy.stats import wilcoxon

    gaps = gaps.round(_DIGITS)
    return float(wilcoxon(gaps).pvalue) if gaps.any() else 1.0


def holm(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def tally(gaps: Floats) -> dict[str, int]:
    """A gap within the verdict's margin is a tie."""
    gaps = gaps.round(_DIGITS)
    wins, losses = int((gaps > TIE_MARGIN).sum()), int((gaps < -TIE_MARGIN).sum())
    return {"wins": wins, "ties": len(gaps) - wins - losses, "losses": losses}


def pairwise_tests(results: DataFrame) -> DataFrame:
    """Compare each method with every one of a worse mean rank."""
    lines = []
    for first, second in combinations(mean_ranks(results).index, 2):
        gaps = (results[first] - results[second]).to_numpy()
        lines.append({"method": first, "against": second, **tally(gaps), "p": wilcoxon_p(gaps)})
    pairs = DataFrame(lines)
    return pairs.assign(holm_p=holm(pairs.p.to_numpy()))


def alike_groups(ranked: Sequence[str], differ: Callable[[str, str], bool]) -> list[range]:
    """Return the longest runs of neighbours in rank among which no two differ."""
    groups: list[range] = []
    for start in range(len(ranked)):
        stop = start + 1
        while stop < len(ranked) and not any(differ(m, ranked[stop]) for m in ranked[start:stop]):
            stop += 1
        if stop - start > 1 and (not groups or stop > groups[-1].stop):
            groups.append(range(start, stop))
    return groups


def typical_gap(gaps: Floats) -> tuple[float, tuple[float, float] | None]:
    """Return Hodges and Lehmann's estimate, and the 95% interval that Wilcoxon's test gives it.

    With fewer than six datasets, no result is unlikely enough for there to be an interval.
    """
    n = len(gaps)
    averages = np.sort(((gaps[:, None] + gaps) / 2)[np.triu_indices(n)]).round(_DIGITS)
    chances = np.eye(1, len(averages) + 1)[0]  # of each sum of ranks, when signs are random
    for rank in range(1, n + 1):
        chances = (chances + np.roll(chances, rank)) / 2
    cut = int((chances.cumsum() <= ALPHA / 2).sum())
    interval = (float(averages[cut - 1]), float(averages[-cut])) if cut else None
    return float(np.median(averages)), interval
