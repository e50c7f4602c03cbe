"""The points of a seed, their kernels, and the labels that are engineered from those kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.fields import Several, among
from qad_core.data.table import Table
from qad_core.diagnostics.geometry import RBF_SCALES, engineered_targets
from qad_core.numerics.distances import default_gamma, squared_euclidean
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.kernel import circuit_gram
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.spec import Seeds
from qad_core.studies.four_maps import Draw, MapsSpec, StudyData

POINTS = 400
MAX_POINTS = 3000  # Every kernel is held over all points, and labels are cubic in them.
RBF = "rbf"
RECIPES = ("nearness", "geometric")


class AdvantageSpec(MapsSpec):
    seeds: Seeds = Field(default=5, description="A count, or a list.")
    data: StudyData | None = Field(
        default=None, description="Take the points from these rows, in place of uniform angles."
    )
    points: int | None = Field(
        default=None,
        ge=40,
        le=MAX_POINTS,
        description=f"Uniform points; {POINTS} if null. Half train, and a quarter each validate "
        "and test.",
    )
    labels: Several[Annotated[str, among("labels", RECIPES)]] = Field(
        default=RECIPES, description="How the labels are built."
    )
    flipped: float = Field(default=0.05, ge=0, le=0.5, description="Chance that a label flips.")
    controls: bool = Field(
        default=True,
        description="Tune both sides, add the maps without entanglers to the classical side, and "
        "build one set for the RBF kernel.",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.data is None:
            if (self.quantum.angles, self.quantum.max_angle) != ("tanh", "auto"):
                raise QadError(
                    "Uniform points are angles already. quantum.angles and quantum.max_angle "
                    "apply only with data.name or data.path."
                )
        elif self.points is not None:
            raise QadError("With data, set data.n_train, data.n_val and data.n_test, not points.")
        elif (n := self.data.n_train + self.data.n_val + self.data.n_test) > MAX_POINTS:
            raise QadError(f"This study takes up to {MAX_POINTS:,} rows a seed, got {n:,}.")
        return self


@dataclass(frozen=True, eq=False)
class Points:
    """Training, validation and test points, one after the other, with their Grams."""

    index: np.ndarray  # a point's identity across seeds
    parts: tuple[slice, slice, slice]
    angles: dict[str, Floats]  # per map
    quantum: dict[str, Floats]  # per map
    classical: dict[str, Floats]


class Engineered(NamedTuple):
    built_for: str
    recipe: str
    labels: np.ndarray


def points_of(spec: AdvantageSpec, source: tuple[Table, DataSpec] | None, seed: int) -> Points:
    circuits = spec.quantum.circuits()
    if source is None:
        n = spec.points or POINTS
        n_train, n_val, index = n // 2, n // 4, np.arange(n) + n * spec.seed_list.index(seed)
        plain = np.random.default_rng(seed).uniform(0, 2 * np.pi, (n, spec.quantum.qubits))
    else:
        drawn = Draw(*source, spec.quantum, seed)
        pieces = [part.index for part in (drawn.rows.train, drawn.rows.val, drawn.rows.test)]
        n_train, n_val, index = len(pieces[0]), len(pieces[1]), np.hstack(pieces)
        plain = np.vstack(drawn.latent(classical=True))

    def angles_of(circuit: Circuit) -> Floats:
        return np.vstack(spec.quantum.angles_of(drawn.latent(), circuit)) if source else plain

    def gram(circuit: Circuit, rows: Floats) -> Floats:
        return circuit_gram(circuit, rows, rows, "auto", "float64")

    angles = {name: angles_of(circuit) for name, circuit in circuits.items()}
    scaled = default_gamma(plain[:n_train]) * squared_euclidean(plain, plain)
    classical = {RBF: np.exp(-scaled)}
    if spec.controls:
        classical |= {f"{RBF} × {s:g}": np.exp(-s * scaled) for s in RBF_SCALES if s != 1}
        for name, circuit in circuits.items():
            product = circuit.without_entanglers()
            classical[f"{name} without entanglers"] = gram(product, angles_of(product))
    parts = slice(n_train), slice(n_train, n_train + n_val), slice(n_train + n_val, None)
    quantum = {name: gram(circuit, angles[name]) for name, circuit in circuits.items()}
    return Points(index, parts, angles, quantum, classical)


def engineered_sets(spec: AdvantageSpec, points: Points, seed: int) -> Iterator[Engineered]:
    """`nearness` is the kernel's value with a random point; `geometric`, `engineered_targets`."""
    rng, rbf = np.random.default_rng([seed, 1]), points.classical[RBF]
    # The anchor is a test point, so that no learner has it among its training rows.
    anchor = rng.integers(points.parts[2].start, len(rbf))
    flips = rng.random(len(rbf)) < spec.flipped
    wanted = [(name, recipe) for name in points.quantum for recipe in spec.labels]
    for name, recipe in wanted + [(RBF, "nearness")] * spec.controls:
        gram = points.quantum.get(name, rbf)
        targets = gram[anchor] if recipe == "nearness" else engineered_targets(gram, rbf)
        labels = ((targets > np.median(targets)) ^ flips).astype(np.int64)
        if any(np.ptp(labels[part]) == 0 for part in points.parts):
            raise QadError(
                f"The {recipe} labels for {name} leave the training, validation or test points of "
                f"seed {seed} with one class only. Use more points."
            )
        yield Engineered(name, recipe, labels)
