"""What the steps before a scorer hand to it, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.search import Index

_RUNS, _PARTS = 100, 20  # The training rows are cut into runs, which are dealt out to parts.


@dataclass(frozen=True, eq=False)
class Features:
    """Some rows after each step of the encoding."""

    cells: Floats
    """As the column encoder reads them."""
    encoded: Floats
    standard: Floats
    """The encoded columns that the encoder uses, standardised."""
    latents: Floats


@dataclass(frozen=True, eq=False)
class Searched:
    """Distinct training rows that are too many to compare every row with."""

    standard: Floats
    latents: Floats
    sightings: Integers
    """Which of them each row is: first those of `Training.standard`, which alone are counted."""
    origins: Integers
    """Where each of those rows stood among the training rows."""
    parts: Integers
    """Of every training row, by its place. See `parts_of`."""
    index: Index

    def apart(self, origins: Integers) -> Iterator[tuple[Integers, np.ndarray]]:
        """Yield some of these training rows, by place, with the landmarks to hide from them."""
        own, known = self.parts[origins], self.parts[self.origins]
        for part in np.unique(own):
            hidden = np.ones(len(self.latents), bool)
            hidden[self.sightings[known != part]] = False
            yield np.flatnonzero(own == part), hidden


def parts_of(n_rows: int, sorted_by_value: bool) -> Integers:
    """Deal training rows out to parts, so that a row can be scored apart from its own.

    Rows often come in batches, such as the lines of an invoice. A search would find a row's own
    batch, which a new row does not have. So the rows around it share its part. In a sorted file
    they are no batch, but the very neighbours that a new row would have.
    """
    places = np.arange(n_rows)
    return (places if sorted_by_value else places * _RUNS // n_rows) % _PARTS


@dataclass(frozen=True, eq=False)
class Training:
    """The training rows after the encoding."""

    cells: Floats
    encoded: Floats
    standard: Floats
    landmarks: np.ndarray
    """The positions of the distinct rows that later rows are compared with."""
    sightings: np.ndarray
    """Which landmark each row is, for as many of the first rows as are all landmarks."""
    latents: Floats
    """Of the landmarks."""
    typical: Floats
    """The same, to set a kernel's width by. The detector's encoder leaves wild cells out."""
    searched: Searched | None = None
    """If given, these take the landmarks' place, which are then only a sample of them."""
    anomalies: Features | None = None
    """Labelled ones. No step before the kernel learns from them."""

    @property
    def labelled_latents(self) -> Floats:
        return self.anomalies.latents if self.anomalies else self.latents[:0]

    @property
    def both_classes(self) -> Floats:
        """The latent values of the landmarks, and then those of the labelled anomalies."""
        return np.vstack([self.latents, self.anomalies.latents]) if self.anomalies else self.latents


class KernelValues(NamedTuple):
    block: Floats
    """(rows, landmarks)"""
    among_landmarks: Callable[[], Floats]
    diagonal: Floats | float = 1.0
    """k(x, x) of the rows."""
    landmarks_diagonal: Floats | float = 1.0
    places: Integers | None = None
    """(rows, k), if a search gave each row its own landmarks. Each has its own Gram then too."""


Near = Callable[[Integers], KernelValues]
"""Takes positions in `Training.standard`, and searches for those rows as for new ones."""


class Scored(NamedTuple):
    scores: Floats
    blame: Floats | None = None
    """(n, encoded columns), each one's part in how far the score is above a typical one."""


class FittedScorer(ABC):
    """The last step of a method."""

    @property
    def unit(self) -> float:
        """Fits on different numbers of rows give like scores, once divided by this."""
        return 1.0

    @abstractmethod
    def score(self, rows: Features, kernel: KernelValues | None) -> Scored: ...

    def kept(self) -> "FittedScorer":
        """Return the scorer as a model holds it."""
        return self
