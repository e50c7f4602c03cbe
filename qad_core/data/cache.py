"""Parsed tables on disk, found by the content of the files they came from."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from qad_core.base.files import atomic_folder, clear_abandoned
from qad_core.data.table import Table

# Raise it whenever the layout here changes, or a reader gives another table for the same file.
FORMAT_VERSION = 2
_ARRAYS = ("values", "labels", "source_rows")


def cached_table(folder: Path, files: Sequence[Path], parse: Callable[[], Table]) -> Table:
    """Return the table stored under `folder` for the bytes of `files`, or parse and store it."""
    for other in folder.parent.glob("*/"):  # A killed run may have read another file.
        clear_abandoned(other)
    entry = folder / f"v{FORMAT_VERSION}-{_content_key(files)}"
    if entry.exists():
        try:
            return _load(entry)
        except (OSError, ValueError, EOFError, KeyError):
            print(f"The cached table in {entry} is damaged; parsing again.", file=sys.stderr)
            shutil.rmtree(entry, ignore_errors=True)
    table = parse()
    try:
        _store(table, entry)
    except OSError as error:
        if not entry.exists():  # Otherwise another process stored the same table first.
            print(f"The parsed data could not be cached: {error}", file=sys.stderr)
    return table


def _content_key(files: Sequence[Path]) -> str:
    key = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            key.update(hashlib.file_digest(stream, "sha256").digest())
        if len(files) > 1:  # In a folder, a file's name gives its class.
            key.update(file.name.encode())
    return key.hexdigest()[:32]


def _store(table: Table, entry: Path) -> None:
    with atomic_folder(entry) as folder:
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(table, name))
        if table.parts is not None:
            np.save(folder / "parts.npy", table.parts)
        if table.blocks is not None:
            np.save(folder / "blocks.npy", table.blocks)
        facts = {
            "in_blocks": table.blocks is not None,
            "parted": table.parts is not None,
            "notes": table.notes,
            "dates": table.dates,
            "columns": table.columns,
            "categories": table.categories,
            "n_source_rows": table.n_source_rows,
            "digest": table.digest,
        }
        (folder / "table.json").write_text(json.dumps(facts))


def _load(entry: Path) -> Table:
    facts = json.loads((entry / "table.json").read_text())
    # Mapped, so that a run reads only the rows that its splits draw.
    arrays = {name: np.asarray(np.load(entry / f"{name}.npy", mmap_mode="r")) for name in _ARRAYS}
    return Table(
        columns=tuple(facts["columns"]),
        categories={name: tuple(texts) for name, texts in facts["categories"].items()},
        n_source_rows=facts["n_source_rows"],
        digest=facts["digest"],
        parts=np.load(entry / "parts.npy") if facts["parted"] else None,
        blocks=np.load(entry / "blocks.npy") if facts.get("in_blocks") else None,
        notes=tuple(facts["notes"]),
        dates=tuple(facts["dates"]),
        **arrays,
    )
