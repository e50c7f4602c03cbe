"""The fitted steps that a model file may hold, each under a tag that never changes."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

STORED: dict[str, type] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Let a model file hold this dataclass, whose fields are plain values, arrays and records."""

    def register(record: T) -> T:
        STORED[tag] = record
        record.__getstate__ = _fields_alone  # type: ignore[method-assign, assignment]
        return record

    return register


def _fields_alone(record: Any) -> dict[str, Any]:
    """Leave out of a pickle what is cached, which may be large or hold compiled code."""
    return {field.name: getattr(record, field.name) for field in fields(record)}
