"""The paper index: add documents, and ask it questions."""

import threading
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qad_core.base.errors import QadError
from qad_rag import embedding, ranking
from qad_rag.embedding import Embedder
from qad_rag.indexing import Indexer, Progress, locate, stamp
from qad_rag.records import IndexedDocument, PaperAnswer, Passage, Update
from qad_rag.settings import PaperSettings
from qad_rag.store import IndexStore, open_store

MAX_PASSAGES = 20
MAX_QUESTION = 2000


class PaperIndex:
    """The index in `QAD_HOME`. Keep one to keep its vectors in memory; threads may share it."""

    def __init__(self, progress: Progress = lambda step, done, total: None) -> None:
        self._settings = PaperSettings()
        self._path = self._settings.folder / "index.sqlite"
        self._progress = progress
        self._lock = threading.Lock()
        self._loaded: tuple[str, str] | None = None
        self._vectors = (np.empty(0, np.int64), np.empty((0, 0), np.float32))

    def add(self, sources: Iterable[str | Path] = ()) -> Update:
        """Index files, folders and arXiv ids; with none, bring the known files up to date."""
        sources = list(sources)
        model = embedding.load(self._settings.embedding_model)
        with open_store(self._path) as store:
            indexer = self._indexer(store)
            if sources:
                indexer.add(sources)
            else:
                indexer.refresh()
            if isinstance(model, Embedder):
                indexer.embed(model)
            store.drop_unused_vectors()
        indexer.update.notes += _notes(model)
        return indexer.update

    def remove(self, source: str | Path) -> list[str]:
        """Forget a file, a folder's files or an arXiv paper. The files stay where they are."""
        target, _ = locate(source, self._settings)
        with open_store(self._path) as store:
            paths = [
                path
                for path, document in store.documents().items()
                if Path(path).is_relative_to(target) and not document.own
            ]
            if not paths:
                raise QadError(f"No paper was added from {target}. `qad papers list` shows them.")
            for path in paths:
                store.remove(path)
            store.drop_unused_vectors()
        return paths

    def entries(self) -> list[IndexedDocument]:
        with open_store(self._path) as store:
            self._indexer(store)
            with store.snapshot():
                counts = store.counts()
                return [
                    IndexedDocument(path=path, passages=counts[path], own=document.own)
                    for path, document in store.documents().items()
                ]

    def ask(self, question: str, top: int = 5) -> PaperAnswer:
        """Return the `top` passages that fit the question best."""
        question = question.encode(errors="replace").decode()
        words = ranking.keywords(question)
        if not words or len(question) > MAX_QUESTION:
            raise QadError(f"Ask in words, with at most {MAX_QUESTION:,} characters.")
        if not 1 <= top <= MAX_PASSAGES:
            raise QadError(f"Ask for 1 to {MAX_PASSAGES} passages, not {top}.")
        with self._lock, open_store(self._path) as store:
            model = embedding.load(self._settings.embedding_model)
            indexer = self._indexer(store)
            if isinstance(model, Embedder) and store.state() != self._loaded:
                indexer.embed(model)
            with store.snapshot():
                rankings = [store.matches(words, ranking.CANDIDATES)]
                if isinstance(model, Embedder):
                    if store.state() != self._loaded:
                        self._loaded, self._vectors = store.state(), store.vectors()
                    rankings.append(ranking.nearest(model.embed(question), *self._vectors))
                passages, notes = _best(store, ranking.fuse(rankings), top)
        if isinstance(model, Embedder) and not rankings[0]:
            notes.append("No passage holds any of these words, so these may not fit at all.")
        return PaperAnswer(
            question=question,
            search="hybrid" if isinstance(model, Embedder) else "keyword",
            passages=passages,
            notes=_notes(model) + notes,
        )

    def _indexer(self, store: IndexStore) -> Indexer:
        indexer = Indexer(store, self._settings, self._progress)
        indexer.add_own_pages()
        return indexer


def _notes(model: Embedder | str) -> list[str]:
    return [] if isinstance(model, Embedder) else [f"Search goes by keywords alone. {model}"]


def _best(
    store: IndexStore, ranked: list[tuple[int, float]], top: int
) -> tuple[list[Passage], list[str]]:
    """Return the first passages that differ in their text, and a note for each changed file."""
    passages: dict[str, Passage] = {}
    notes: list[str] = []
    for number, score in ranked:
        document, (page, line, text) = store.passage(number)
        if text in passages:
            continue
        path = Path(document.path)
        passages[text] = Passage(
            file=path.name, path=str(path), page=page, line=line, score=round(score, 3), quote=text
        )
        if stamp(path) != document.stamp:
            notes.append(f"{path} has changed or gone since it was read. Run `qad papers add`.")
        if len(passages) == top:
            break
    return list(passages.values()), list(dict.fromkeys(notes))
