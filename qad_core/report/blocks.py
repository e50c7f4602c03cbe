"""What a page is made of. Every string here is plain text, except inside a `Chart`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from qad_core.base.text import count, printable
from qad_core.evaluation.verdict import Verdict

Json = dict[str, Any]
Value = str | float | None


class Chart(NamedTuple):
    """A Plotly figure as JSON. Its text is Plotly's markup, so users' text needs `charts.text`."""

    data: list[Json]
    layout: Json


@dataclass(frozen=True)
class Figure:
    """Several `views` become tabs. `thinned` says what was left out to keep the page small."""

    title: str
    caption: str
    views: Mapping[str, Chart]
    wide: bool = False
    thinned: str = ""


class Column(NamedTuple):
    name: str
    format: str = ""  # for a number; empty for text


@dataclass(frozen=True)
class PageTable:
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Value]]
    wide: bool = True
    thinned: str = ""
    bold: Collection[int] = ()

    def shown(self) -> list[list[str]]:
        """Return the cells as they are read, with numbers rounded."""
        return [
            [
                "–" if value is None else clipped(format(value, column.format))
                for column, value in zip(self.columns, row, strict=True)
            ]
            for row in self.rows
        ]


@dataclass(frozen=True)
class PageSection:
    title: str
    blocks: Sequence[Figure | PageTable]
    intro: str = ""


@dataclass(frozen=True)
class Finding:
    """The answer of one run or sweep. A sweep that confirmed nothing has no `verdict`."""

    name: str  # the id
    title: str
    scope: str  # the rows and seeds behind it
    sentence: str
    verdict: Verdict | None
    cost: str = ""
    heading: str = "No verdict yet"  # in place of a missing verdict's outcome
    keeping: Sequence[str] = ()  # the commands that save its winners
    figure: Figure | None = None  # in place of the verdict's
    asked: str = ""  # the question that it answers
    colour: str = ""  # of a heading without a verdict


@dataclass(frozen=True)
class Page:
    """A page opens with its `finding`; one that sets several side by side has none."""

    title: str
    scope: str
    finding: Finding | None
    sections: Sequence[PageSection]
    more: Sequence[Finding] = ()  # the answers to further questions


def clipped(text: str, limit: int = 1000) -> str:
    """Cut a text that would swell the page, and spell out its control characters."""
    return printable(text if len(text) <= limit else f"{text[: limit - 1]}…")


def first(shown: int, total: int, noun: str) -> str:
    """Say that only the first `shown` are used, or nothing if those are all."""
    return f"Uses the first {shown:,} of {count(total, noun)}. " if shown < total else ""
