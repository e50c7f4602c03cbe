"""What the three kernel studies share: their data, their feature maps and the rows of a seed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import pi
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.fields import AutoOrPositive, Section, Several, among, either
from qad_core.base.text import count
from qad_core.base.trees import Tree, given_keys
from qad_core.context.tables import load_table
from qad_core.data.datasets import OWN_FILE
from qad_core.data.table import Table
from qad_core.encoders.angles import fit_angles
from qad_core.evaluation.trials import Trial
from qad_core.noise.source import Blocks
from qad_core.numerics.blas import blas_threads
from qad_core.pipeline.comparing import Contest, KernelWatcher
from qad_core.pipeline.encoding import EncoderStep
from qad_core.pipeline.kernel_steps import CircuitStep, Grams
from qad_core.pipeline.methods import Methods, circuit_step
from qad_core.pipeline.scoring import ScorerStep
from qad_core.pipeline.spec import FeatureMap, QuantumSpec, Reps, map_name
from qad_core.pipeline.stages import Encoded, score
from qad_core.quantum.circuit import Circuit
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS
from qad_core.quantum.own_circuits import OwnCircuit, is_own, own_circuit
from qad_core.runs.data_spec import DATASET_SIZES, DataSpec
from qad_core.runs.execution import Execution
from qad_core.runs.sizes import fitted_tree, most_qubits
from qad_core.runs.spec import Seeded
from qad_core.runs.stages import ingest, split
from qad_core.scorers.settings import ScoringSpec
from qad_core.studies.study import Study

R = TypeVar("R")

FOUR_MAPS = ("zz", "iqp", "covariant", "hardware_efficient")
QUBITS = 5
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

    @model_validator(mode="after")
    def _only_normal_rows_train(self) -> Self:
        if self.n_labelled:
            raise QadError("A study trains on normal rows alone. Set data.n_labelled in a run.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _study_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        named = {"name": "fraud" if given.get("label") is None else OWN_FILE} | given
        limits = DATASET_SIZES.get(str(named.get("name")), {})
        return {key: min(size, limits.get(key, size)) for key, size in SIZES.items()} | named


class Latents(NamedTuple):
    """Training rows, and validation rows followed by test rows."""

    train: Floats
    query: Floats


class Maps(Section):
    maps: Several[FeatureMap] = Field(
        default=FOUR_MAPS, description="Named maps, or your own circuits as .qasm or .json files."
    )
    qubits: int = Field(
        default=QUBITS, strict=True, ge=1, le=256, description="Principal components."
    )
    reps: Reps = None
    entanglement: Annotated[str, among("entanglement", ENTANGLEMENTS)] | None = Field(
        default=None, description="null is linear for zz and iqp, and each other map's own."
    )
    angles: Annotated[Literal["tanh", "minmax"], either("tanh or minmax")] = Field(
        default="tanh", description="How latent values become rotation angles."
    )
    max_angle: AutoOrPositive = Field(
        default="auto", description="The largest angle: auto, or radians."
    )

    def kernels(self) -> dict[str, CircuitStep]:
        def step(feature_map: Any) -> CircuitStep:
            pairs = self.entanglement or ("linear" if feature_map in ("zz", "iqp") else None)
            if isinstance(feature_map, OwnCircuit) or MAPS[feature_map].entanglement is None:
                pairs = None
            shared = self.model_dump(include={"reps", "angles", "max_angle"})
            return circuit_step(QuantumSpec(feature_map=feature_map, entanglement=pairs, **shared))

        return {map_name(feature_map): step(feature_map) for feature_map in self.maps}

    def circuits(self) -> dict[str, Circuit]:
        return {name: step.circuit(self.qubits) for name, step in self.kernels().items()}

    def encoder(self, classical: bool = False) -> EncoderStep:
        """Classical methods get what the maps get: min-max angles clip, so their rows do too."""
        clip = classical and self.angles == "minmax"
        return replace(EncoderStep.named("pca", self.qubits), clip=clip)

    def angles_of(self, rows: Latents, circuit: Circuit) -> Latents:
        fitted = fit_angles(rows.train, circuit, self.angles, "auto", self.max_angle)
        return Latents(*map(fitted.transform, rows))

    @model_validator(mode="before")
    @classmethod
    def _as_wide_as_own_circuits(cls, given: Any) -> Any:
        """A function is traced at `qubits`, and any other circuit sets it."""
        if not isinstance(given, dict) or not isinstance(
            qubits := given.get("qubits", QUBITS), int
        ):
            return given
        maps = given.get("maps", FOUR_MAPS)
        maps = maps if isinstance(maps, list | tuple) else [maps]
        maps = [own_circuit(each, qubits) if is_own(each) else each for each in maps]
        widths = (len(m.circuit.features_read) for m in maps if isinstance(m, OwnCircuit))
        return {"qubits": max(widths, default=qubits)} | given | {"maps": maps}

    @model_validator(mode="after")
    def _all_read_the_same_values(self) -> Self:
        if len(set(map(map_name, self.maps))) < len(self.maps):
            raise QadError("Two of quantum.maps have the same name. Rename one.")
        for own in self.maps:
            if isinstance(own, OwnCircuit) and len(own.circuit.features_read) != self.qubits:
                raise QadError(
                    f"The circuit {own.name} reads {len(own.circuit.features_read)} values, and "
                    f"the other methods would get quantum.qubits={self.qubits}. Make them equal."
                )
        return self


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
        tree, quantum = fitted_tree(tree, spec.data), tree.get("quantum", {})
        if "qubits" not in quantum:
            most = most_qubits(load_table(*spec.data.source), super().load(tree).data.n_train)
            tree = {**tree, "quantum": {"qubits": min(spec.quantum.qubits, most), **quantum}}
        return super().load(tree)


class Draw:
    """One seed's rows, on which methods can be fitted."""

    def __init__(self, table: Table, data: DataSpec, maps: Maps, seed: int) -> None:
        self.seed, self.rows, self._maps = seed, split(table, data, seed), maps
        self._contest = Contest({seed: self.rows})

    def encoded(self, classical: bool = False) -> Encoded:
        return self._contest.encoded(self._maps.encoder(classical))[self.seed]

    def latent(self, classical: bool = False) -> Latents:
        rows = self.encoded(classical)
        return Latents(rows.training.latents, rows.query.latents)

    def scores(self, methods: Methods, watch: KernelWatcher | None = None) -> dict[str, Floats]:
        return self._contest.scores(methods, watch)[self.seed]

    def score_blocks(self, blocks: Blocks, scorer: ScorerStep) -> Floats:
        """Score with kernel values that were computed elsewhere, on the maps' latent rows."""
        return score(Grams.from_blocks(blocks), self.encoded(), scorer, self.seed)


def table_of(data: DataSpec, context: Execution) -> Table:
    try:
        return context.stages.call(ingest, *data.source)
    except QadError as error:
        if data.path is None or data.name == OWN_FILE or not data.path.is_file():
            raise
        raise QadError(f"{error} For your own file, add --label COLUMN.") from error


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
    ) + "".join(f" {note}" for note in data.notes(table))
