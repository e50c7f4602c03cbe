"""Writes that appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_file(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error.

    The temporary path has the same name as `path`, inside a hidden folder beside it: writers
    that go by the suffix work, and the final rename stays on one file system.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=path.parent) as staging:
        temporary = Path(staging, path.name)
        yield temporary
        temporary.replace(path)


@contextmanager
def atomic_folder(path: Path | str) -> Iterator[Path]:
    """Yield an empty temporary folder that becomes `path` if the block ends without an error.

    A folder at `path` that holds anything is never replaced: that raises `OSError`.
    """
    with atomic_file(path) as temporary:
        temporary.mkdir()
        yield temporary


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    with atomic_file(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_text(text, "utf-8")
