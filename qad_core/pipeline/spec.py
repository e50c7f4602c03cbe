"""The keys of a spec that shape methods. They refuse unknown names, and can name no code."""

from collections import ChainMap
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from qad_core.base.errors import QadError, lookup
from qad_core.base.fields import AutoOrPositive, Section, Several, Suggested, among, either
from qad_core.devices.names import is_paid
from qad_core.encoders import ENCODERS
from qad_core.noise.settings import MitigationSpec, NoiseSpec, Shots
from qad_core.quantum.circuit import MAX_QUBITS
from qad_core.quantum.maps import ENTANGLEMENTS, MAPS, named_map
from qad_core.quantum.own_circuits import OwnCircuit, function_name, is_own, own_circuit
from qad_core.quantum.planner import BACKENDS, KERNELS
from qad_core.scorers import estimators
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import SCORERS
from qad_core.scorers.settings import ScoringSpec
from qad_core.scorers.supervised import SUPERVISED_BASELINES, SUPERVISED_SCORERS
from qad_core.variational.settings import KernelTraining

DETECTOR, QAE, SVM = "detector", "qae", "svm"
DEFAULT_QUBITS, DETECTOR_QUBITS = 8, 128
GRAM_SCORERS = ("qsvm", "kpca", "gp", "knn")
# Views, which see what is added to the tables.
SCORER_NAMES = ChainMap[str, Any]({DETECTOR: None, QAE: None}, SUPERVISED_SCORERS, SCORERS)
BASELINE_NAMES = ChainMap[str, Any](SUPERVISED_BASELINES, BASELINES)


def map_name(feature_map: Any) -> str:
    if callable(feature_map):
        return function_name(feature_map)
    return feature_map.name if isinstance(feature_map, OwnCircuit) else feature_map


def _feature_map(given: Any) -> Any:
    """A file is read at once, so that the spec holds its circuit. A function waits for a width."""
    if not is_own(given):
        named_map(given)
        return given
    return given if callable(given) else own_circuit(given)


def _map_as_json(feature_map: Any) -> Any:
    return feature_map.as_json() if isinstance(feature_map, OwnCircuit) else map_name(feature_map)


def _baseline(given: Any) -> Any:
    if not isinstance(given, str | estimators.OwnEstimator):
        return estimators.describe(given)
    if isinstance(given, str) and estimators.is_estimator_name(given):
        return estimators.tidy_name(given)
    if isinstance(given, str) and given.endswith("()"):
        raise QadError(
            f"{given} was a Python object, which a file cannot hold. Set baselines anew."
        )
    if isinstance(given, str):
        lookup(BASELINE_NAMES, given, "baseline")
    return given


FeatureMap = Annotated[
    Any,
    AfterValidator(_feature_map),
    PlainSerializer(_map_as_json, when_used="json"),
    Suggested(MAPS),
]
BaselineName = Annotated[
    Any,
    AfterValidator(_baseline),
    PlainSerializer(lambda given: str(given), when_used="json"),
    Suggested(BASELINE_NAMES),
]
Qubits = Annotated[
    Literal["auto"] | Annotated[int, Field(strict=True, ge=1, le=MAX_QUBITS)],
    either(f"auto or a whole number from 1 to {MAX_QUBITS:,}"),
]
Reps = Annotated[
    Annotated[int, Field(strict=True, ge=1, le=100)] | None,
    Field(description="null is 2 for a named map, and 1 for amplitude or your own circuit."),
]


class EncoderSpec(Section):
    kind: Annotated[str, among("encoder", ENCODERS)] = Field(
        default="pca",
        description="How columns become one latent value per qubit; none keeps them all.",
    )
    categories: Literal["indicators", "codes"] = Field(
        default="indicators",
        description="codes numbers a category's levels alphabetically, so their names matter.",
    )
    rescale_for_baselines: bool = Field(
        default=True,
        description="False gives the baselines the latent values before they are standardised.",
    )

    columns: Several[str] | None = Field(
        default=None,
        description="With kind=none, the columns to use, in order: [amount, city=paris].",
    )

    @model_validator(mode="after")
    def _columns_go_in_as_they_are(self) -> Self:
        if self.columns is not None and self.kind != "none":
            raise QadError("encoder.columns needs encoder.kind=none.")
        return self

    @property
    def coded(self) -> bool:
        return self.categories == "codes"


class QuantumSpec(Section):
    qubits: Qubits = Field(
        default="auto",
        description=f"The encoder's width. auto is {DEFAULT_QUBITS}, or what your own file or "
        "circuit allows, and gives the scorer `detector` a qubit per column.",
    )
    feature_map: FeatureMap = Field(
        default="dense",
        description="A named map, or your own circuit: a .qasm or .json file, or OpenQASM 3 text.",
    )
    reps: Reps = None
    entanglement: Annotated[str, among("entanglement", ENTANGLEMENTS)] | None = Field(
        default=None,
        description="Which pairs of qubits a named map entangles; null is the map's own.",
    )
    kernel: Annotated[str, among("kernel", KERNELS)] = Field(
        default="fidelity",
        description="fidelity compares whole states, and projected each qubit's own.",
    )
    angles: Annotated[Literal["tanh", "minmax"], either("tanh or minmax")] = Field(
        default="tanh", description="How latent values become rotation angles."
    )
    bandwidth: AutoOrPositive = Field(
        default="auto", description="auto, or a factor on the angles. Larger makes rows less alike."
    )
    max_angle: AutoOrPositive = Field(
        default="auto", description="The largest angle: auto, or radians."
    )
    gamma: AutoOrPositive = Field(default="auto", description="The projected kernel's γ.")
    twin_angles: Literal["same", "auto"] = Field(
        default="same",
        description="Whether the twin without entanglers takes angles that were set by hand.",
    )
    scorers: Several[Annotated[str, among("scorer", SCORER_NAMES)]] | None = Field(
        default=None,
        description=f"null is {', '.join(GRAM_SCORERS)} and, on an exact kernel that is not "
        "trained, detector. Labelled anomalies add svm.",
    )
    train: KernelTraining = KernelTraining()
    backend: Annotated[str, among("back end", BACKENDS)] = Field(
        default="auto", description="The simulator. It changes the time, and not the result."
    )
    precision: Literal["float64", "float32"] = Field(
        default="float64", description="Of the simulation; float32 is faster."
    )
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
        """The map's name, a user's file's or circuit's, or `name()` for a function."""
        return map_name(self.feature_map)

    @property
    def scorer_names(self) -> tuple[str, ...]:
        """The detector has a kernel of its own, which would double the shots or the training."""
        costly = self.measured or self.train.active
        return self.scorers or (*GRAM_SCORERS, *[DETECTOR] * (not costly))

    @model_validator(mode="after")
    def _widths_are_used(self) -> Self:
        if self.angles == "minmax" and self.bandwidth != "auto":
            raise QadError(
                "minmax angles have no bandwidth. Set quantum.bandwidth=auto, and their range "
                "with quantum.max_angle."
            )
        if self.kernel != "projected" and self.gamma != "auto":
            raise QadError(
                "quantum.gamma applies to quantum.kernel=projected. The fidelity kernel's width is "
                "quantum.bandwidth."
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


class MethodsSpec(Section):
    encoder: EncoderSpec = EncoderSpec()
    quantum: QuantumSpec = QuantumSpec()
    scoring: ScoringSpec = ScoringSpec()
    baselines: Several[BaselineName] = Field(
        default=("rbf_ocsvm", "isolation_forest", "lof", "knn"),
        description="Classical detectors. Also PyOD's and scikit-learn's, as in pyod:ECOD or "
        "sklearn:OneClassSVM(nu=0.05).",
    )

    @property
    def labelled(self) -> bool:
        """Whether its methods are sure to get labelled anomalies."""
        return False

    @property
    def scorer_names(self) -> tuple[str, ...]:
        return self.quantum.scorers or (*self.quantum.scorer_names, *[SVM] * self.labelled)

    @property
    def baseline_names(self) -> tuple[Any, ...]:
        return self.with_supervised_baselines().baselines if self.labelled else self.baselines

    def with_supervised_baselines(self) -> Self:
        """Add rivals that use labels, unless some are named. Without any, a verdict is unfair."""
        if any(baseline in SUPERVISED_BASELINES for baseline in self.baselines):
            return self
        return self.model_copy(update={"baselines": (*self.baselines, *SUPERVISED_BASELINES)})

    def check_portable(self, why: str) -> None:
        """Refuse a spec that JSON cannot hold."""
        if own := [b for b in self.baselines if isinstance(b, estimators.OwnEstimator)]:
            raise QadError(
                f"{why}, which cannot hold the baseline {own[0]}. A detector of PyOD or "
                "scikit-learn with plain parameters would do."
            )

    @property
    def optional_libraries(self) -> list[str]:
        """The distributions that this spec needs beyond qad's own dependencies."""
        methods, q = (self.encoder.kind, *map(str, self.baselines)), self.quantum
        needs = {
            "torch": q.backend == "cuda" or any("autoencoder" in name for name in methods),
            "pennylane-lightning-gpu": q.backend == "lightning.gpu",
            "pyod": any(name.startswith("pyod:") for name in methods),
        } | dict.fromkeys(("qiskit", "qiskit-aer", "qiskit-ibm-runtime"), q.device is not None)
        return [name for name, needed in needs.items() if needed]
