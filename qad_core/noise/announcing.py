"""Say on stderr how long a noisy simulation will take, since one Gram shows no progress."""

import sys
from functools import cache

from qad_core.base.text import duration

_QUIET_SECONDS = 30


def announce(work: str, seconds: float, advice: str) -> None:
    if seconds > _QUIET_SECONDS:
        _say_once(f"Simulating the noise of {work} takes about {duration(seconds)}. {advice}")


@cache
def _say_once(sentence: str) -> None:
    """A job is planned again for each seed's circuit, and in each cell of a sweep."""
    print(sentence, file=sys.stderr)
