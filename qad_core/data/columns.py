"""Columns found by name, whatever their order, letter case or spacing."""

import re
from collections.abc import Sequence

from qad_core.base.errors import QadError


def column_key(name: str) -> str:
    """The form in which two spellings of a column's name are equal."""
    return re.sub(r"[\s_'-]+", "", name).casefold()


def find_columns(found: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return the position in `found` of each wanted name."""
    keys = [column_key(name) for name in found]
    missing = [name for name in wanted if column_key(name) not in keys]
    if missing:
        raise QadError(
            f"These columns are missing: {list_names(missing)}. "
            f"The file has {list_names(found)}. Check that it belongs to this dataset."
        )
    repeated = [name for name in wanted if keys.count(column_key(name)) > 1]
    if repeated:
        raise QadError(f"More than one column is named {repeated[0]!r}. Rename or remove one.")
    return [keys.index(column_key(name)) for name in wanted]


def list_names(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(repr(name[:40]) for name in names[:6])
    return shown if len(names) <= 6 else f"{shown} and {len(names) - 6:,} more"
