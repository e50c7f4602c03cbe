"""Writes that appear whole or not at all, and what caches on disk share."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from qad_core.base.errors import QadError

_PARTIAL, _LOCK = ".partial-", ".qad-lock"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private temporary folder, by default among the system's temporary files.

    It is locked while in use. If its process is killed, the next call for `parent` deletes it.
    """
    from filelock import FileLock

    parent = parent or Path(gettempdir())
    clear_abandoned(parent)
    with (
        TemporaryDirectory(prefix=_PARTIAL, dir=parent, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, _LOCK)),
    ):
        yield Path(folder)


def clear_abandoned(parent: Path) -> None:
    """Delete the scratch folders in `parent` that no process holds."""
    for folder in parent.glob(f"{_PARTIAL}*"):
        from filelock import FileLock

        with suppress(OSError):  # It is in use, another user's, or gone already.
            names = {entry.name for entry in folder.iterdir()}
            # With nothing but its lock file, it may be new and not locked yet.
            if names > {_LOCK} and not folder.is_symlink():
                FileLock(folder / _LOCK).acquire(timeout=0).lock.release()
                shutil.rmtree(folder)


@contextmanager
def atomic_file(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error.

    The temporary path has the same name as `path`, inside a hidden folder beside it: writers
    that go by the suffix work, and the final rename stays on one file system.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as staging:
        temporary = staging / path.name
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


@contextmanager
def output_file(path: Path | str) -> Iterator[Path]:
    """An `atomic_file` at a path that the user named, and can mend."""
    try:
        with atomic_file(path) as temporary:
            yield temporary
    except OSError as error:
        raise QadError(f"Cannot write {path}: {error.strerror}.") from error


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read."""
    with atomic_file(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_text(text, "utf-8")


def source_digest(folder: Path) -> str:
    """Hash the Python source under a folder, so that changed code reuses no stored result."""
    digest = hashlib.sha256()
    for file in sorted(folder.rglob("*.py")):
        digest.update(file.read_text("utf-8").encode())
    return digest.hexdigest()


def prune_oldest(entries: Iterable[Path], most_bytes: int) -> None:
    """Delete the files or flat folders with the oldest times, down to the limit."""
    found = []
    for entry in entries:
        with suppress(FileNotFoundError):  # Another process is pruning too.
            files = entry.iterdir() if entry.is_dir() else [entry]
            found.append((entry.stat().st_mtime, sum(f.stat().st_size for f in files), entry))
    total = 0
    for _, size, entry in sorted(found, reverse=True):
        total += size
        if total > most_bytes and entry.is_dir():
            shutil.rmtree(entry, ignore_errors=True)
        elif total > most_bytes:
            entry.unlink(missing_ok=True)
