"""Bringing the index up to date with files."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from qad_core.base.errors import QadError
from qad_rag import arxiv, documents
from qad_rag.embedding import Embedder
from qad_rag.records import Failure, Update
from qad_rag.settings import PaperSettings
from qad_rag.store import Document, IndexStore

Progress = Callable[[str, int, int], None]
"""Called with a step's name, how much of it is done, and its total."""

_BATCH = 128  # Vectors per transaction: an interrupted `add` keeps the batches before.


def stamp(path: Path) -> str | None:
    """The file's size and time, or None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def locate(source: str | Path, settings: PaperSettings) -> tuple[Path, str | None]:
    """Return where a source is kept, and its arXiv id if it is one. A file of that name wins."""
    path = Path(os.path.realpath(os.path.expanduser(source)))  # noqa: PTH111 (Path's can raise)
    paper = None if os.path.lexists(path) else arxiv.parse_id(str(source))
    return (arxiv.path_of(paper, settings) if paper else path), paper


class Indexer:
    """One update of the index. A source that fails is named in `update`, and the rest go on."""

    def __init__(self, store: IndexStore, settings: PaperSettings, progress: Progress) -> None:
        self.update = Update()
        self._store, self._settings, self._progress = store, settings, progress
        self._known = store.documents()

    def add_own_pages(self) -> None:
        """Keep exactly this installation's pages, and leave them out of `update`."""
        pages = documents.own_pages()
        for known in self._known.values():
            if known.own and Path(known.path) not in pages:
                self._store.remove(known.path)
        for page in pages:
            self._index(page, own=True)
        self._known = self._store.documents()

    def add(self, sources: Iterable[str | Path]) -> None:
        files = list(dict.fromkeys(self._files(sources)))
        for done, path in enumerate(files, start=1):
            try:
                own = str(path) in self._known and self._known[str(path)].own
                getattr(self.update, self._index(path, own=own)).append(str(path))
            except (QadError, OSError, UnicodeError) as error:
                self._fail(path, error)
                if str(path) in self._known:  # Its old passages are no longer in the file.
                    self._remove(str(path))
            self._progress("Reading", done, len(files))

    def refresh(self) -> None:
        """Read every known file again, and forget those that are gone."""
        paths = [path for path, known in self._known.items() if not known.own]
        self._forget_missing(paths)
        self.add(path for path in paths if path not in self.update.removed)

    def embed(self, embedder: Embedder) -> None:
        missing = self._store.unembedded(embedder.name)
        for start in range(0, len(missing), _BATCH):
            digests, texts = zip(*missing[start : start + _BATCH], strict=True)
            vectors = zip(digests, embedder.embed_all(texts), strict=True)
            self._store.put_vectors(embedder.name, vectors)
            self.update.embedded += len(texts)
            self._progress("Embedding", self.update.embedded, len(missing))

    def _index(self, path: Path, *, own: bool) -> str:
        """Return `added`, `updated` or `unchanged`."""
        seen = stamp(path) or ""
        content = documents.read_bytes(path)
        document = Document(str(path), hashlib.sha256(content).hexdigest(), seen, own)
        known = self._known.get(document.path)
        if known and known.digest == document.digest:
            if known != document:
                self._store.put(document, None)
            return "unchanged"
        from qad_rag.splitting import split

        pages = documents.read_pages(path, content)
        self._store.put(document, split(pages, numbered=documents.is_pdf(path)))
        if blank := [str(number) for number, page in enumerate(pages, 1) if not page.strip()]:
            self.update.notes.append(
                f"{path} has no text on page {', '.join(blank)}. A scanned page is not searched."
            )
        return "updated" if known else "added"

    def _files(self, sources: Iterable[str | Path]) -> Iterator[Path]:
        pause = 0.0
        for source in sources:
            path, paper = locate(source, self._settings)
            try:
                if paper and not path.exists():
                    time.sleep(pause)
                    pause = arxiv.PAUSE_SECONDS
                    arxiv.download(paper, self._settings)
                if not path.exists():
                    raise QadError("There is no such file or folder, and it is no arXiv id.")
                yield from self._walk(path) if path.is_dir() else [path]
            except (QadError, OSError) as error:
                self._fail(source, error)

    def _walk(self, folder: Path) -> list[Path]:
        """List the documents in a folder, and forget those that have left it."""
        found: list[Path] = []
        for parent, folders, names in os.walk(folder, onerror=lambda e: self._fail(e.filename, e)):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
            found += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
        wanted = [path for path in found if path.suffix.lower() in documents.SUFFIXES]
        if others := sorted(path.name for path in set(found) - set(wanted)):
            more = f" and {len(others) - 5} more" if len(others) > 5 else ""
            self.update.notes.append(
                f"Left out of {folder}, as no PDF, Markdown or text: {', '.join(others[:5])}{more}."
            )
        gone = self._forget_missing(p for p in self._known if Path(p).is_relative_to(folder))
        if not wanted and not gone:
            raise QadError(f"It holds no file that ends in {', '.join(documents.SUFFIXES)}.")
        return [Path(os.path.realpath(path)) for path in wanted]

    def _forget_missing(self, paths: Iterable[str]) -> list[str]:
        gone = [path for path in paths if stamp(Path(path)) is None]
        for path in gone:
            self._remove(path)
        return gone

    def _remove(self, path: str) -> None:
        self._store.remove(path)
        del self._known[path]
        self.update.removed.append(path)

    def _fail(self, source: str | Path, error: Exception) -> None:
        name = os.fsencode(source).decode(errors="replace")
        self.update.failed.append(Failure(source=name, reason=str(error)))
