"""The settings of the compression study. The defaults are the corrected protocol."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import Distinct, Section, among
from qad_core.base.trees import Tree
from qad_core.data.reading import Reading
from qad_core.devices.names import calibration_for
from qad_core.quantum.maps import ENTANGLEMENTS
from qad_core.variational.settings import MAX_LAYERS, MAX_QUBITS

BOARDS = {"easy": 2, "medium": 3, "hard": 4}  # squares along a side

Level = Annotated[int, Field(ge=0, le=3)]
Qubits = Annotated[int, Field(ge=2, le=MAX_QUBITS)]
Rows = Annotated[int, Field(ge=20, le=5000)]  # The classical kernels grow with its square.


class CompressionData(Reading):
    path: Path | None = Field(
        default=None, description="A two-class table, in place of the boards."
    )
    boards: Distinct[Annotated[str, among("board", BOARDS)]] = Field(
        default=tuple(BOARDS),
        min_length=1,
        description="The last also gets wider registers and back ends.",
    )
    n_rows: Rows | None = Field(
        default=None,
        description="70% train and 30% are held out: 200 of a board, up to 1,000 of a table.",
    )
    n_test: int = Field(
        default=2000, ge=20, le=20_000, description="Further test rows; of a table, at most 30%."
    )
    flip: float = Field(
        default=0.0, ge=0, lt=0.5, description="The chance that a board's label is wrong."
    )
    seed: int = Field(default=30, ge=0, description="Of the rows that are drawn.")

    @model_validator(mode="after")
    def _a_file_with_its_label(self) -> Self:
        about_file = self.model_dump(include=set(Reading.model_fields), exclude_defaults=True)
        if (self.path or about_file) and not (self.path and self.label):
            raise QadError("Your own table needs its class column too: --data FILE --label COLUMN.")
        if self.context:
            raise QadError(
                f"This study judges each row alone, so it takes no {', '.join(self.context)}."
            )
        if self.path and self.model_dump(include={"boards", "flip"}, exclude_defaults=True):
            raise QadError("data.boards and data.flip are for checkerboards, not for a table.")
        return self


class TrainingSchedule(Section):
    repeats: int = Field(default=10, ge=1, le=100, description="How many models are trained.")
    steps: int = Field(default=600, ge=1, le=100_000, description="Of the first training.")
    retrain_steps: int = Field(default=300, ge=1, le=100_000, description="After each removal.")
    random_masks: int = Field(
        default=3, ge=1, le=100, description="Per size, in the published ablation."
    )


class Sampling(Section):
    repeats: int = Field(default=10, ge=1, le=100, description="At most those of the pure model.")
    rows: int = Field(default=50, ge=1, le=100_000, description="Test rows per repeat, at most.")
    shots: int = Field(default=4096, ge=1, le=1_000_000, description="Per circuit.")
    levels: Distinct[Level] = Field(default=(1, 3), min_length=1, description="Of the transpiler.")
    n_rows: Rows = Field(
        default=300, description="The published protocol trains again on this many rows."
    )


class PaidSampling(Sampling):
    repeats: int = Field(default=3, ge=1, le=100, description="At most those of the pure model.")
    rows: int = Field(default=16, ge=1, le=100_000, description="Test rows per repeat, at most.")
    shots: int = Field(default=1024, ge=1, le=1_000_000, description="Per circuit.")
    n_rows: Rows = Field(
        default=160, description="The published protocol trains again on this many rows."
    )


class CompressionSpec(Section):
    protocol: Literal["corrected", "published"] = Field(
        default="corrected", description="The published method, or with its flaws corrected."
    )
    data: CompressionData = CompressionData()
    qubits: Qubits = Field(default=2, description="The circuit's width.")
    wider: Distinct[Qubits] = Field(
        default=(3,), description="Other widths at which to prune a pure model."
    )
    layers: int = Field(
        default=4, ge=1, le=MAX_LAYERS, description="Of the circuit, before pruning."
    )
    entanglement: Annotated[str, among("entanglement", [*ENTANGLEMENTS][1:])] = Field(
        default="ring", description="Which pairs of qubits each layer entangles."
    )
    learning_rate: float = Field(
        default=0.05, gt=0, le=10, description="The optimiser's step size."
    )
    pure: TrainingSchedule = TrainingSchedule()
    density: TrainingSchedule = TrainingSchedule()
    priors: Distinct[Literal["zero", "mixed"]] = Field(
        default=("zero", "mixed"),
        description="One density model for each: |0…0⟩ or maximally mixed.",
    )
    lambdas: Distinct[Annotated[float, Field(ge=0)]] = Field(
        default=(0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15),
        min_length=1,
        max_length=100,
        description="Prices of a two-qubit gate, in cross-entropy.",
    )
    device: str = Field(
        default="fake_manila",
        description="A stored calibration; or an ibm_ device, which needs approval.",
    )
    level: Level = Field(
        default=1, description="The transpiler's level for the frontier's gate counts."
    )
    noisy: Sampling = Field(
        default=Sampling(), description="Inference under the device's calibration."
    )
    ibm: PaidSampling = Field(default=PaidSampling(), description="Inference on an ibm_ device.")

    @property
    def published(self) -> bool:
        return self.protocol == "published"

    @property
    def calibration(self) -> str:
        """The stored calibration that stands for `device` in gate counts and noisy inference."""
        return calibration_for(self.device)


REFERENCE: Tree = {
    "protocol": "published",
    "wider": [],
    "priors": ["zero"],
    "pure": {"repeats": 5},
    "density": {"repeats": 3, "steps": 500, "retrain_steps": 250, "random_masks": 2},
    "noisy": {"repeats": 5, "rows": 90, "levels": [1]},
    "ibm": {"repeats": 1, "shots": 2048, "levels": [1]},
}
