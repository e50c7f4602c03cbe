"""`qad papers`: index documents and search them."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from qad_app.options import AsJson

if TYPE_CHECKING:
    from qad_rag.index import PaperIndex

app = typer.Typer(help="Index papers, and search them.", no_args_is_help=True)


@app.command()
def add(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE|FOLDER|ARXIV_ID]...",
            help="PDF, Markdown or text. With none, the known files are brought up to date.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Index documents. Only what changed is read again."""
    with _index() as index:
        update = index.add(sources or [])
    if as_json:
        print(json.dumps(update.model_dump(), indent=2))
    else:
        print(
            f"{len(update.added)} added, {len(update.updated)} updated, {len(update.unchanged)} "
            f"unchanged, {len(update.removed)} removed, {len(update.failed)} failed."
        )
    _warn([*update.notes, *(f"Not indexed: {f.source}: {f.reason}" for f in update.failed)])
    if update.failed and not (update.added or update.updated or update.unchanged):
        raise typer.Exit(2)


@app.command()
def ask(
    question: Annotated[list[str], typer.Argument(metavar="QUESTION")],
    top: Annotated[int, typer.Option(help="How many passages.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Quote the passages that fit a question best."""
    from shutil import get_terminal_size
    from textwrap import wrap

    with _index() as index:
        answer = index.ask(" ".join(question), top)
    _warn(answer.notes)
    if as_json:
        print(json.dumps(answer.model_dump(), indent=2))
        return
    width = min(100, max(40, get_terminal_size().columns))
    for rank, passage in enumerate(answer.passages, start=1):
        place = f"page {passage.page}" if passage.page else f"line {passage.line}"
        quote = " ".join(passage.quote.split())
        _show(f"{rank}. {passage.path}, {place}")
        for line in wrap(quote, width - 5):
            _show(f"   > {line}")
        print()
    if not answer.passages:
        print("No passage holds any of these words.")


@app.command("list")
def list_papers(as_json: AsJson = False) -> None:
    """List the indexed documents."""
    with _index() as index:
        entries = index.entries()
    if as_json:
        print(json.dumps([entry.model_dump() for entry in entries], indent=2))
        return
    for entry in entries:
        _show(f"{entry.passages:6} passages  {entry.path}")


@app.command()
def remove(
    source: Annotated[str, typer.Argument(metavar="FILE|FOLDER|ARXIV_ID")], as_json: AsJson = False
) -> None:
    """Take documents out of the index. The files stay."""
    with _index() as index:
        removed = index.remove(source)
    print(json.dumps({"removed": removed}, indent=2) if as_json else f"{len(removed)} removed.")


@contextmanager
def _index() -> Iterator["PaperIndex"]:
    """Open the index, with a progress bar on stderr while it has work to do."""
    from rich.console import Console
    from rich.progress import Progress

    from qad_rag.index import PaperIndex

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Opening the index", total=None)
        yield PaperIndex(
            lambda step, done, total: bar.update(
                task, description=step, completed=done, total=total
            )
        )


def _show(line: str, *, err: bool = False) -> None:
    """Papers hold any character, and not every terminal or pipe takes them all."""
    from qad_core.base.text import printable

    stream = sys.stderr if err else sys.stdout
    print(printable(line).encode(stream.encoding, "replace").decode(stream.encoding), file=stream)


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        _show(note, err=True)
