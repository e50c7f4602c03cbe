"""What is asked of any file of data, and how its faults are worded."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from qad_core.base.errors import QadError

STANDARD_STREAM = Path("-")


@contextmanager
def naming_file(path: Path | str, caught: Any = (QadError, OSError)) -> Iterator[None]:
    try:
        yield
    except caught as error:
        if str(error).startswith("Cannot read "):  # Met in a look ahead, perhaps in another file.
            raise
        name = "standard input" if path == STANDARD_STREAM else path
        raise QadError(f"Cannot read {name}. {error}") from error


def copy_of_stdin() -> IO[bytes]:
    """A table is read more than once, so a stream is copied to a private, temporary file."""
    start = sys.stdin.buffer.read(4)
    copy = NamedTemporaryFile(suffix=".parquet" * (start == b"PAR1"))  # noqa: SIM115
    copy.write(start)
    shutil.copyfileobj(sys.stdin.buffer, copy)
    copy.flush()
    return copy


def check_file(path: Path) -> None:
    """Refuse a path that cannot hold a table."""
    if not path.exists():
        raise QadError("It does not exist.")
    if not path.is_file():
        raise QadError("It is a folder or a stream, and this dataset is one file.")
    if path.stat().st_size == 0:
        raise QadError("The file is empty.")
