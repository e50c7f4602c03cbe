"""The rows of each repeat: a checkerboard, or a split of the user's table."""

from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.utils.class_weight import compute_sample_weight

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.data.examples import read_examples
from qad_core.data.reader import TableFile
from qad_core.studies.compression.spec import BOARDS, CompressionData
from qad_core.variational.learner.features import QubitFeatures

HELD_OUT = 0.3
_FEWEST_IN_CLASS = 10


class SampleRows(NamedTuple):
    features: Floats  # (n, qubits) in [0, 1], for the learner
    columns: Floats  # all that is known of the rows, for classical methods
    labels: Integers
    shares: Floats  # equal for a board; a table's two classes weigh the same


class Sample(NamedTuple):
    """Choices are made on `choice`: validation rows, or in the published protocol training rows."""

    task: str
    repeat: int
    train: SampleRows
    choice: SampleRows
    test: SampleRows


def checkerboard(
    n: int, squares: int, flip: float, seed: int | list[int]
) -> tuple[Floats, Integers]:
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 1, (n, 2))
    return points, (np.floor(squares * points).sum(axis=1).astype(int) + (rng.random(n) < flip)) % 2


@dataclass(frozen=True)
class Boards:
    """The published protocol splits one dataset again and again; the corrected draws afresh."""

    data: CompressionData
    published: bool
    overlap = 0.0  # the share of test rows that two repeats have in common
    digest = None
    notes = ()
    metric = "accuracy"

    @property
    def tasks(self) -> list[str]:
        return list(self.data.boards)

    def sample(self, task: str, repeat: int, qubits: int, n_rows: int | None = None) -> Sample:
        data, n_rows = self.data, n_rows or self.data.n_rows or 200
        if self.published:
            points, labels = checkerboard(n_rows, BOARDS[task], data.flip, data.seed)
        else:
            seed = [data.seed, BOARDS[task], repeat]
            points, labels = checkerboard(n_rows + data.n_test, BOARDS[task], data.flip, seed)
        train, held = _split(np.arange(n_rows), labels, repeat)
        places = (train, train, held) if self.published else (train, held, slice(n_rows, None))
        features = points[:, np.arange(qubits) % 2]
        parts = (
            SampleRows(features[i], points[i], labels[i], np.ones(len(points[i]))) for i in places
        )
        return Sample(task, repeat, *parts)

    @property
    def description(self) -> str:
        return f"checkerboards ({', '.join(self.tasks)})"


class UserTable:
    """The distinct rows of a two-class table. Each repeat fits its own encoding."""

    metric = "balanced accuracy"

    def __init__(self, data: CompressionData, published: bool) -> None:
        file = TableFile(data.path or "", data)
        examples = read_examples(file, _with_first_class(file, data))
        labels = np.asarray(examples.labels)
        hashes = pd.util.hash_pandas_object(examples.frame, index=False).to_numpy()
        distinct = ~pd.DataFrame({"row": hashes, "class": labels}).duplicated().to_numpy()
        self._frame, self._labels = examples.frame[distinct], labels[distinct]
        self._data, self._published, self.tasks = data, published, [file.path.name]
        self.digest = sha256(hashes.tobytes() + labels.tobytes()).hexdigest()
        n, counts = len(self._labels), np.bincount(self._labels, minlength=2)
        if counts.min() < _FEWEST_IN_CLASS:
            raise QadError(
                f"Each of the two classes needs {_FEWEST_IN_CLASS} distinct rows, and "
                f"{file.path.name} has {counts[0]:,} and {counts[1]:,}."
            )
        self._spare = np.round(HELD_OUT * counts * (not published)).astype(int)
        self._n_test = _evenly(self._spare, data.n_test)
        self.overlap = float(np.max(self._n_test / counts))
        self.description = f"{file.path.name}, {n:,} distinct rows of {len(labels):,}"
        self.notes = examples.notes

    def sample(self, task: str, repeat: int, qubits: int, n_rows: int | None = None) -> Sample:
        """A rare class gets more than its share of rows where not all are used."""
        rng = np.random.default_rng([self._data.seed, repeat])
        members = [rng.permutation(np.flatnonzero(self._labels == k)) for k in (0, 1)]
        n_rest = np.bincount(self._labels) - self._spare
        n_used = _evenly(n_rest, n_rows or self._data.n_rows or 1000)
        test = np.r_[members[0][: self._n_test[0]], members[1][: self._n_test[1]]]
        used = np.r_[members[0][-n_used[0] :], members[1][-n_used[1] :]]
        train, held = _split(used, self._labels, repeat)
        encoding = QubitFeatures.fit(self._frame.iloc[train], qubits)

        def part(rows: Integers) -> SampleRows:
            columns, labels = encoding.columns.transform(self._frame.iloc[rows]), self._labels[rows]
            shares = compute_sample_weight("balanced", labels)
            return SampleRows(encoding.embed(columns), columns, labels, shares)

        places = (train, train, held) if self._published else (train, held, rng.permutation(test))
        return Sample(task, repeat, *map(part, places))


Source = Boards | UserTable


def open_source(data: CompressionData, published: bool) -> Source:
    return UserTable(data, published) if data.path else Boards(data, published)


def _with_first_class(file: TableFile, data: CompressionData) -> CompressionData:
    """Of just two classes either may be class 0, so the user need not say which is normal."""
    if data.normal is None:
        label = file.find([data.label or ""])
        others = [name for name in file.names if name not in label]
        classes = file.read(others, label)[label[0]].cat.categories
        if len(classes) == 2:
            return data.model_copy(update={"normal": classes[0]})
    return data


def _evenly(supply: Integers, count: int) -> Integers:
    """Take up to `count` rows of two classes, half from each as far as the smaller lasts."""
    return np.minimum(supply, np.maximum(count // 2, count - supply[::-1]))


def _split(rows: Integers, labels: Integers, repeat: int) -> list[Integers]:
    return train_test_split(rows, test_size=HELD_OUT, stratify=labels[rows], random_state=repeat)
