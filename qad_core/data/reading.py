"""What a user may say about the columns of their own file."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import ONE_OR_MORE, Section

Names = Annotated[tuple[str, ...], ONE_OR_MORE]


class Reading(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: str | None = Field(default=None, description="The column that marks anomalies.")
    normal: str | None = Field(
        default=None, description="The label of normal rows, unless it is 0, false, no or normal."
    )
    ignore: Names = Field(default=(), description="Columns to leave out.")
    categories: Names = Field(default=(), description="Columns whose numbers are only codes.")
    sheet: str | None = Field(default=None, description="The sheet of a workbook with several.")

    @model_validator(mode="after")
    def _normal_is_a_label(self) -> Self:
        if self.normal is not None and self.label is None:
            raise QadError("--normal names a value of the label column, so it needs --label.")
        return self


class SplitReading(Reading):
    time: str | None = Field(
        default=None, description="Train on the earliest rows by this column, test on the latest."
    )
    group: str | None = Field(
        default=None, description="Keep rows that share this column's value on one side of a split."
    )

    @model_validator(mode="after")
    def _one_split(self) -> Self:
        if self.time is not None and self.group is not None:
            raise QadError("Rows are split by time or by group, not by both.")
        return self
