"""The `data` section of a spec."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from qad_core.base.fields import Count, Section, among
from qad_core.data.datasets import DATASETS

# Sizes for the datasets that the default sizes do not fit.
DATASET_SIZES: dict[str, dict[str, int]] = {
    "demo": {"n_train": 100, "n_val": 100, "n_test": 150},
    "lhc": {"n_train": 200, "n_val": 300, "n_test": 400},
}


class DataSpec(Section):
    name: Annotated[str, among("dataset", DATASETS)] = "demo"
    path: Path | None = Field(default=None, description="A file to read in place of the download.")
    n_train: Count = Field(default=500, description="Normal rows to fit on.")
    n_val: Count = Field(default=500, description="Rows on which methods are chosen.")
    n_test: Count = Field(default=1000, description="Rows on which methods are measured.")
    anomaly_rate: float = Field(default=0.1, gt=0, lt=1, description="In validation and test rows.")

    @property
    def source(self) -> tuple:
        """The arguments of `load_table`."""
        return self.name, self.path

    @property
    def sizes(self) -> dict[str, Any]:
        """The arguments of `split_table`."""
        return self.model_dump(include={"n_train", "n_val", "n_test", "anomaly_rate"})

    @model_validator(mode="before")
    @classmethod
    def _sizes_that_fit(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return DATASET_SIZES.get(str(given.get("name", "demo")), {}) | given
        return given
