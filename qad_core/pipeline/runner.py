"""How stage functions are called: plainly, through a cache, or as tasks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import starmap
from time import perf_counter
from typing import Any, TypeVar

R = TypeVar("R")
Wrapper = Callable[[Callable], Callable]


class StageRunner:
    """Calls the stage functions, each passed through `wrap` once, and adds up their seconds."""

    def __init__(self, wrap: Wrapper | None = None) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._wrapped: Wrapper = cache(wrap or (lambda stage: stage))

    def map(self, stage: Callable[..., R], calls: Sequence[tuple], label: str = "") -> list[R]:
        """Call a stage once per tuple of arguments. `label` says what the calls have in common."""

        def work() -> list[R]:
            start = perf_counter()
            results = self.each(stage, calls)
            self.seconds[stage.__name__] += perf_counter() - start
            return results

        return self.step(stage.__name__, label, work)

    def each(self, stage: Callable[..., R], calls: Sequence[tuple]) -> list[R]:
        return list(starmap(self._wrapped(stage), calls))

    def step(self, name: str, label: str, work: Callable[[], R]) -> R:
        """Do one named piece of work."""
        return work()

    def call(self, stage: Callable[..., R], *arguments: Any) -> R:
        return self.map(stage, [arguments])[0]
