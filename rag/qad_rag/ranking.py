"""Keyword and embedding scores, combined."""

import re

import numpy as np
from numpy.typing import NDArray

CANDIDATES = 200

# The words of a question that are rare in papers would otherwise count as telling ones.
_STOP_WORDS = frozenset(
    "a an and are as at be by can could did do does for from has have how i if in is it its me my "  # noqa: SIM905
    "of on or s should so t than that the their there this to was we were what when where which "
    "who why will with would you".split()
)


def keywords(question: str) -> list[str]:
    """The question's distinct words, less the empty ones unless it has no others."""
    words = list(dict.fromkeys(re.findall(r"\w+", question.lower())))
    return [word for word in words if word not in _STOP_WORDS] or words


def nearest(
    query: NDArray[np.float32], ids: NDArray[np.int64], vectors: NDArray[np.float32]
) -> dict[int, float]:
    """Return how much closer than the last candidate each of the nearest passages is, by id."""
    if not len(ids):
        return {}
    cosines = vectors @ query
    best = np.argsort(-cosines, kind="stable")[:CANDIDATES]
    return dict(zip(ids[best].tolist(), (cosines[best] - cosines[best[-1]]).tolist(), strict=True))


def fuse(rankings: list[dict[int, float]]) -> list[tuple[int, float]]:
    """Average the scores, each as a share of its ranking's best. Return the best first.

    Unlike a fusion of ranks, this lets one clear match, such as a rare name, stand out.
    """
    totals: dict[int, float] = {}
    for scores in rankings:
        best = max(scores.values(), default=0.0) or 1.0
        for number, score in scores.items():
            totals[number] = totals.get(number, 0.0) + score / best / len(rankings)
    return sorted(totals.items(), key=lambda item: (-item[1], item[0]))
