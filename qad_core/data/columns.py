"""Columns found by name, whatever their order, letter case or spacing."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from unicodedata import normalize

from qad_core.base.errors import QadError


def column_key(name: str) -> str:
    """The form in which two spellings of a column's name are equal."""
    return re.sub(r"[\s_'-]+", "", normalize("NFKC", name)).casefold()


def name_order(name: str) -> list[str | int]:
    """A sort key that is the same for every spelling of a name, and puts x2 before x10."""
    parts = re.split(r"([0-9]{1,18})", column_key(name))
    return [*(int(part) if i % 2 else part for i, part in enumerate(parts)), -1, column_key(name)]


def numbered_names(count: int, stem: str = "x") -> tuple[str, ...]:
    """Names for columns that have none."""
    return tuple(f"{stem}{i + 1}" for i in range(count))


def find_columns(
    found: Sequence[str],
    wanted: Sequence[str],
    advice: str = "Check that it belongs to this dataset.",
) -> list[int]:
    """Return the position in `found` of each wanted name."""
    places = defaultdict(list)
    for position, name in enumerate(found):
        places[column_key(name)].append(position)
    matches = [places[column_key(name)] for name in wanted]
    if missing := [name for name, match in zip(wanted, matches, strict=True) if not match]:
        others = {column_key(name): name for name in found}
        for name in wanted:
            others.pop(column_key(name), None)
        nearest = get_close_matches(column_key(missing[0])[:100], others, n=1)
        hint = f"The nearest name is {others[nearest[0]][:40]!r}. " if nearest else ""
        raise QadError(
            f"These columns are missing: {list_names(missing)}. {hint}"
            f"The data has {list_names(found)}. {advice}".rstrip()
        )
    if repeated := [name for name, match in zip(wanted, matches, strict=True) if len(match) > 1]:
        raise QadError(f"More than one column is named {repeated[0]!r}. Rename or remove one.")
    return [match[0] for match in matches]


def find_named(found: Sequence[str], given: Sequence[str]) -> list[str]:
    """Return the columns that a user named, as `found` spells them. A name may be a list: "a,b"."""
    known = set(map(column_key, found))
    names = [part for n in given for part in ([n] if column_key(n) in known else n.split(","))]
    return [found[i] for i in find_columns(found, names, "")]


def list_names(names: Sequence[str]) -> str:
    """The first few names, quoted, for a message."""
    shown = ", ".join(repr(name[:40]) for name in names[:6])
    return shown if len(names) <= 6 else f"{shown} and {len(names) - 6:,} more"
