"""From what a user said about time and windows to what these rows need."""

import numpy as np
import pandas as pd

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.context.windows import time_steps, usual_step
from qad_core.data.columns import find_columns
from qad_core.data.moving import UNITS, UNIX_SECONDS
from qad_core.data.reading import MOST_WINDOW_ROWS, ContextOptions
from qad_core.data.table import cell_name
from qad_core.data.typed import TypedRows

FEWEST_WINDOWS = 10

_ADAPTING_WINDOW = 16


def settled_options(rows: TypedRows, options: ContextOptions) -> ContextOptions:
    """Return the options with the rows' own spelling of columns, and a window in rows or None."""
    names = list(rows.kinds)
    by, time = (
        name and names[find_columns(names, [name], f"See --{key}.")[0]]
        for key, name in (("by", options.by), ("time", options.time))
    )
    if by and by == time:
        raise QadError(f"--by and --time both name {by!r}. They need a column each.")
    if by and rows.kinds[by] != "category":
        raise QadError(f"Column {by!r} was read as {rows.kinds[by]}s, so it cannot be --by.")
    times = np.sort(times_of(rows, time))
    entities = np.zeros(len(rows), np.int64)
    if by:
        order = np.argsort(times_of(rows, time), kind="stable")
        entities = rows.values[order, names.index(by)].astype(np.int64)
    window = options.window
    if window is None and time and not by and _is_steady(time_steps(times, entities)):
        window = "auto" if any(k == "number" and n != time for n, k in rows.kinds.items()) else None
    if window == "auto":
        each = len(rows) / len(np.unique(entities))
        # An adapting reference sees a sudden change in the row itself, so its mean can be slower.
        length = _ADAPTING_WINDOW if options.adapt else np.clip(round((each / 3) ** (1 / 3)), 4, 24)
        window = max(int(min(length, len(rows) // FEWEST_WINDOWS)), 2)
    elif isinstance(window, str):
        window = _rows_in(window, usual_step(times, entities), seconds_per_unit(rows, time))
    if window and window > 1 and len(rows) < FEWEST_WINDOWS * window:
        raise QadError(
            f"A window of {window:,} rows needs {FEWEST_WINDOWS * window:,} rows to learn from, "
            f"and there are {len(rows):,}. Give more rows, or a shorter --window."
        )
    return ContextOptions(
        by=by, time=time, window=None if window == 1 else window, adapt=options.adapt
    )


def times_of(rows: TypedRows, time: str | None, before: float = 0.0, first_row: int = 0) -> Floats:
    """Return each row's time or, with no such column, its number after `before` others."""
    if time is None:
        return before + np.arange(1.0, len(rows) + 1)
    if rows.kinds[time] == "category":
        raise QadError(
            f"Column {time!r} holds no dates or numbers, so it cannot be --time. Write times as "
            "2024-01-31 14:05:00."
        )
    times = rows.values[:, list(rows.kinds).index(time)]
    if (empty := np.isnan(times)).any():
        raise QadError(
            f"{cell_name(first_row + int(empty.argmax()), time)} is empty, so the row has no "
            "place in time. Fill the cell or remove the row."
        )
    return times


def seconds_per_unit(rows: TypedRows, time: str | None) -> float | None:
    """Numbers tell the day if they are Unix times from 1990 to 2100, in seconds to nanoseconds."""
    if time is None:
        return None
    if rows.kinds[time] == "date":
        return 1.0
    middle = np.median(times_of(rows, time))
    return next((u for u in UNITS if UNIX_SECONDS[0] < middle * u < UNIX_SECONDS[1]), None)


def _is_steady(steps: Floats) -> bool:
    """Tell readings that a clock takes from events, such as orders, that come when they come."""
    step = np.median(steps) if len(steps) else 0
    return bool(step > 0 and (np.abs(steps - step) <= step / 4).mean() > 0.6)


def _rows_in(duration: str, step: float, seconds: float | None) -> int:
    if seconds is None or not step:
        raise QadError(f"--window {duration} needs --time with dates. Or give a number of rows.")
    rows = round(pd.Timedelta(duration).total_seconds() / (step * seconds))
    if not 2 <= rows <= MOST_WINDOW_ROWS:
        raise QadError(
            f"Rows are {step * seconds:g} s apart, so --window {duration} holds {rows:,} of them. "
            f"It must hold 2 to {MOST_WINDOW_ROWS:,}."
        )
    return rows
