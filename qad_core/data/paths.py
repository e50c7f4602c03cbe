"""What is asked of any file of data, and how its faults are worded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError


@contextmanager
def naming_file(path: Path, caught: Any = (QadError, OSError)) -> Iterator[None]:
    try:
        yield
    except caught as error:
        raise QadError(f"Cannot read {path}. {error}") from error


def check_file(path: Path) -> None:
    """Refuse a path that cannot hold a table."""
    if not path.exists():
        raise QadError("It does not exist.")
    if not path.is_file():
        raise QadError("It is a folder or a stream, and this dataset is one file.")
    if path.stat().st_size == 0:
        raise QadError("The file is empty.")
