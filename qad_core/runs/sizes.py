"""Sizes and a width that fit a user's own file in a run and in a sweep."""

from collections.abc import Callable
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.trees import Tree
from qad_core.context.tables import load_table
from qad_core.data.datasets import OWN_FILE
from qad_core.data.split import largest_size
from qad_core.data.table import Table
from qad_core.data.typed import TypedRows
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.pca import count_directions
from qad_core.pipeline.methods import encoder_width, fitting_width
from qad_core.pipeline.spec import DEFAULT_QUBITS, DETECTOR
from qad_core.quantum.own_circuits import OwnCircuit
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pools import pools
from qad_core.runs.spec import RunSpec

_SAMPLED_ROWS = 2000
_MOST_QUBITS: WeakKeyDictionary[Table, dict[tuple[int, bool], int]] = WeakKeyDictionary()


def fitted_tree(tree: Tree, data: DataSpec) -> Tree:
    """Write sizes that fit the file into a spec's keys, where none were given."""
    if {"n_train", "n_val", "n_test"} <= set(tree["data"]):
        return tree
    sizes = {key: min(size, getattr(data, key)) for key, size in _fitting_sizes(data).items()}
    return {**tree, "data": sizes | dict(tree["data"])}


def normal_rows(table: Table) -> TypedRows:
    return table.typed(table.normal_index)


def most_qubits(table: Table, n_train: int, coded: bool = False) -> int:
    """Return how many latent values PCA can be trusted to find in any seed's training rows."""
    known = _MOST_QUBITS.setdefault(table, {})
    if (n_train, coded) not in known:
        pool = pools(table)["search"].normal if table.parts is None else table.part(0).normal
        index = np.random.default_rng(0).permutation(pool)[: max(n_train, _SAMPLED_ROWS)]
        known[n_train, coded] = fitting_width(table.typed(index), n_train, coded)
    return known[n_train, coded]


def run_width(spec: RunSpec, table: Callable[[], Table]) -> int:
    """Return the encoder's width. Data is read only for a user's own file or a wide circuit."""

    def fitting() -> int:
        if spec.data.name != OWN_FILE:
            return DEFAULT_QUBITS
        return most_qubits(table(), spec.data.n_train, spec.encoder.coded)

    width, q = encoder_width(spec, fitting), spec.quantum
    by_pca = spec.encoder.kind == "pca" and q.scorers != (DETECTOR,)
    if (
        by_pca
        and isinstance(q.feature_map, OwnCircuit)
        and q.qubits == "auto"
        and width > fitting()
    ):
        _check_circuit_fits(spec, table(), width)
    return width


def _check_circuit_fits(spec: RunSpec, table: Table, width: int) -> None:
    """PCA's own advice, to ask for fewer qubits, would not work for such a circuit."""
    index = np.random.default_rng(0).permutation(table.normal_index)
    rows = table.typed(index[: max(spec.data.n_train, _SAMPLED_ROWS)])
    most = count_directions(ColumnEncoder.fit(rows, coded=spec.encoder.coded).transform(rows))
    if width > most:
        raise QadError(
            f"The circuit {spec.quantum.map_name} takes {width} values a row, and PCA can give at "
            f"most {most} here. Use a circuit with fewer inputs, or set encoder.kind=none, which "
            "gives it the columns and 0 for the rest."
        )


def _fitting_sizes(data: DataSpec) -> dict[str, int]:
    """Return the default sizes, lowered to what the file holds."""
    try:
        stat = data.path.expanduser().stat() if data.path else None
    except OSError:
        stat = None  # Loading says why.
    version = stat and (stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns)
    return _fitting(data.source, data.anomaly_rate, data.n_labelled, version)


@lru_cache(maxsize=16)  # A grid asks once for each of its cells.
def _fitting(source: tuple, rate: float, n_labelled: int, _version: object) -> dict[str, int]:
    table, most = load_table(*source), DataSpec(name="sanity")
    search, aside = pools(table)["search"], pools(table)["confirmation"]
    if table.parts is None:
        train = len(search.normal) * 2 // 3
        spare = max(len(table.anomaly_index) - n_labelled, 0)
        in_search = max(len(search.anomalies) - n_labelled, 0)
        val = len(search.normal) - train, min(in_search, spare // 2)
        test = len(aside.normal), spare - val[1]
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
            + " Lower data.n_labelled."
            * bool(n_labelled)
        )
    return sizes
