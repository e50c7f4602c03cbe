"""Stage results on disk, found by the content that they were computed from.

A result's key is a hash of its stage, its settings and the keys of its inputs, down to the table's
digest, so no large array is ever hashed. Prefect's own result store would base64 every Gram.
"""

import logging
import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from qad_core.base.files import atomic_file, prune_oldest
from qad_core.data.split import Split
from qad_core.data.table import Table
from qad_core.pipeline.identity import content_key, installed_version
from qad_core.pipeline.kernel_steps import Grams
from qad_core.pipeline.stages import Encoded, baselines, encode, kernel, score
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.stages import Stages, split

MAX_BYTES = 2 << 30
_CACHED = (split, encode, kernel, score, baselines)
_LIBRARIES = ("pyod", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "torch")  # where installed


class CachedStages(Stages):
    """Keeps each batch of calls as one file. `hits` and `misses` count the batches."""

    def __init__(self, folder: Path, logger: logging.Logger | logging.LoggerAdapter) -> None:
        super().__init__()
        self.hits = self.misses = 0
        self._folder, self._logger, self._room = folder, logger, MAX_BYTES
        self._keys: WeakKeyDictionary[Any, str] = WeakKeyDictionary()

    def each(self, stage: Callable, calls: Sequence[tuple]) -> list:
        if stage not in _CACHED:
            return super().each(stage, calls)
        identities = [list(map(self._identity, call)) for call in calls]
        key = content_key(stage.__name__, identities, list(map(installed_version, _LIBRARIES)))
        try:
            with (self._folder / key).open("rb") as stream:
                results = pickle.load(stream)
            os.utime(self._folder / key)
            self.hits += 1
        except (OSError, EOFError, pickle.UnpicklingError):
            results = super().each(stage, calls)
            self._store(key, results)
            self.misses += 1
        for position, result in enumerate(results):
            if isinstance(result, Split | Encoded | Grams):
                self._keys[result] = f"{key}:{position}"
        return results

    def prune(self) -> None:
        """Delete the results that were used longest ago, down to the limit."""
        prune_oldest(self._folder.glob("[!.]*"), MAX_BYTES)

    def _store(self, key: str, results: list) -> None:
        grams = (r.train.nbytes + r.query.nbytes for r in results if isinstance(r, Grams))
        if sum(grams) >= self._room:
            return
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_file(self._folder / key) as temporary, temporary.open("wb") as stream:
                pickle.dump(results, stream, protocol=5)
                self._room -= stream.tell()
        except OSError as error:
            self._logger.warning("The rest of this run is not cached: %s", error)
            self._room = 0

    def _identity(self, argument: Any) -> Any:
        match argument:
            case Table():
                return argument.digest
            case Split() | Encoded() | Grams():
                return self._keys[argument]
            case DataSpec():
                return argument.model_dump(exclude={"name", "path", "digest"})
        return argument
