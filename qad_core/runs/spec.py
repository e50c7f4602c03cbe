"""The spec of one comparison. It refuses unknown keys and names, and can name no code."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    WrapValidator,
    model_validator,
)

from qad_core.base.errors import QadError, unknown_name
from qad_core.data.datasets import DATASETS
from qad_core.encoders import ENCODERS
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS
from qad_core.quantum.planner import BACKENDS
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS
from qad_core.scorers.settings import ScoringSpec

MAX_SEEDS = 10_000
MAX_QUBITS = 4_096

# Sizes for the datasets that the default sizes do not fit.
DATASET_SIZES: dict[str, dict[str, int]] = {
    "demo": {"n_train": 100, "n_val": 100, "n_test": 150},
    "lhc": {"n_train": 200, "n_val": 300, "n_test": 400},
}


def _among(kind: str, known: Iterable[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise unknown_name(kind, name, known)
        return name

    return AfterValidator(check)


def _either(expected: str) -> WrapValidator:
    """Give one message for a value that fits no member of a union, in place of one each."""

    def check(value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            if not isinstance(value, bool):
                return validate(value)
        except ValueError:
            pass
        raise QadError(f"Expected {expected}, got {value!r}.")

    return WrapValidator(check)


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


Count = Annotated[int, Field(strict=True, ge=2)]
AutoOrPositive = Annotated[
    Literal["auto"] | Annotated[float, Field(gt=0)], _either("auto or a positive number")
]
Seeds = Annotated[
    Annotated[int, Field(strict=True, ge=1, le=MAX_SEEDS)]
    | Annotated[
        tuple[Annotated[int, Field(strict=True, ge=0, lt=2**32)], ...],
        Field(min_length=1, max_length=MAX_SEEDS),
    ],
    _either(f"a count from 1 to {MAX_SEEDS:,}, or a list of whole numbers below 2³²"),
    AfterValidator(_distinct),
]
FeatureMap = Annotated[
    str | Callable, BeforeValidator(_known_map), PlainSerializer(_map_name, when_used="json")
]
_ONE_OR_MORE = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)


def _not_empty(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise QadError("A comparison needs at least one.")
    return names


_NAMES = AfterValidator(lambda names: _distinct(_not_empty(names)))


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DataSpec(_Section):
    name: Annotated[str, _among("dataset", DATASETS)] = "demo"
    path: Path | None = Field(default=None, description="A file to read in place of the download.")
    n_train: Count = Field(default=500, description="Normal rows to fit on.")
    n_val: Count = Field(default=500, description="Rows on which methods are chosen.")
    n_test: Count = Field(default=1000, description="Rows on which methods are measured.")
    anomaly_rate: float = Field(default=0.1, gt=0, lt=1, description="In validation and test rows.")

    @model_validator(mode="before")
    @classmethod
    def _sizes_that_fit(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return DATASET_SIZES.get(str(given.get("name", "demo")), {}) | given
        return given


class EncoderSpec(_Section):
    kind: Annotated[str, _among("encoder", ENCODERS)] = "pca"
    rescale_for_baselines: bool = Field(
        default=True,
        description="False gives the baselines the latent values before they are standardised.",
    )


class QuantumSpec(_Section):
    qubits: int = Field(
        default=8, strict=True, ge=1, le=MAX_QUBITS, description="The encoder's width."
    )
    feature_map: FeatureMap = "dense"
    reps: int = Field(default=2, strict=True, ge=1, le=100)
    entanglement: Annotated[str, _among("entanglement", ENTANGLEMENTS)] | None = None
    angles: Annotated[Literal["tanh", "minmax"], _either("tanh or minmax")] = "tanh"
    bandwidth: AutoOrPositive = "auto"
    max_angle: AutoOrPositive = "auto"
    scorers: Annotated[
        tuple[Annotated[str, _among("scorer", SCORERS)], ...], _ONE_OR_MORE, _NAMES
    ] = ("qsvm", "kpca", "gp", "knn")
    backend: Annotated[str, _among("back end", BACKENDS)] = "auto"
    precision: Literal["float64", "float32"] = "float64"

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


class RunSpec(_Section):
    """Everything that decides a comparison's result, apart from the data's content."""

    seeds: Seeds = Field(default=10, description="A count, or a list.")
    data: DataSpec = DataSpec()
    encoder: EncoderSpec = EncoderSpec()
    quantum: QuantumSpec = QuantumSpec()
    scoring: ScoringSpec = ScoringSpec()
    baselines: Annotated[
        tuple[Annotated[str, _among("baseline", BASELINES)], ...], _ONE_OR_MORE, _NAMES
    ] = ("rbf_ocsvm", "isolation_forest", "lof", "knn")

    @property
    def seed_list(self) -> tuple[int, ...]:
        return tuple(range(self.seeds)) if isinstance(self.seeds, int) else self.seeds

    def digest(self) -> str:
        """SHA-256 of the spec. A user's function counts by name; its circuit has its own hash."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
