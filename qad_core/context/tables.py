"""A user's labelled file as a table of rows in context, for runs and sweeps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.files import source_digest
from qad_core.data import datasets
from qad_core.data.table import Table, make_table

if TYPE_CHECKING:
    from qad_core.data.reading import SplitReading


def load_table(
    name: str,
    path: Path | str | None = None,
    reading: "SplitReading | None" = None,
    ignore: Sequence[str] = (),
) -> Table:
    """As `datasets.load_table`, and with the context that a reading asks for."""
    if reading is None or path is None or not (reading.by or reading.window):
        return datasets.load_table(name, path, reading, ignore)
    code = source_digest(Path(__file__).parent)
    return datasets.own_table(Path(path).expanduser(), reading, _read, code)


def _read(path: Path, reading: "SplitReading") -> Table:
    """The context is fitted on the normal rows that may train, as a model's would be.

    All later rows then come in order, anomalies too. Every method gets the same columns.
    """
    import pandas as pd

    from qad_core.context.blocks import block_numbers
    from qad_core.context.past import Past
    from qad_core.context.settling import times_of
    from qad_core.context.step import Context
    from qad_core.data.examples import read_examples
    from qad_core.data.kinds import as_typed_rows
    from qad_core.data.own import split_parts
    from qad_core.data.reader import TableFile

    file = TableFile(path, reading)
    examples = read_examples(file, reading)
    assert examples.labels is not None
    rows = as_typed_rows(dict(examples.frame.items()))
    times = times_of(rows, reading.time and file.find_one(reading.time))
    order = np.argsort(times, kind="stable")
    parts = split_parts(pd.Series(times[order], name=reading.time), by_time=True)
    rows, labels = rows[order], examples.labels[order]
    training = np.flatnonzero((parts == 0) & (labels == 0))
    if not len(training):
        raise QadError("The earliest half of the rows holds no normal one to train on.")
    context, learned = Context.fit(rows[training], reading)
    # The early anomalies are there for `data.n_labelled`. Their windows need the rows around them.
    early = context.apply(
        rows[parts == 0], Past.empty(len(context.numbers), context.length), learn=True
    )
    early.rows.values[training] = learned.rows.values
    every = early.followed_by(context.apply(rows[parts > 0], context.start, learn=False))
    # The last rows of a part share their windows with the first of the next.
    places = np.arange(len(parts))
    kept = parts == parts[np.minimum(places + context.gap, places[-1])]
    seen, order_by = every.rows, f"By {reading.time!r}" if reading.time else "In the file"
    notes = [*examples.notes, context.sentence]
    notes += [f"{order_by}, training rows come before validation rows, and those before test rows."]
    if context.gap:
        notes += [f"A gap of {context.gap:,} rows parts them, and intervals count blocks of rows."]
    table = make_table(
        seen.values[kept],
        labels[kept],
        list(seen.kinds),
        seen.categories,
        dates=[name for name, kind in seen.kinds.items() if kind == "date"],
        gaps=True,
        parts=parts[kept],
        notes=notes,
    )
    blocks = block_numbers(labels, every.entities, context.length)[kept][table.source_rows]
    source_rows = order[kept][table.source_rows]
    return replace(table, source_rows=source_rows, blocks=blocks)
