"""Sizes, and a number of qubits, that fit a user's own file in a run and in a sweep."""

from functools import lru_cache

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.trees import Tree
from qad_core.data.datasets import load_table
from qad_core.data.split import largest_size, take_rows
from qad_core.data.table import Table
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.pca import count_directions
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pools import pools

_DRAWS = 8


def fitted_tree(tree: Tree, data: DataSpec, qubits: int) -> Tree:
    """Write sizes and qubits that fit the file into a spec's keys, where none were given."""
    given, quantum = dict(tree["data"]), dict(tree.get("quantum", {}))
    if {"n_train", "n_val", "n_test"} <= set(given) and "qubits" in quantum:
        return tree
    most, directions = _fitting_sizes(data)
    sizes = {key: min(size, getattr(data, key)) for key, size in most.items()}
    return {**tree, "data": sizes | given, "quantum": {"qubits": min(qubits, directions)} | quantum}


def _fitting_sizes(data: DataSpec) -> tuple[dict[str, int], int]:
    """Return the default sizes, lowered to what the file holds, and how many qubits it can fill."""
    try:
        stat = data.path.expanduser().stat() if data.path else None
    except OSError:
        stat = None  # Loading says why.
    version = stat and (stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns)
    return _fitting(data.source, data.anomaly_rate, version)


@lru_cache(maxsize=16)  # A grid asks once for each of its cells.
def _fitting(source: tuple, rate: float, _version: object) -> tuple[dict[str, int], int]:
    table, most = load_table(*source), DataSpec(name="sanity")
    search, aside = pools(table)["search"], pools(table)["confirmation"]
    if table.parts is None:
        train = len(search.normal) * 2 // 3
        val = len(search.normal) - train, min(len(search.anomalies), len(table.anomaly_index) // 2)
        test = len(aside.normal), len(table.anomaly_index) - val[1]
    else:
        train = len(table.part(0).normal)
        val, test = ((len(pool.normal), len(pool.anomalies)) for pool in (search, aside))
    sizes = {
        "n_train": min(most.n_train, train),
        "n_val": largest_size(most.n_val, rate, *val),
        "n_test": largest_size(most.n_test, rate, *test),
    }
    if sizes["n_train"] < 4 or not all(sizes.values()):
        raise QadError(
            f"{source[1]} has too few distinct rows to compare methods at data.anomaly_rate="
            f"{rate:g}: {train:,} normal rows to train on, {val[0]:,} and {val[1]:,} anomalies to "
            f"choose on, and {test[0]:,} and {test[1]:,} anomalies to test on."
        )
    return sizes, _directions(table, sizes["n_train"])


def _directions(table: Table, n_train: int) -> int:
    """Half as many rows as a seed trains on rarely vary in more directions than that seed's."""
    rng = np.random.default_rng(0)
    pool = pools(table)["search"].normal if table.parts is None else table.part(0).normal
    draws = (rng.choice(pool, n_train // 2, replace=False) for _ in range(_DRAWS))
    splits = (take_rows(table, [index, index[:0], index[:0]]) for index in draws)
    return max(
        min(
            count_directions(
                ColumnEncoder.fit(split.train.cells, coded=True).transform(split.train.cells)
            )
            for split in splits
        ),
        1,
    )
