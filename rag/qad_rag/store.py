"""The index on disk: one SQLite file with passages, their keywords and their vectors.

Each change is one transaction, so readers in other processes never see half a document. Vectors
are kept by the text that they stand for, so an edited or moved file reuses most of its own.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError

FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state(model TEXT NOT NULL, revision TEXT NOT NULL);
INSERT INTO state SELECT '', '' WHERE NOT EXISTS (SELECT * FROM state);
CREATE TABLE IF NOT EXISTS documents(path TEXT PRIMARY KEY, digest TEXT, stamp TEXT, own INTEGER);
CREATE TABLE IF NOT EXISTS passages(
    id INTEGER PRIMARY KEY, path TEXT, page INTEGER, line INTEGER, text TEXT, digest BLOB);
CREATE INDEX IF NOT EXISTS passages_by_path ON passages(path);
CREATE TABLE IF NOT EXISTS vectors(digest BLOB PRIMARY KEY, vector BLOB);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    text, content=passages, content_rowid=id, tokenize='porter unicode61 remove_diacritics 2');
CREATE TRIGGER IF NOT EXISTS passage_added AFTER INSERT ON passages BEGIN
    INSERT INTO words(rowid, text) VALUES (new.id, new.text); END;
CREATE TRIGGER IF NOT EXISTS passage_removed AFTER DELETE ON passages BEGIN
    INSERT INTO words(words, rowid, text) VALUES ('delete', old.id, old.text); END;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StoredPassage(NamedTuple):
    page: int | None
    line: int | None
    text: str


class Document(NamedTuple):
    path: str
    digest: str
    """Of the file's content."""
    stamp: str
    """The file's size and time when it was last read."""
    own: bool


class IndexStore:
    """One connection, for one thread."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def documents(self) -> dict[str, Document]:
        rows = self._db.execute("SELECT * FROM documents ORDER BY path")
        return {row[0]: Document(*row) for row in rows}

    def counts(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT path, count(*) FROM passages GROUP BY path"))

    def put(self, document: Document, pieces: Sequence[StoredPassage] | None) -> None:
        """Record a document, and replace its passages unless `pieces` is None."""
        with self._change():
            self._db.execute("REPLACE INTO documents VALUES (?, ?, ?, ?)", document)
            if pieces is not None:
                self._db.execute("DELETE FROM passages WHERE path = ?", [document.path])
                self._db.executemany(
                    "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)",
                    [
                        (document.path, *piece, hashlib.sha256(piece.text.encode()).digest())
                        for piece in pieces
                    ],
                )

    def remove(self, path: str) -> None:
        with self._change():
            self._db.execute("DELETE FROM passages WHERE path = ?", [path])
            self._db.execute("DELETE FROM documents WHERE path = ?", [path])

    def state(self) -> tuple[str, str]:
        """The model that made the vectors, and a mark that changes with every write."""
        return self._db.execute("SELECT model, revision FROM state").fetchone()

    def unembedded(self, model: str) -> list[tuple[bytes, str]]:
        """Return the digest and text of each passage that has no vector from this model."""
        if self.state()[0] != model:
            with self._change():
                self._db.execute("DELETE FROM vectors")
                self._db.execute("UPDATE state SET model = ?", [model])
        return self._db.execute(
            "SELECT digest, text FROM passages WHERE digest NOT IN (SELECT digest FROM vectors) "
            "GROUP BY digest"
        ).fetchall()

    def put_vectors(self, model: str, vectors: Iterable[tuple[bytes, NDArray[np.float32]]]) -> None:
        rows = [(digest, vector.astype("<f4").tobytes(), model) for digest, vector in vectors]
        with self._change():  # Another process may have changed the model meanwhile.
            self._db.executemany(
                "REPLACE INTO vectors SELECT ?, ? FROM state WHERE model = ?", rows
            )

    def drop_unused_vectors(self) -> None:
        with self._db:
            self._db.execute(
                "DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM passages)"
            )

    def vectors(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return passage ids (n) and their vectors (n, width)."""
        rows = self._db.execute("SELECT id, vector FROM passages JOIN vectors USING (digest)")
        found = dict(rows)
        matrix = np.frombuffer(b"".join(found.values()), "<f4")
        return np.fromiter(found, np.int64), matrix.reshape(len(found), -1 if found else 0)

    def matches(self, words: Sequence[str], limit: int) -> dict[int, float]:
        """Return the BM25 score of the best passages with any of the words, by id."""
        query = " OR ".join('"' + word.replace('"', '""') + '"' for word in words) or '""'
        return dict(
            self._db.execute(
                "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT ?",
                [query, limit],
            )
        )

    def passage(self, number: int) -> tuple[Document, StoredPassage]:
        row = self._db.execute(
            "SELECT documents.*, page, line, text FROM passages JOIN documents USING (path) "
            "WHERE id = ?",
            [number],
        ).fetchone()
        return Document(*row[:4]), StoredPassage(*row[4:])

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Read one unchanging state of the index."""
        with self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def _change(self) -> Iterator[None]:
        with self._db:
            self._db.execute("UPDATE state SET revision = hex(randomblob(16))")
            yield


@contextmanager
def open_store(path: Path) -> Iterator[IndexStore]:
    """Open the index, creating it if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version == 0:
                from filelock import FileLock

                with FileLock(path.with_suffix(".lock")):  # Going over to WAL does not queue.
                    connection.executescript(_SCHEMA)
            elif version != FORMAT_VERSION:
                raise sqlite3.DatabaseError(f"its format is {version}, not {FORMAT_VERSION}")
            yield IndexStore(connection)
    except (OSError, sqlite3.OperationalError) as error:
        raise QadError(f"Cannot use {path}: {error}. QAD_HOME sets its folder.") from error
    except sqlite3.DatabaseError as error:
        raise QadError(
            f"Cannot read the paper index {path}: {error}. Delete it, and add the papers again."
        ) from error
