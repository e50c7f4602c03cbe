"""What the three kernel studies share: their data, their feature maps and the rows of a seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import pi
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import ONE_OR_MORE, Section, among, either
from qad_core.base.text import count
from qad_core.base.trees import Tree, given_keys
from qad_core.data.datasets import OWN_FILE
from qad_core.data.split import Split
from qad_core.data.table import Table
from qad_core.encoders.angles import fit_angles
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.numerics.blas import blas_threads
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS, feature_circuit
from qad_core.runs.data_spec import DATASET_SIZES, DataSpec
from qad_core.runs.execution import Execution
from qad_core.runs.sizes import fitted_tree
from qad_core.runs.spec import NAMES, AutoOrPositive, Seeded
from qad_core.runs.stages import Encoded, encode, ingest, split
from qad_core.scorers.settings import ScoringSpec
from qad_core.studies.study import Study

R = TypeVar("R")
Several = Annotated[tuple[R, ...], ONE_OR_MORE, NAMES]

FOUR_MAPS = ("zz", "iqp", "covariant", "hardware_efficient")
SIZES = {"n_train": 200, "n_val": 200, "n_test": 200}

# The published protocol has no validation rows; these few only set thresholds and make choices.
REFERENCE: dict[str, Any] = {
    "seeds": 1,
    "data": {"n_train": 200, "n_val": 60, "n_test": 100},
    "quantum": {"angles": "minmax", "max_angle": 2 * pi},
    "scoring": {"nu": 0.05},
}


class StudyData(DataSpec):
    """The card frauds, unless a dataset is named or a file comes with its label."""

    @model_validator(mode="before")
    @classmethod
    def _study_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        named = {"name": "fraud" if given.get("label") is None else OWN_FILE} | given
        limits = DATASET_SIZES.get(str(named.get("name")), {})
        return {key: min(size, limits.get(key, size)) for key, size in SIZES.items()} | named


class Maps(Section):
    maps: Several[Annotated[str, among("feature map", MAPS)]] = FOUR_MAPS
    qubits: int = Field(default=5, strict=True, ge=1, le=256, description="Principal components.")
    reps: int = Field(default=2, strict=True, ge=1, le=100)
    entanglement: Annotated[str, among("entanglement", ENTANGLEMENTS)] | None = Field(
        default=None, description="null is linear for zz and iqp, and each other map's own."
    )
    angles: Annotated[Literal["tanh", "minmax"], either("tanh or minmax")] = "tanh"
    max_angle: AutoOrPositive = "auto"

    def circuits(self) -> dict[str, Circuit]:
        def circuit(name: str) -> Circuit:
            pairs = self.entanglement or ("linear" if name in ("zz", "iqp") else None)
            return feature_circuit(name, self.qubits, self.reps, pairs)

        return {name: circuit(name) for name in self.maps}

    def angles_of(self, rows: Encoded, circuit: Circuit) -> Encoded:
        fitted = fit_angles(rows.train, circuit, self.angles, "auto", self.max_angle)
        return Encoded(fitted.transform(rows.train), fitted.transform(rows.query))

    def for_classical(self, rows: Encoded) -> Encoded:
        """Give classical methods what the maps get: min-max angles clip, so their rows do too."""
        if self.angles != "minmax":
            return rows
        full_turn = self.model_copy(update={"max_angle": 2 * pi})
        return full_turn.angles_of(rows, feature_circuit("angle", self.qubits))


class MapsSpec(Seeded):
    quantum: Maps = Maps()


class DetectorsSpec(MapsSpec):
    data: StudyData = StudyData()
    scoring: ScoringSpec = ScoringSpec()


class MapsStudy(Study):
    def load(self, source: Tree | str | Path, overrides: Tree | None = None) -> Any:
        """For a user's own file, lower the sizes and qubits that were not given until they fit."""
        tree = given_keys(source, self.presets, overrides)
        spec = super().load(tree)
        if spec.data is None or spec.data.name != OWN_FILE:
            return spec
        return super().load(fitted_tree(tree, spec.data, spec.quantum.qubits))


@dataclass(frozen=True, eq=False)
class Draw:
    """One seed's rows, and their principal components."""

    seed: int
    rows: Split
    latent: Encoded

    def trial(self, scores: dict[str, np.ndarray]) -> Trial:
        """Take each method's scores of the validation rows followed by the test rows."""
        val, test, n = self.rows.val, self.rows.test, len(self.rows.val.index)
        return Trial(
            self.rows.train.index,
            ScoredRows(val.index, val.labels, {name: s[:n] for name, s in scores.items()}),
            ScoredRows(test.index, test.labels, {name: s[n:] for name, s in scores.items()}),
        )


def table_of(data: DataSpec, context: Execution) -> Table:
    try:
        return context.stages.call(ingest, *data.source)
    except QadError as error:
        if data.path is None or data.name == OWN_FILE or not data.path.is_file():
            raise
        raise QadError(f"{error} For your own file, add --label COLUMN.") from error


def draw(table: Table, data: DataSpec, qubits: int, seed: int) -> Draw:
    rows = split(table, data, seed)
    return Draw(seed, rows, encode(rows, "pca", qubits, seed))


def each_seed(
    seeds: Sequence[int], context: Execution, name: str, n_train: int, work: Callable[[int], R]
) -> list[R]:
    """Do one step per seed, and show the progress."""
    results: list[R] = []
    context.progress(0, len(seeds))
    for seed in seeds:
        with blas_threads(n_train):
            results.append(context.step(name, partial(work, seed), f"seed {seed}"))
        context.progress(len(results), len(seeds))
    return results


def scope(table: Table, data: DataSpec, qubits: int, trials: Sequence[Trial]) -> str:
    test = trials[0].test.labels
    return (
        f"{data.title} on {count(qubits, 'qubit')}: {count(len(trials), 'seed')} of "
        f"{len(trials[0].train_index):,} normal training rows, {len(trials[0].val.labels):,} "
        f"validation rows and {len(test):,} test rows ({test.sum():,} anomalous)."
    ) + "".join(f" {note}" for note in table.notes)
