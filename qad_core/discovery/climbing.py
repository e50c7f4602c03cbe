"""Score designs, and climb from the best. A climb carries its rows, so any machine can do it."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log
from typing import Any, NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.discovery.designs import CIRCUIT, Design
from qad_core.discovery.moves import DesignSpace, Mover
from qad_core.encoders.angles import TanhAngles
from qad_core.evaluation.metrics import curve
from qad_core.numerics.blas import blas_threads
from qad_core.quantum.kernel import grams
from qad_core.quantum.planner import plan
from qad_core.scorers.kernel import SCORERS
from qad_core.scorers.settings import ScoringSpec

# In units of `Rated.fitness`, where 0.01 is a hundredth of the pairs that are still ranked wrongly.
_GATE_COST = 0.006
_TEMPERATURE = 0.006
_LEAST_VARIED = 0.05  # the share of training rows that must differ from a column's median


@dataclass(frozen=True, eq=False)
class SearchRows:
    """Standardised rows of the search's pool."""

    train: Floats
    val: Floats
    labels: Integers
    scoring: ScoringSpec

    def roc_auc(self, design: Design) -> float:
        """Return 0 for a design that could not be confirmed, such as one with an infinite angle."""
        if not self._varied[design.columns].any():
            return 0.0
        try:
            train, val = self._grams(design)
            scorer = SCORERS[design.scorer](train, design.scoring(self.scoring), 0)
        except QadError:
            return 0.0
        # Rounded, so that the search cannot find a ranking in rounding errors.
        return curve(self.labels, scorer.anomaly_scores(val).round(10)).roc_auc()

    @cached_property
    def _varied(self) -> np.ndarray:
        return (self.train != np.median(self.train, axis=0)).mean(axis=0) >= _LEAST_VARIED

    def _grams(self, design: Design) -> tuple[Floats, Floats]:
        if design.shape != CIRCUIT:
            kernel = design.classical_kernel()
            return kernel.between(self.train, self.train), kernel.between(self.val, self.train)
        columns, angles = design.columns, TanhAngles(1.0, design.limit).transform
        circuit = design.circuit(columns, design.wires)
        chosen = plan(circuit, len(self.train), len(self.val), uses=1)
        return grams(chosen, angles(self.train[:, columns]), angles(self.val[:, columns]))


class Rated(NamedTuple):
    design: Design
    roc_auc: float

    @property
    def fitness(self) -> float:
        """A gate must earn its place, and a two-qubit gate twice over."""
        gates = len(self.design.terms) + self.design.two_qubit_gates
        return -log(1.005 - self.roc_auc) - _GATE_COST * gates


@dataclass(frozen=True, eq=False)
class Climb:
    """Score `starts`, then `draws` random designs, then make `moves` from the best of them all."""

    space: DesignSpace
    rows: SearchRows
    starts: tuple[Design, ...]
    draws: int = 0
    moves: int = 0
    seed: str = ""


class Climbed(NamedTuple):
    starts: list[float]
    """The ROC-AUC of each."""
    best: list[Rated]
    """The fittest design of each size, the fittest first."""

    @classmethod
    def from_json(cls, listed: list[Any]) -> Self:
        return cls(listed[0], [Rated(Design.from_json(design), auc) for design, auc in listed[1]])


def climb(work: Climb) -> Climbed:
    """Simulated annealing: a worse design is taken now and then, ever less often."""
    mover, best = Mover(work.space, work.seed), dict[int, Rated]()

    def rate(design: Design) -> Rated:
        rated, size = Rated(design, work.rows.roc_auc(design)), work.space.size(design)
        if rated.fitness > (best[size].fitness if size in best else -inf):
            best[size] = rated
        return rated

    def ranked() -> list[Rated]:
        return sorted(best.values(), key=lambda rated: -rated.fitness)

    with blas_threads(len(work.rows.train)):
        starts = [rate(design).roc_auc for design in work.starts]
        for _ in range(work.draws):
            rate(mover.drawn())
        current = ranked()[0]
        for step in range(work.moves):
            rated = rate(mover.moved(current.design))
            slack = _TEMPERATURE * (1 - step / work.moves) * mover.rng.expovariate(1)
            if rated.fitness >= current.fitness - slack:
                current = rated
    return Climbed(starts, ranked())
