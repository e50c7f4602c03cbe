"""A file's rows as examples to learn from: the columns that describe them, and their labels."""

import re
import shlex
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import column_key, list_names, name_order
from qad_core.data.kinds import FEW, identifier, kind_of
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TOTAL, TableFile
from qad_core.data.reading import Reading

_LABEL_NAME = re.compile(
    r"y|(is)?(label|class|target|anomal(y|ous)|outlier|fraud(ulent)?|attack|malicious|benign"
    r"|(ab)?normal|fault|failure|defect)(s|flag|label)?"
)
_COMMONEST = 2000  # levels
_SERIAL_DAYS = 36526, 51136  # The years 2000 to 2039, as spreadsheets number their days.


@dataclass(frozen=True, eq=False)
class Examples:
    frame: pd.DataFrame
    """The columns to learn from, in order of name."""
    labels: NDArray[np.int64] | None
    aside: pd.Series | None
    left_out: dict[str, str]
    """The reason for each column that is not in `frame`."""
    notes: list[str]

    def without(self, identifiers: dict[str, str]) -> Self:
        """Leave out these further columns, and say so."""
        notes = [f"Column {name!r} is left out: it is {why}." for name, why in identifiers.items()]
        frame, left_out = self.frame.drop(columns=list(identifiers)), self.left_out | identifiers
        if frame.columns.empty and self.left_out:
            raise QadError(f"No column is left to use. Left out: {list_names(list(left_out))}.")
        # A log's lines may happen to share a piece, which leaves a column that never changes.
        if identifiers and all(frame[name].nunique(dropna=False) == 1 for name in frame):
            raise QadError(
                f"The file holds only free text or identifiers: {list_names(list(left_out))}. If "
                "it is a table, give the character between its columns with --sep."
            )
        return replace(self, frame=frame, left_out=left_out, notes=[*self.notes, *notes])


def read_examples(
    file: TableFile, reading: Reading, aside: str | None = None, aside_as_category: bool = False
) -> Examples:
    """Read a whole file. `aside` names a column to return apart from the others."""
    label, apart = (
        [] if name is None else [file.find_one(name)] for name in (reading.label, aside)
    )
    by, time = (
        [] if name is None else [file.find_one(name)] for name in (reading.by, reading.time)
    )
    if set(label) & {*by, *time}:
        raise QadError(f"Column {label[0]!r} is the label, so it cannot be --by or --time.")
    ignored = [name for name in file.find(reading.ignore) if name not in label + apart + by + time]
    coded = [*reading.categories, *label, *by, *(apart if aside_as_category else [])]
    frame = file.read(ignored, coded)
    labels = anomaly_labels(frame[label[0]], reading.normal) if label else None

    left_out = dict.fromkeys(ignored, "ignored") | dict.fromkeys(apart, "it splits the rows")
    left_out |= dict.fromkeys(label, "the label")
    left_out |= {
        n: f"a copy of {file.repeats[n]!r}" for n in file.repeats if n not in [*frame, *left_out]
    }
    used = sorted((name for name in frame if name not in left_out), key=name_order)
    notes = [
        f"Column {name!r} is learned from like any other. If it marks anomalies, give --label."
        for name in used
        if not label and _LABEL_NAME.fullmatch(column_key(name)) and frame[name].nunique() <= 2
    ]
    if summed := [name for name in used if _ends_in_its_sum(frame[name])]:
        raise QadError(
            f"The last row of {file.paths[-1]} is a total: it holds the sum of column "
            f"{summed[0]!r}. Remove that row."
        )
    notes += filter(None, (_doubt(frame[name], name) for name in used))
    set_aside = frame[apart[0]] if apart else None
    examples = Examples(frame[used], labels, set_aside, left_out, [*file.notes, *notes])
    series = reading.in_series and not apart
    reasons = {
        name: identifier(frame[name], name, series) for name in used if name not in by + time
    }
    return examples.without({name: why for name, why in reasons.items() if why})


def _ends_in_its_sum(column: pd.Series) -> bool:
    if column.dtype.kind != "f":
        return False
    rest, last = np.nan_to_num(column.to_numpy()[:-1]), column.iloc[-1]
    largest = np.count_nonzero(rest) > FEW and abs(last) > np.abs(rest).max()
    return bool(largest and abs((rest / last).sum() - 1) < 1e-9)


def _doubt_of_levels(column: pd.Series, name: str) -> str | None:
    """Point out categories that may be something else: totals, or numbers among a common word."""
    counts = column.value_counts()[:_COMMONEST]
    if total := next(filter(TOTAL.match, counts.index[counts < len(column) / 10]), None):
        return f"Column {name!r} holds {total!r}. If such rows are totals, remove them."
    fractions = sum(bool(re.fullmatch(r"-?\d+[.,]\d+", level)) for level in counts.index)
    if fractions > max(FEW, len(counts) / 2) and not re.search(r"\d", word := counts.index[0]):
        return (
            f"Column {name!r} is not read as numbers, since it so often holds {word[:40]!r}. If "
            f"that means no value, give --missing {shlex.quote(word[:40])}."
        )
    return None


def _doubt(column: pd.Series, name: str) -> str | None:
    """Point out numbers that may be something else: dates, or a mark for no value."""
    if kind_of(column) == "category":
        return _doubt_of_levels(column, name)
    values = column.dropna().to_numpy()
    if column.dtype.kind != "f" or len(values) <= FEW:
        return None
    low, high = values.min(), values.max()
    if _SERIAL_DAYS[0] <= low < high < _SERIAL_DAYS[1]:
        return (
            f"Column {name!r} was read as numbers. If they are a spreadsheet's dates, write them "
            "as 2024-01-31."
        )
    as_typed = [end for end in (low, high) if end == round(float(end), 3)]
    for mark in as_typed:
        rest = values[values != mark]
        if (
            len(values) - len(rest) > 2
            and len(np.unique(sample := rest[:: len(rest) // 1000 + 1])) > FEW
        ):
            usual, gap = np.quantile(sample, [0.05, 0.95]), np.abs(rest - mark).min()
            in_a_tail = gap < np.abs(usual - mark).min() / 2  # Other values lead up to it.
            if mark < 0 <= rest.min() or (gap > 2 * np.ptp(usual) > 0 and not in_a_tail):
                return (
                    f"Column {name!r} holds {mark:.15g} in {len(values) - len(rest):,} rows, apart "
                    f"from its other values. If it means no value, give --missing {mark:.15g}."
                )
    return None
