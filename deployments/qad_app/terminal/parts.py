"""The console, tables and progress bar that every command uses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Lock, Timer

from rich import box
from rich.console import Console
from rich.table import Table

from qad_core.base.progress import Progress, progress
from qad_core.base.text import printable

_QUIET_SECONDS = 3.0


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def new_table(*headers: str, numbers: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, justify="right" if header in numbers else "left", overflow="fold")
    return table


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = new_table(*headers)
    for row in rows:
        table.add_row(*map(printable, row))
    plain_console().print(table)


@contextmanager
def late_progress(title: str) -> Iterator[Progress]:
    """Yield the function to tell how much is done. A bar appears once the work proves long."""
    lock, share = Lock(), 0.0
    advance: Callable[[float], None] | None = None
    with ExitStack() as stack:

        def show() -> None:
            nonlocal advance
            with lock:
                advance = stack.enter_context(progress(title, 1))
                advance(share)

        # A timer, because the first unit of work may itself take minutes.
        timer = Timer(_QUIET_SECONDS, show)

        def update(done: int, total: int) -> None:
            nonlocal share
            with lock:
                if advance:
                    advance(done / max(total, 1) - share)
                share = done / max(total, 1)
            if timer.ident is None:
                timer.start()

        try:
            yield update
        finally:
            timer.cancel()
            if timer.ident is not None:
                timer.join()


def short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
