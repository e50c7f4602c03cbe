"""How the classifier is built and trained. Importing this loads nothing heavy."""

from typing import Literal

from pydantic import Field

from qad_core.base.fields import Section

# Each thread holds two states for each of eight rows: 1 GiB at this width.
MAX_QUBITS = 22
MAX_LAYERS = 64

Scaling = Literal["standard", "quantile", "minmax"]


class Training(Section):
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
