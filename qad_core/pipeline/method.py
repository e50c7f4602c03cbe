"""A method: one chain of steps, before and after it is fitted.

    columns → encoder → angles → kernel → scorer

A baseline has no angles or kernel. Comparisons and saved models fit the very same steps.
"""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers, check_floats
from qad_core.base.stored import stored
from qad_core.data.typed import TypedRows
from qad_core.encoders.columns import ColumnEncoder
from qad_core.numerics.blas import blas_threads
from qad_core.numerics.compiling import njit
from qad_core.numerics.distances import distinct_rows
from qad_core.numerics.search import Index, Search
from qad_core.numerics.threads import in_pieces
from qad_core.pipeline import mixed_kernel  # noqa: F401 (a model file may hold one)
from qad_core.pipeline.encoding import EncoderStep, Encoding, cell_blocks
from qad_core.pipeline.kernel_steps import KernelStep
from qad_core.pipeline.kernels import Against, Kernel
from qad_core.pipeline.neighbours import Neighbours
from qad_core.pipeline.scoring import ScorerStep
from qad_core.pipeline.spec import DETECTOR
from qad_core.quantum.circuit import Circuit
from qad_core.scorers.inputs import FittedScorer, KernelValues, Training
from qad_core.scorers.settings import MOST_ANOMALIES, MOST_LANDMARKS
from qad_core.scorers.supervised import Supervised

LEADING = 3

_LEAST_SHARE = 0.25  # of the first leading column's blame, for another to be named
_BLOCK_KERNEL_VALUES = 1 << 20


@dataclass(frozen=True)
class MethodSteps:
    encoder: EncoderStep
    kernel: KernelStep | None
    scorer: ScorerStep
    anomalies: Any = field(default=None, compare=False)
    """Labelled rows for `fit`, as a `ColumnEncoder` takes them. A comparison's come by seed."""

    @property
    def uses_anomalies(self) -> bool:
        train = getattr(getattr(self.kernel, "settings", self.kernel), "train", None)
        aligned = train is not None and train.loss in ("auto", "alignment")
        supervised = isinstance(self.scorer.definition, Supervised)
        return aligned or supervised or self.scorer.name == DETECTOR

    def fit(self, rows: TypedRows, seed: int) -> "Method":
        """Fit on normal rows. The kernel is exact, whatever shots or noise its step names."""
        return self.fit_with_training(rows, seed)[0]

    def fit_with_training(self, rows: TypedRows, seed: int) -> tuple["Method", Training]:
        # The detector's matrices are small unless its table is both long and wide.
        with blas_threads(min(rows.values.shape) if self.scorer.name == DETECTOR else len(rows)):
            encoding, training = self.encoder.fit(rows, seed)
            training = encoding.with_anomalies(training, self.anomalies, MOST_ANOMALIES)
            kernel, landmarks, gram = None, training.latents[:0], np.empty((0, 0))
            if self.kernel and self.scorer.on_kernel and training.latents.size:
                kernel = self.kernel.fit(training.typical, training.labelled_latents, seed)
                landmarks = self.scorer.landmarks(training)
                gram = kernel.against(training.both_classes)(None)
            near = Neighbours.of(kernel, training)
            scorer = self.scorer.fit(training, encoding.columns, gram, 0.0, seed, near).kept()
            if (searched := training.searched) is None:
                return Method(encoding, kernel, landmarks, scorer), training
            method = Method(encoding, kernel, searched.latents, scorer, searched.index.search)
            return method._searching(near), training


class Ranking(NamedTuple):
    scores: Floats
    leading: np.ndarray
    """(n, 3) positions in the column encoder's `names`, and −1 where there is no more to name."""

    @classmethod
    def empty(cls, n_rows: int) -> Self:
        return cls(np.empty(n_rows), np.empty((n_rows, LEADING), np.int32))

    def put(self, index: np.ndarray | slice, parts: "Ranking") -> None:
        for whole, part in zip(self, parts, strict=True):
            whole[index] = part


@stored("method")
@dataclass(frozen=True, eq=False)
class Method:
    """Everything that is learned from the training rows, short of calibration."""

    encoding: Encoding
    kernel: Kernel | None
    landmarks: Floats
    """The latent values of the training rows that the kernel compares a row with."""
    scorer: FittedScorer
    search: Search | None = None
    """Without one, every row is compared with all the landmarks."""

    def __post_init__(self) -> None:
        check_floats(self, landmarks=(len(self.landmarks), self.landmarks.shape[1]))
        # Their Gram would be far larger than the file.
        if len(self.landmarks) > MOST_LANDMARKS + MOST_ANOMALIES and self.search is None:
            raise ValueError(f"it has more than {MOST_LANDMARKS:,} landmarks")

    @property
    def columns(self) -> ColumnEncoder:
        return self.encoding.columns

    @property
    def circuit(self) -> Circuit | None:
        """The kernel's, or a quantum autoencoder's."""
        own = getattr(getattr(self.scorer, "baseline", None), "encoding", self.kernel)
        return getattr(own, "circuit", None)

    @property
    def n_compared(self) -> int:
        """The landmarks whose kernel values one row needs."""
        return self.search.neighbours if self.search else len(self.landmarks)

    def rank(self, rows: Any) -> Ranking:
        """Score rows block by block, and a block's repeats once."""
        if len(rows) == 1:
            return self.rank_cells(self.columns.read(rows))
        ranking = Ranking.empty(len(rows))
        for block, cells in cell_blocks(rows, self.columns):
            first, kinds = distinct_rows(cells)
            ranking.put(block, Ranking(*(part[kinds] for part in self.rank_cells(cells[first]))))
        return ranking

    def rank_cells(self, cells: Floats) -> Ranking:
        ranking = Ranking.empty(len(cells))

        def work(start: int, stop: int) -> None:
            rows = self.encoding.features(cells[start:stop])
            scores, blame = self.scorer.score(rows, self._kernel_values(rows.latents))
            if blame is None:  # The scorer does not say, so the columns furthest out are named.
                blame = np.zeros(rows.encoded.shape)
                blame[:, self.encoding.used] = np.square(rows.standard)
            ranking.put(slice(start, stop), Ranking(scores, self.leading(blame)))

        if self.search and self._near:  # No one step takes most of the time, so threads share rows.
            in_pieces(work, len(cells), 4e-6 + 1e-7 * len(self.columns.sources), shortest=0.01)
            return ranking
        step = 16 * max(1, _BLOCK_KERNEL_VALUES // (16 * max(len(self.landmarks), 1)))
        for top in range(0, len(cells), step):
            work(top, top + step)
        return ranking

    def without(self, hidden: np.ndarray) -> Self:
        """Return the method for now without the marked landmarks, which it must be searching."""
        return self._searching(self._near.without(hidden))

    def _searching(self, near: Neighbours | None) -> Self:
        """Take a search that is prepared, since that takes as long as a fit."""
        vars(method := copy(self))["_near"] = near
        return method

    def _kernel_values(self, latents: Floats) -> KernelValues | None:
        if self.kernel is None:
            return None
        if self.search:
            return self._near(latents)
        block, diagonal = self._against(latents), self.kernel.diagonal
        return KernelValues(
            block, lambda: self._against(None), diagonal(latents), diagonal(self.landmarks)
        )

    @cached_property
    def _near(self) -> Neighbours:
        assert self.kernel
        assert self.search
        return Neighbours(self.kernel, self.landmarks, Index(self.landmarks, self.search))

    @cached_property
    def _against(self) -> Against:
        assert self.kernel
        return self.kernel.against(self.landmarks)

    def leading(self, encoded_blame: Floats) -> np.ndarray:
        leading = np.empty((len(encoded_blame), LEADING), np.int32)
        _most_blamed(encoded_blame, self.columns.sources, leading)
        return leading


@njit(nogil=True)
def _most_blamed(encoded_blame: Floats, sources: Integers, leading: np.ndarray) -> None:
    blame = np.empty(sources[-1] + 1)
    for row in range(len(leading)):
        blame[:] = 0
        for encoded in range(len(sources)):
            blame[np.uint64(sources[encoded])] += encoded_blame[row, encoded]
        least = 0.0
        for place in range(leading.shape[1]):
            worst, most = -1, least
            for column in range(len(blame)):
                if blame[column] > most:
                    worst, most = column, blame[column]
            leading[row, place], blame[worst] = worst, 0
            least = least if place else _LEAST_SHARE * most


def leading_names(leading: np.ndarray, columns: ColumnEncoder) -> np.ndarray:
    return np.array([*columns.names, ""], dtype=object)[leading]
