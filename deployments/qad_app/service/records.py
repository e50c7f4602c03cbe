"""What the scoring routes take and give."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from qad_core.base.fields import Section
from qad_core.scoring.summary import Rates

MOST_ROWS = 100_000

Cell = bool | int | float | str | None
Row = dict[str, Cell]


class RowOptions(Section):
    id: str | None = Field(
        default=None,
        description="The key that names each row. By default `id`, or /model's `id_column`.",
    )
    bad_rows: Literal["refuse", "report"] = Field(
        default="refuse",
        description="`report` gives each bad row an `error`, and scores the others.",
    )


class DetectorOptions(RowOptions, Rates):
    pass


class Health(BaseModel):
    status: str = "ok"


class Description(BaseModel):
    kind: str = Field(description="`detector` or `classifier`.")
    method: str | None = Field(default=None, description="As a run names it.")
    columns: dict[str, str] = Field(description="Each column needed: number, date or category.")
    id_column: str = Field(description="The key that names a row which has no `id`.")
    classes: list[Any] | None = None
    meaning: str | None = Field(default=None, description="What the p-values and flags mean.")
    sha256: str = Field(description="Of the model's file. Answers carry it as Qad-Model.")
    saved_at: datetime = Field(description="When that file was last written.")
    loaded_at: datetime


class RowAnswer(BaseModel):
    id: Cell = Field(default=None, description="The row's own, if it has one.")


class BadRow(RowAnswer):
    error: str = Field(description="Why it was not scored. Only with `bad_rows=report`.")


class Score(RowAnswer):
    score: float = Field(description="Higher is more anomalous.")
    p_value: float = Field(description="The share of normal rows that score at least as high.")
    flag: bool = Field(description="Whether the row is an alert.")
    leading: list[str] = Field(description="The columns that drove the score, most first.")
    expected: list[str] = Field(description="What was expected in each; empty for ordinary rows.")


class Scores(BaseModel):
    rows: list[Score | BadRow]
    drift: str | None = Field(description="Set if far too many of these rows are unusual.")


class Classified(RowAnswer):
    label: Any = Field(description="The likeliest class.")
    probabilities: dict[str, float]


class Classifications(BaseModel):
    rows: list[Classified | BadRow]
