"""A user's own labelled file as a table to compare methods on."""

from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.examples import read_examples
from qad_core.data.kinds import as_typed_rows, kind_of
from qad_core.data.reader import TableFile
from qad_core.data.reading import SplitReading
from qad_core.data.table import Table, cell_name, make_table
from qad_core.data.typed import category_key

_CUTS = 0.5, 0.7  # The shares of the rows before which training and validation rows end.


def read(path: Path, reading: SplitReading) -> Table:
    """Nothing is fitted here: each seed's training rows decide how columns are encoded."""
    file = TableFile(path, reading)
    by = reading.time or reading.group
    examples = read_examples(file, reading, aside=by, aside_as_category=reading.time is None)
    assert examples.labels is not None
    notes, parts, frame = examples.notes, None, examples.frame
    if examples.aside is not None:
        parts = split_parts(examples.aside, by_time=reading.time is not None)
        notes.append(
            f"By {by!r}, training rows come before validation rows, and those before test rows."
            if reading.time
            else f"Training, validation and test rows share no value of {by!r}."
        )
    rows = as_typed_rows(dict(frame.items()))
    dates = [name for name, kind in rows.kinds.items() if kind == "date"]
    cells = rows.values, examples.labels, rows.inputs, rows.categories
    return make_table(*cells, dates=dates, gaps=True, parts=parts, notes=notes)


def split_parts(column: pd.Series, by_time: bool) -> NDArray[np.int8]:
    """Line the rows up, by time or by a hash of their group, and cut between unequal ones."""
    name, kind = str(column.name), kind_of(column)
    if column.hasnans:
        raise QadError(
            f"{cell_name(int(column.isna().argmax()), name)} is empty, so the row has no place in "
            "the split. Fill the cell or remove the row."
        )
    if not by_time:
        hashes = [crc32(category_key(text).encode()) for text in column.cat.categories]
        keys = np.array(hashes)[column.cat.codes]
    elif kind == "category":
        raise QadError(f"Column {name!r} holds no dates or numbers, so it cannot order the rows.")
    else:
        keys = column.to_numpy()
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    if len(counts) < 3:
        raise QadError(f"Column {name!r} has fewer than three values, and a split needs three.")
    ends = np.cumsum(counts) / len(keys)
    first = np.abs(ends[:-2] - _CUTS[0]).argmin()
    second = first + 1 + np.abs(ends[first + 1 : -1] - _CUTS[1]).argmin()
    return (places > first).astype(np.int8) + (places > second)
