"""The spec of one comparison. It refuses unknown keys and names, and can name no code."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    model_validator,
)

from qad_core.base.errors import QadError, unknown_name
from qad_core.base.fields import ONE_OR_MORE, Section, among, either
from qad_core.devices.names import is_paid
from qad_core.encoders import ENCODERS
from qad_core.noise.settings import MitigationSpec, NoiseSpec, Shots
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS
from qad_core.quantum.planner import BACKENDS, KERNELS
from qad_core.runs.data_spec import DataSpec
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS
from qad_core.scorers.settings import ScoringSpec

MAX_SEEDS = 10_000
MAX_QUBITS = 4_096


def _distinct(values: tuple | int) -> tuple | int:
    if isinstance(values, tuple) and len(set(values)) < len(values):
        raise QadError(f"Each entry may appear once, got {list(values)}.")
    return values


def _known_map(feature_map: Any) -> Any:
    if not callable(feature_map) and not (isinstance(feature_map, str) and feature_map in MAPS):
        raise unknown_name("feature map", feature_map, MAPS)
    return feature_map


def _map_name(feature_map: str | Callable) -> str:
    if isinstance(feature_map, str):
        return feature_map
    return f"{getattr(feature_map, '__name__', 'function')}()"


AutoOrPositive = Annotated[
    Literal["auto"] | Annotated[float, Field(gt=0)], either("auto or a positive number")
]
Seeds = Annotated[
    Annotated[int, Field(strict=True, ge=1, le=MAX_SEEDS)]
    | Annotated[
        tuple[Annotated[int, Field(strict=True, ge=0, lt=2**32)], ...],
        Field(min_length=1, max_length=MAX_SEEDS),
    ],
    either(f"a count from 1 to {MAX_SEEDS:,}, or a list of whole numbers below 2³²"),
    AfterValidator(_distinct),
]
FeatureMap = Annotated[
    str | Callable, BeforeValidator(_known_map), PlainSerializer(_map_name, when_used="json")
]


def _not_empty(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise QadError("A comparison needs at least one.")
    return names


NAMES = AfterValidator(lambda names: _distinct(_not_empty(names)))


class EncoderSpec(Section):
    kind: Annotated[str, among("encoder", ENCODERS)] = "pca"
    rescale_for_baselines: bool = Field(
        default=True,
        description="False gives the baselines the latent values before they are standardised.",
    )


class QuantumSpec(Section):
    qubits: int = Field(
        default=8, strict=True, ge=1, le=MAX_QUBITS, description="The encoder's width."
    )
    feature_map: FeatureMap = "dense"
    reps: int = Field(default=2, strict=True, ge=1, le=100)
    entanglement: Annotated[str, among("entanglement", ENTANGLEMENTS)] | None = None
    kernel: Annotated[str, among("kernel", KERNELS)] = "fidelity"
    angles: Annotated[Literal["tanh", "minmax"], either("tanh or minmax")] = "tanh"
    bandwidth: AutoOrPositive = "auto"
    max_angle: AutoOrPositive = "auto"
    scorers: Annotated[tuple[Annotated[str, among("scorer", SCORERS)], ...], ONE_OR_MORE, NAMES] = (
        "qsvm",
        "kpca",
        "gp",
        "knn",
    )
    backend: Annotated[str, among("back end", BACKENDS)] = "auto"
    precision: Literal["float64", "float32"] = "float64"
    shots: Shots = Field(
        default=None, description="Measurements behind each kernel value; null for infinitely many."
    )
    noise: NoiseSpec = NoiseSpec()
    device: Annotated[str, AfterValidator(str.lower)] | None = Field(
        default=None,
        description="A calibration such as fake_fez, or a paid device such as ibm_fez.",
    )
    mitigation: MitigationSpec = MitigationSpec()

    @property
    def noisy(self) -> bool:
        return self.noise.active or self.device is not None

    @property
    def measured(self) -> bool:
        """Whether the scorers get an estimate of the kernel, in place of its exact values."""
        return self.noisy or self.shots is not None

    @property
    def applied_mitigation(self) -> MitigationSpec:
        """The mitigation, without the steps that have nothing to do."""
        how = self.mitigation if self.noisy else self.mitigation.for_shots_alone()
        return how.for_expectations() if self.kernel == "projected" else how

    @property
    def map_name(self) -> str:
        """The map's name, or `name()` for a user's function."""
        return _map_name(self.feature_map)

    @model_validator(mode="after")
    def _bandwidth_is_used(self) -> Self:
        if self.angles == "minmax" and self.bandwidth != "auto":
            raise QadError(
                "minmax angles have no bandwidth. Set quantum.bandwidth=auto, and their range "
                "with quantum.max_angle."
            )
        return self

    @model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        if self.device is not None and self.noise.active:
            raise QadError(f"{self.device} has its own noise. Set quantum.noise or quantum.device.")
        if is_paid(self.device) and self.shots is None:
            raise QadError(f"{self.device} needs quantum.shots, such as 1024.")
        self.applied_mitigation.circuit_shots(self.shots)
        return self


class Seeded(Section):
    seeds: Seeds = Field(default=10, description="A count, or a list.")

    @property
    def seed_list(self) -> tuple[int, ...]:
        return tuple(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds


class RunSpec(Seeded):
    """Everything that decides a comparison's result, apart from the data's content."""

    data: DataSpec = DataSpec()
    encoder: EncoderSpec = EncoderSpec()
    quantum: QuantumSpec = QuantumSpec()
    scoring: ScoringSpec = ScoringSpec()
    baselines: Annotated[
        tuple[Annotated[str, among("baseline", BASELINES)], ...], ONE_OR_MORE, NAMES
    ] = ("rbf_ocsvm", "isolation_forest", "lof", "knn")

    @property
    def paid_device(self) -> bool:
        return is_paid(self.quantum.device)

    @property
    def optional_libraries(self) -> list[str]:
        """The distributions that this spec needs beyond qad's own dependencies."""
        methods, q = (self.encoder.kind, *self.baselines), self.quantum
        needs = {
            "torch": q.backend == "cuda" or any("autoencoder" in name for name in methods),
            "pennylane-lightning-gpu": q.backend == "lightning.gpu",
        } | dict.fromkeys(("qiskit", "qiskit-aer", "qiskit-ibm-runtime"), q.device is not None)
        return [name for name, needed in needs.items() if needed]

    def digest(self) -> str:
        """SHA-256 of the spec. A user's function counts by name; its circuit has its own hash."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
