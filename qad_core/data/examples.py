"""A file's rows as examples to learn from: the columns that describe them, and their labels."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import column_key, list_names, name_order
from qad_core.data.kinds import identifier
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TableFile
from qad_core.data.reading import Reading

_LABEL_NAME = re.compile(
    r"y|(is)?(label|class|target|anomal(y|ous)|outlier|fraud(ulent)?|attack|malicious|benign"
    r"|(ab)?normal|fault|failure|defect)(s|flag|label)?"
)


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
        if frame.columns.empty:
            raise QadError(f"No column is left to use. Left out: {list_names(list(left_out))}.")
        return replace(self, frame=frame, left_out=left_out, notes=[*self.notes, *notes])


def read_examples(
    file: TableFile, reading: Reading, aside: str | None = None, aside_as_category: bool = False
) -> Examples:
    """Read a whole file. `aside` names a column to return apart from the others."""
    label, apart = (
        [] if name is None else [file.find_one(name)] for name in (reading.label, aside)
    )
    ignored = [name for name in file.find(reading.ignore) if name not in label + apart]
    frame = file.read(ignored, [*reading.categories, *label, *(apart if aside_as_category else [])])
    labels = anomaly_labels(frame[label[0]], reading.normal) if label else None

    left_out = dict.fromkeys(ignored, "ignored") | dict.fromkeys(apart, "it splits the rows")
    left_out |= dict.fromkeys(label, "the label")
    used = sorted((name for name in frame if name not in left_out), key=name_order)
    notes = [
        f"Column {name!r} is learned from like any other. If it marks anomalies, give --label."
        for name in used
        if not label and _LABEL_NAME.fullmatch(column_key(name)) and frame[name].nunique() <= 2
    ]
    set_aside = frame[apart[0]] if apart else None
    examples = Examples(frame[used], labels, set_aside, left_out, [*file.notes, *notes])
    return examples.without({name: why for name in used if (why := identifier(frame[name], name))})
