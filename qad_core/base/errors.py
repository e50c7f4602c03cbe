"""Errors that a user can mend, and the two checks that raise most of them."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


class QadError(ValueError):
    """Bad input or a missing part. The message says what arrived and what to do."""


class DownloadError(QadError):
    """A download failed in a way that another attempt may not."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> QadError:
    """Build the error for a name that is not among `known`, with the nearest one."""
    names = list(known)
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return QadError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def lookup(table: Mapping[str, T], name: str, kind: str) -> T:
    """Return `table[name]`, or raise an error that suggests the nearest name."""
    if name not in table:
        raise unknown_name(kind, name, table)
    return table[name]


def install_hint(extra: str) -> str:
    return (
        f"In qad's folder, run `uv sync --inexact --extra {extra}` or `pip install '.[{extra}]'`."
    )


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or raise an error that gives the install command."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise QadError(
            f"{purpose} needs {error.name}, which is not installed. {install_hint(extra)}"
        ) from error
