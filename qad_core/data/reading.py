"""What a user may say about their own file."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import ONE_OR_MORE, Section

Names = Annotated[tuple[str, ...], ONE_OR_MORE]


class FileOptions(Section):
    """How a file is written. This part of a `Reading` is all that scoring needs."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    sheet: str | None = Field(default=None, description="The sheet of a workbook with several.")
    sep: str | None = Field(
        default=None, description="What separates the cells: one character, `tab` or `space`."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(default=None, description="Of text that is not UTF-8: cp1252, …")
    missing: Names = Field(default=(), description="Values that stand for no value, such as -999.")
    day_first: bool | None = Field(
        default=None, description="True if 01/02/2024 is 1 February, and false if it is 2 January."
    )

    @field_validator("sep")
    @classmethod
    def _one_character(cls, sep: str | None) -> str | None:
        sep = sep and {"tab": "\t", "\\t": "\t", "space": " "}.get(sep.lower(), sep)
        if sep is not None and (len(sep.encode()) != 1 or sep.isalnum() or sep in '"\r\n\0'):
            raise QadError(f"--sep is one ASCII sign such as ';', or tab or space, not {sep!r}.")
        return sep

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode("utf-8" if name is None else name)
        except LookupError:
            raise QadError(f"--encoding {name!r} is unknown. Try cp1252 or utf-16.") from None
        return name


class Reading(FileOptions):
    label: str | None = Field(default=None, description="The column that marks anomalies.")
    normal: str | None = Field(
        default=None, description="The label of normal rows, unless it is 0, false, no or normal."
    )
    ignore: Names = Field(default=(), description="Columns to leave out.")
    categories: Names = Field(default=(), description="Columns whose numbers are only codes.")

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
