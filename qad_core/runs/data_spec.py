"""The `data` section of a spec."""

from collections import ChainMap
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import Count, Section, among
from qad_core.data.datasets import DATASETS, OWN_FILE
from qad_core.data.reading import SplitReading
from qad_core.data.table import Table

# Sizes for the datasets that the default sizes do not fit.
DATASET_SIZES: dict[str, dict[str, int]] = {
    "demo": {"n_train": 100, "n_val": 100, "n_test": 150},
    "lhc": {"n_train": 200, "n_val": 300, "n_test": 400},
}
_NAMES = ChainMap[str, Any]({OWN_FILE: None}, DATASETS)  # a view, which sees added datasets


class _Drawn(Section):
    name: Annotated[str, among("dataset", _NAMES)] = Field(
        default="demo", description="A dataset, or file for your own."
    )
    path: Path | None = Field(default=None, description="Your own file, or a copy of the dataset.")
    n_train: Count = Field(default=500, description="Normal rows to fit on.")
    n_val: Count = Field(default=500, description="Rows on which methods are chosen.")
    n_test: Count = Field(default=1000, description="Rows on which methods are measured.")
    n_labelled: int = Field(
        default=0,
        strict=True,
        ge=0,
        description="Labelled anomalies that both sides may learn from, apart from the other rows.",
    )
    anomaly_rate: float = Field(default=0.1, gt=0, lt=1, description="In validation and test rows.")
    signal_efficiency: float = Field(
        default=0.5, gt=0, le=1, description="The recall at which background rejection is read."
    )
    digest: str | None = Field(
        default=None, description="A run's data_hash. The result says so if this data differs."
    )


class DataSpec(SplitReading, _Drawn):
    """A named dataset or, with `path` and `label`, a user's own file."""

    @property
    def source(self) -> tuple:
        """The arguments of `load_table`."""
        if self.name == OWN_FILE:
            return self.name, self.path, self.reading
        return self.name, self.path, None, self.ignore

    @property
    def title(self) -> str:
        return self.path.name if self.path and self.name == OWN_FILE else self.name

    @property
    def sizes(self) -> dict[str, Any]:
        """The arguments of `split_table`."""
        return self.model_dump(include={"n_train", "n_val", "n_test", "n_labelled", "anomaly_rate"})

    @property
    def gram_shape(self) -> tuple[int, int]:
        """The training rows of a kernel, labelled anomalies included, and the rows to score."""
        return self.n_train + self.n_labelled, self.n_val + self.n_test

    def notes(self, table: Table) -> tuple[str, ...]:
        """Return what a user should know about the table that was loaded for this section."""
        differs = "The data differs from that of the run that this repeats, so the figures may too."
        return (*[differs] * (self.digest not in (None, table.digest)), *table.notes)

    @property
    def reading(self) -> SplitReading:
        return SplitReading(**self.model_dump(include=set(SplitReading.model_fields)))

    @model_validator(mode="before")
    @classmethod
    def _sizes_that_fit(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        name = str(given.get("name", "demo"))
        if name == "demo" and given.get("label") is not None:  # `demo` is only the default.
            return given | {"name": OWN_FILE}
        return DATASET_SIZES.get(name, {}) | given

    @model_validator(mode="after")
    def _columns_are_of_a_file(self) -> Self:
        if self.name == OWN_FILE and (self.path is None or self.label is None):
            raise QadError(
                "A comparison on your own file needs the file and the column that marks anomalies: "
                "--data FILE --label COLUMN. Without labels, use `qad detect FILE`."
            )
        keys = self.reading.model_dump(exclude_defaults=True, exclude={"ignore"})
        if self.name != OWN_FILE and keys:
            raise QadError(
                f"{', '.join(keys)} cannot be set for the dataset {self.name!r}, whose columns are "
                "fixed. For your own file, give --data FILE --label COLUMN and no dataset."
            )
        return self
