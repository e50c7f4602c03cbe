"""Progress of long reads and downloads, on stderr."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the amount of work done so far, and the whole amount.
Progress = Callable[[int, int], None]


def unheard(done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[float], None]]:
    """Show a bar, and yield the function that advances it by some amount."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    if not console.is_terminal:  # A log gets the bar only once it is full.
        console.print(escape(description))
    with Bar(console=console, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
