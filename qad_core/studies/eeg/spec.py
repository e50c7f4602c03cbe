"""The settings of the EEG study, and the names of what it compares."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import Field, ValidationInfo, field_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import Distinct, Section, among
from qad_core.data.reading import FileOptions
from qad_core.variational.settings import MAX_LAYERS, Scaling

LABELS = {"self_report": "self-reported confusion", "predefined": "predefined difficulty"}
SPLITS = {
    "subject": "unseen subjects",
    "video": "unseen videos",
    "row": "random rows",
    "published": "the published split",
}
METHODS = {"circuit": "Circuit", "svm": "SVM", "mlp": "MLP", "constant": "Constant"}
VARIANTS = {
    "circuit_natural": "Circuit, natural gradient",
    "circuit_all_rows": "Circuit, all rows",
    "svm_all_rows": "SVM, all rows",
    "mlp_all_rows": "MLP, all rows",
}
TITLES = METHODS | VARIANTS

T = TypeVar("T")
Few = Annotated[Distinct[T], Field(max_length=8)]
Positive = Annotated[float, Field(gt=0, le=100)]


class EegData(FileOptions):
    path: Path | None = Field(default=None, description="The table of band powers, ids and labels.")
    deduplicate: bool = Field(
        default=True, description="Drop each row whose band powers came before."
    )


class EegSpec(Section):
    data: EegData = EegData()
    labels: Few[Annotated[str, among("label", LABELS)]] = Field(
        ("self_report", "predefined"), min_length=1, description="The first is the saved model's."
    )
    variants: Few[Annotated[str, among("variant", VARIANTS)]] = Field(
        ("circuit_natural", "circuit_all_rows"), description="Extra methods, for the first split."
    )
    folds: int = Field(5, ge=3, le=20, description="One tests, the next validates, the rest train.")
    repeats: int = Field(2, ge=1, le=50, description="Each deals the folds and starts anew.")
    seed: int = Field(0, ge=0, lt=2**31, description="Of the folds and the first weights.")
    subset: int = Field(1600, ge=40, le=20_000, description="Training rows, but for `all_rows`.")
    scaling: Scaling = Field("quantile", description="How features become every method's input.")
    positive_weight: Positive = Field(1, description="Of class 1, in the circuit's and MLP's loss.")
    layers: int = Field(4, ge=1, le=MAX_LAYERS, description="Of the circuit.")
    batch_size: int = Field(32, ge=1, description="Rows per training step.")
    epochs: int = Field(20, ge=1, le=1000, description="The most passes over the rows.")
    patience: int | None = Field(3, ge=1, description="Null keeps the last epoch.")
    learning_rates: Few[Positive] = Field(
        (0.01, 0.05), min_length=1, description="Tried for the circuits and the MLP."
    )
    svm_c: Few[Positive] = Field((0.1, 1), min_length=1, description="Tried for the SVM.")
    damping: float = Field(0.01, ge=1e-12, description="Added to the metric's diagonal.")
    natural_variant: Literal["averaged", "published"] = Field(
        "averaged", description="`published`: one row's metric per epoch, SGD for the head."
    )
    splits: Few[Annotated[str, among("split", SPLITS)]] = Field(
        ("subject", "video"), min_length=1, description="The first gives the answer and the model."
    )

    @field_validator("splits")
    @classmethod
    def _test_rows_choose_nothing(cls, splits: tuple[str], info: ValidationInfo) -> tuple[str]:
        tried = (len(info.data.get(key, ())) for key in ("learning_rates", "svm_c"))
        if "published" in splits and (max(tried) > 1 or info.data.get("patience")):
            raise QadError(
                "The published split has no validation rows, so it needs `patience: null` and one "
                "value each in learning_rates and svm_c. The preset `reference` sets them."
            )
        return splits


REFERENCE = {
    "data": {"deduplicate": False},
    "labels": ["predefined"],
    "splits": ["published"],
    "variants": ["circuit_natural", "circuit_all_rows", "svm_all_rows"],
    "repeats": 1,
    "seed": 42,
    "scaling": "minmax",
    "positive_weight": 2,
    "epochs": 50,
    "patience": None,
    "learning_rates": [0.01],
    "svm_c": [1],
    "damping": 1e-4,
    "natural_variant": "published",
}
