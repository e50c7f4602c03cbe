"""How every kernel benchmark times a call."""

from collections.abc import Callable
from math import inf
from time import perf_counter


def best_seconds(call: Callable[[], object], budget: float = 0.5, least: int = 2) -> float:
    """Return the best time of at least `least` calls, repeating for `budget` seconds."""
    times = [inf]
    end = perf_counter() + budget
    while len(times) <= least or perf_counter() < end:
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
        del result  # Freeing a result is not part of computing it.
    return min(times)


def shown(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def show_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def show_header(*cells: str) -> None:
    print("\n|", " | ".join(cells), "|\n" + "|---" * len(cells) + "|")
