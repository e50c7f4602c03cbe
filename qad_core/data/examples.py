"""A file's rows as examples to learn from: the columns that describe them, and their labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import list_names, name_order
from qad_core.data.kinds import identifier
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TableFile
from qad_core.data.reading import Reading


@dataclass(frozen=True, eq=False)
class Examples:
    frame: pd.DataFrame
    """The columns to learn from, in order of name."""
    labels: NDArray[np.int64] | None
    aside: pd.Series | None
    left_out: dict[str, str]
    """The reason for each column that is not in `frame`."""
    notes: list[str]


def read_examples(
    file: TableFile, reading: Reading, aside: str | None = None, aside_as_category: bool = False
) -> Examples:
    """Read a whole file. `aside` names a column to return apart from the others."""
    label, apart = (file.find([] if name is None else [name]) for name in (reading.label, aside))
    if len(label) > 1 or len(apart) > 1:
        raise QadError(f"Expected one column, got {list_names(max(label, apart, key=len))}.")
    ignored = [name for name in file.find(reading.ignore) if name not in label + apart]
    frame = file.read(ignored, [*reading.categories, *label, *(apart if aside_as_category else [])])
    labels = anomaly_labels(frame[label[0]], reading.normal) if label else None

    left_out = dict.fromkeys(ignored, "ignored") | dict.fromkeys(apart, "it splits the rows")
    left_out |= dict.fromkeys(label, "the label")
    found = {
        name: reason
        for name in sorted(frame, key=name_order)
        if name not in left_out and (reason := identifier(frame[name], name))
    }
    left_out |= found
    used = sorted((name for name in frame if name not in left_out), key=name_order)
    if not used:
        raise QadError(f"No column is left to use. Left out: {list_names(list(left_out))}.")
    notes = [f"Column {name!r} is left out: it is {reason}." for name, reason in found.items()]
    set_aside = frame[apart[0]] if apart else None
    return Examples(frame[used], labels, set_aside, left_out, [*file.notes, *notes])
