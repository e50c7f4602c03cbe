"""Among many landmarks, a search finds a row's candidates, and the kernel compares only those."""

from copy import copy
from typing import Self

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.numerics.search import Index
from qad_core.pipeline.kernels import Kernel
from qad_core.scorers.inputs import KernelValues, Searched, Training


class Neighbours:
    """The search reads latent values, so a kernel and its twins get the same candidates."""

    def __init__(self, kernel: Kernel, landmarks: Floats, index: Index) -> None:
        self._index, self._among = index, kernel.among(landmarks)

    @classmethod
    def of(cls, kernel: Kernel | None, training: Training) -> Self | None:
        """Return None where every row is compared with all the landmarks."""
        searched = training.searched
        return cls(kernel, searched.latents, searched.index) if kernel and searched else None

    def without(self, hidden: np.ndarray) -> Self:
        near = copy(self)
        near._index = self._index.without(hidden)
        return near

    def __call__(self, latents: Floats) -> KernelValues:
        return self._values(latents, self._index.nearest(latents))

    def apart(self, searched: Searched, sample: Integers) -> KernelValues:
        """Return the values of some training rows, each apart from the rows around it."""
        latents = searched.latents[searched.sightings[sample]]
        places = np.empty((len(sample), self._index.search.neighbours), np.int64)
        for some, hidden in searched.apart(searched.origins[sample]):
            places[some] = self._index.without(hidden).nearest(latents[some])
        return self._values(latents, places)

    def _values(self, latents: Floats, places: Integers) -> KernelValues:
        grams = self._among(latents, places)
        return KernelValues(grams[:, -1], lambda: grams[:, :-1], places=places)
