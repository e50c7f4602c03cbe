"""What a user may say about their own file."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from qad_core.base.errors import QadError
from qad_core.base.fields import ONE_OR_MORE, Section, either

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


MOST_WINDOW_ROWS = 1000
Window = Annotated[
    Annotated[int, Field(ge=1, le=MOST_WINDOW_ROWS)]
    | Literal["auto"]
    | Annotated[str, Field(pattern=r"^\d{1,5} ?(s|min|h|days?)$")],
    either(f"auto, up to {MOST_WINDOW_ROWS} rows, or a time such as 30s, 15min, 2h or 1day"),
]


class ContextOptions(Section):
    """What a row is compared with, besides all other rows."""

    by: str | None = Field(
        default=None, description="The column of entities, each judged against its own history."
    )
    time: str | None = Field(default=None, description="The column that orders the rows.")
    window: Window | None = Field(
        default=None, description="Judge a row with so many rows before it: auto, 12 or 15min."
    )
    adapt: bool = Field(
        default=False, description="Scored rows join the reference: a lasting change alerts once."
    )

    @property
    def in_series(self) -> bool:
        return bool(self.window or (self.time and not self.by))

    @property
    def context(self) -> dict[str, Any]:
        """These options alone, as far as they were given."""
        return {key: value for key in ContextOptions.model_fields if (value := getattr(self, key))}


class Reading(ContextOptions, FileOptions):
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
        if self.group is not None and (self.by or self.window):
            raise QadError("With --by or --window, rows are split in order. Leave out --group.")
        if self.adapt:
            raise QadError(
                "A run scores a sample of the rows, so they cannot join the reference one by one. "
                "To compare with --adapt, use `qad detect FILE --label COLUMN --adapt`."
            )
        return self
