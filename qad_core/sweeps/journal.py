"""Finished results and open searches, shared by all the sweeps into one folder of runs.

It is an SQLite file, so a killed process loses nothing that it had finished, and several
processes can write at once.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError
from qad_core.runs.spec import RunSpec
from qad_core.runs.summary import FORMAT_VERSION
from qad_core.sweeps.grid import check_size

_TABLES = """
CREATE TABLE IF NOT EXISTS results (cell TEXT, seed INTEGER, result TEXT, PRIMARY KEY (cell, seed));
CREATE TABLE IF NOT EXISTS trials (search TEXT, spec TEXT, seeds INTEGER, UNIQUE (search, spec));
CREATE TABLE IF NOT EXISTS closed (search TEXT PRIMARY KEY, run_id TEXT);
"""


@dataclass(frozen=True)
class Journal:
    out: Path

    @property
    def path(self) -> Path:
        return self.out / f".sweeps-v{FORMAT_VERSION}.sqlite"

    def save(self, cell_key: str, seed: int, result: dict[str, Any]) -> None:
        with self._transaction(durable=False) as database:
            row = cell_key, seed, json.dumps(result)
            database.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", row)

    def results(self, cell_key: str, seeds: Sequence[int]) -> dict[int, dict[str, Any]]:
        """Return a cell's finished results among `seeds`, in their order."""
        if not self.path.exists():
            return {}
        with self._transaction() as database:
            query = "SELECT seed, result FROM results WHERE cell = ?"
            found = dict(database.execute(query, [cell_key]))
        return {seed: json.loads(found[seed]) for seed in seeds if seed in found}

    def enlist(self, search_id: str, specs: Sequence[RunSpec]) -> list[RunSpec]:
        """Add specs to an open search, and return all of its specs, oldest first."""
        for spec in specs:
            spec.check_portable("A search is kept as JSON")
        rows = [(search_id, spec.model_dump_json(), len(spec.seed_list)) for spec in specs]
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO trials VALUES (?, ?, ?)", rows)
            if database.execute("SELECT 1 FROM closed WHERE search = ?", [search_id]).fetchone():
                raise QadError(
                    f"The search {search_id!r} has been confirmed, so it takes no more trials."
                )
            query = "SELECT count(*), sum(seeds) FROM trials WHERE search = ?"
            check_size(*database.execute(query, [search_id]).fetchone())
            return _specs(database, search_id)

    def open_trials(self, search_id: str) -> list[RunSpec]:
        """Return the specs of a search that has no confirmation yet."""
        if not self.path.exists():
            return []
        with self._transaction() as database:
            query = "SELECT 1 FROM closed WHERE search = ? AND run_id IS NOT NULL"
            done = database.execute(query, [search_id]).fetchone()
            return [] if done else _specs(database, search_id)

    def close(self, search_id: str) -> tuple[list[RunSpec], str | None]:
        """End a search's trials. Return them, and the id of its confirmation if there is one."""
        unknown = QadError(f"There is no search {search_id!r} in {self.out}.")
        if not self.path.exists():
            raise unknown
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO closed VALUES (?, NULL)", [search_id])
            if not (specs := _specs(database, search_id)):
                raise unknown
            query = "SELECT run_id FROM closed WHERE search = ?"
            return specs, database.execute(query, [search_id]).fetchone()[0]

    def confirmed(self, search_id: str, run_id: str | None) -> None:
        with self._transaction() as database:
            database.execute("UPDATE closed SET run_id = ? WHERE search = ?", [run_id, search_id])

    @contextmanager
    def _transaction(self, durable: bool = True) -> Iterator[sqlite3.Connection]:
        try:
            self.out.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=120)) as database, database:
                # Waiting for the disk would take longer than computing a small result again.
                database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
                database.executescript(_TABLES)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise QadError(
                f"Cannot use {self.path} ({error}). It holds finished cells and open searches; if "
                "it is damaged, delete it, and the cells are computed again."
            ) from error


def _specs(database: sqlite3.Connection, search_id: str) -> list[RunSpec]:
    query = "SELECT spec FROM trials WHERE search = ? ORDER BY rowid"
    return [RunSpec(**json.loads(text)) for (text,) in database.execute(query, [search_id])]
