"""How the classifier and kernels are trained. Importing this loads nothing heavy."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from qad_core.base.fields import Section, among

# Each thread holds two states for each of eight rows: 1 GiB at this width.
MAX_QUBITS = 22
MAX_LAYERS = 64

Scaling = Literal["standard", "quantile", "minmax"]


class TrainingSettings(Section):
    optimiser: Literal["adam", "natural"] = "adam"
    learning_rate: float = Field(default=0.05, gt=0, le=100)
    epochs: int = Field(default=100, ge=1, le=100_000)
    batch_size: int = Field(default=32, ge=1)
    patience: int | None = Field(
        default=20, ge=1, description="Epochs without a better validation loss."
    )
    damping: float = Field(default=0.01, ge=1e-12, description="Added to the metric's diagonal.")
    # The published variant takes the metric from one row per epoch, and moves the head by SGD.
    natural_variant: Literal["averaged", "published"] = "averaged"


LOSSES = ("none", "auto", "alignment", "contrast")


def _named(loss: Any) -> Any:
    return ("auto" if loss else "none") if isinstance(loss, bool | None) else loss


class KernelTraining(Section):
    """How a kernel is fitted to the training rows. One word sets `loss`, and true is `auto`."""

    loss: Annotated[str, among("loss", LOSSES), BeforeValidator(_named)] = Field(
        default="none",
        description="alignment needs labelled anomalies, contrast only normal rows. auto picks.",
    )
    steps: int = Field(default=60, strict=True, ge=1, le=100_000, description="Steps of Adam.")
    learning_rate: float = Field(default=0.05, gt=0, le=1, description="Of Adam.")
    rows: int = Field(default=200, strict=True, ge=4, le=10_000, description="Rows in a step.")

    @property
    def active(self) -> bool:
        return self.loss != "none"

    @model_validator(mode="before")
    @classmethod
    def _from_one_value(cls, given: Any) -> Any:
        if isinstance(given, dict):  # Whoever sets the steps means to train.
            return {"loss": "auto"} | given if given else given
        return given if isinstance(given, cls) else {"loss": given}
