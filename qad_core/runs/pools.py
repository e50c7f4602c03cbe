"""The rows that a search may see, and the confirmation pool that it sets aside first.

A hash of a row's own values decides, so no seed, spec, row order or added row moves it. In a split
by time or group, the pools are the rows that may validate and the rows that may test.
"""

from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.split import (
    Index,
    Split,
    count_anomalies,
    draw_labelled,
    draw_mixed,
    draw_part,
    largest_size,
    take_rows,
)
from qad_core.data.table import Pool, Table
from qad_core.runs.data_spec import DataSpec

Phase = Literal["search", "confirmation"]

_HASHED_AT_ONCE = 4096  # rows, which then stay in the processor's cache


_POOLS: WeakKeyDictionary[Table, dict[Phase, Pool]] = WeakKeyDictionary()


def pools(table: Table) -> dict[Phase, Pool]:
    """Return about two thirds of the rows for the search, and the rest for its confirmation."""
    if table.parts is not None:
        return {"search": table.part(1), "confirmation": table.part(2)}
    if table not in _POOLS:
        aside = _row_hashes(table) % np.uint64(3) == 0
        normal, anomalies = table.normal_index, table.anomaly_index
        _POOLS[table] = {
            "search": Pool(normal[~aside[normal]], anomalies[~aside[anomalies]]),
            "confirmation": Pool(normal[aside[normal]], anomalies[aside[anomalies]]),
        }
    return _POOLS[table]


def fit_to_pools(table: Table, data: DataSpec) -> DataSpec:
    """Lower `n_test` to what the confirmation pool holds, or refuse sizes that cannot work."""
    search, aside = pools(table)["search"], pools(table)["confirmation"]
    anomalies = count_anomalies("n_val", data.n_val, data.anomaly_rate)
    training, labelled = data.n_train, data.n_labelled
    if table.parts is not None:
        draw_part(np.random.default_rng(0), table, 0, training, 0)  # Refuses too many.
        draw_labelled(np.random.default_rng(0), table.part(0), [search.anomalies], labelled)
        training = labelled = 0
    for kind, held, needed, keys in (
        ("normal rows", search.normal, training + data.n_val - anomalies, "data.n_train"),
        ("anomalies", search.anomalies, anomalies, "data.anomaly_rate"),
        ("anomalies", search.anomalies, anomalies + labelled, "data.n_labelled"),
    ):
        if needed > len(held):
            raise QadError(
                f"Too few {kind}: a sweep sets a third of the rows aside to confirm its winner, "
                f"which leaves {len(held):,}, and it needs {needed:,}. Lower {keys} or data.n_val."
            )
    count_anomalies("n_test", data.n_test, data.anomaly_rate)
    n_test = largest_size(data.n_test, data.anomaly_rate, len(aside.normal), len(aside.anomalies))
    if not n_test:
        raise QadError(
            f"The confirmation pool holds {len(aside.normal):,} normal rows and "
            f"{len(aside.anomalies):,} anomalies, too few to confirm a winner at "
            f"data.anomaly_rate={data.anomaly_rate:g}. A sweep needs more labelled rows."
        )
    return data.model_copy(update={"n_test": n_test})


def split_pools(table: Table, data: DataSpec, seed: int, phase: Phase) -> Split:
    """Draw training and validation rows from the search's pool, and test rows only to confirm.

    A confirmation draws new training rows: on the search's own, its winner would keep its luck.
    Training rows are drawn last, so that every `n_train` meets the same other rows.
    """
    search, aside = pools(table)["search"], pools(table)["confirmation"]
    confirming = phase == "confirmation"
    rng = np.random.default_rng([seed, 1 + confirming])

    def mixed(pool: Pool, key: str) -> Index:
        size = getattr(data, key)
        rare = count_anomalies(key, size, data.anomaly_rate)
        return draw_mixed(rng, pool, size - rare, rare)

    test = mixed(aside, "n_test") if confirming else np.empty(0, np.intp)
    val = mixed(search, "n_val")
    if table.parts is not None:
        train, source = draw_part(rng, table, 0, data.n_train, 0), table.part(0)
    else:
        spare = rng.choice(search.normal, min(data.n_train + data.n_val, len(search.normal)), False)
        train, source = spare[~np.isin(spare, val)][: data.n_train], search
    # A generator of their own gives every `n_train` the same labelled anomalies too.
    labelled = draw_labelled(rng.spawn(1)[0], source, [val], data.n_labelled)
    return take_rows(table, [train, val, test], labelled)


def _row_hashes(table: Table) -> NDArray[np.uint64]:
    """The names of categories never count, so that renaming them moves no row."""
    levels = {table.columns.index(name): np.zeros(len(t)) for name, t in table.categories.items()}
    hashes = _hashes(table, levels)
    if not levels or 2 * len(np.unique(hashes)) >= len(hashes):
        return hashes
    # Numbers alone do not tell these rows apart, so each level counts by the row where it first is.
    for column, numbers in levels.items():
        codes, first = np.unique(table.values[:, column], return_index=True)
        numbers[codes.astype(np.intp)] = first
    return _hashes(table, levels)


def _hashes(table: Table, levels: dict[int, NDArray[np.float64]]) -> NDArray[np.uint64]:
    """`levels` gives the number that stands for each level, by column."""
    offsets = _mix(np.arange(1, len(table.columns) + 1, dtype=np.uint64))
    hashes = np.empty(len(table.values), np.uint64)
    for start in range(0, len(hashes), _HASHED_AT_ONCE):
        values = table.values[start : start + _HASHED_AT_ONCE].copy()
        for column, numbers in levels.items():
            values[:, column] = numbers[values[:, column].astype(np.intp)]
        hashes[start : start + len(values)] = _mix(values.view(np.uint64) + offsets).sum(axis=1)
    return _mix(hashes)


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64: every input bit changes half of the output's."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
