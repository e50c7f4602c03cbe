"""What a page of alerts needs of a scored file, in memory that does not grow with it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from qad_core.base.arrays import Floats
from qad_core.detector.detection import RowResults
from qad_core.encoders.columns import ColumnEncoder

_SAMPLED, _HIGHEST = 3000, 500


class KeptRows(NamedTuple):
    rows: np.ndarray
    """Positions in the file, rising."""
    cells: Floats
    scores: Floats
    flags: np.ndarray

    def where(self, chosen: np.ndarray) -> "KeptRows":
        return KeptRows(*(part[chosen] for part in self))


class PageSample:
    """Keeps a random sample of the rows, and those with the highest scores."""

    columns: ColumnEncoder
    training: Floats | None
    """A sample of the known-good rows' cells, if there were any."""

    def __init__(self) -> None:
        self._parts: list[KeptRows] = []
        self._draws, self._rng = np.empty(0), np.random.default_rng(0)

    def start(self, columns: ColumnEncoder, training: Floats | None) -> None:
        self.columns, self.training = columns, training

    def add(self, first_row: int, frame: pd.DataFrame, found: RowResults) -> None:
        draws = self._rng.random(len(frame))
        new = _wanted(draws, found.scores)
        cells = self.columns.read(frame.iloc[new])
        added = KeptRows(first_row + new, cells, found.scores[new], found.flags[new])
        every = KeptRows(*map(np.concatenate, zip(*self._parts, added, strict=True)))
        draws = np.concatenate([self._draws, draws[new]])
        kept = _wanted(draws, every.scores)
        self._parts, self._draws = [every.where(kept)], draws[kept]

    @property
    def kept(self) -> KeptRows:
        return self._parts[0]

    @property
    def sample(self) -> KeptRows:
        return self.kept.where(np.sort(np.argsort(self._draws)[:_SAMPLED]))


def _wanted(draws: Floats, scores: Floats) -> np.ndarray:
    return np.union1d(np.argsort(draws)[:_SAMPLED], np.argsort(-scores, kind="stable")[:_HIGHEST])
