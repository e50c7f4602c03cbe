"""Disjoint training, validation and test rows for one seed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.table import Pool, Table
from qad_core.data.typed import TypedRows

Index = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table."""

    index: NDArray[np.intp]
    """(n,) positions in the table: a row's identity across seeds."""
    cells: TypedRows
    labels: NDArray[np.int64]
    """(n,), 1 for an anomaly."""
    blocks: NDArray[np.int64] | None = None
    """As in the table."""

    @property
    def values(self) -> NDArray[np.float64]:
        """(n, d), as the table holds them."""
        return self.cells.values


@dataclass(frozen=True, eq=False)
class Split:
    """Normal rows to fit on, mixed rows to choose on, and mixed rows to measure on."""

    train: Rows
    val: Rows
    test: Rows
    labelled: Rows | None = None
    """Anomalies to learn from, which are in none of the other three."""

    @property
    def anomalies(self) -> TypedRows | None:
        return self.labelled.cells if self.labelled else None

    @property
    def training(self) -> TypedRows:
        return self.train.cells

    @cached_property
    def query(self) -> TypedRows:
        """The validation rows, followed by the test rows."""
        return replace(self.val.cells, values=np.vstack([self.val.values, self.test.values]))


def split_table(
    table: Table,
    *,
    n_train: int,
    n_val: int,
    n_test: int,
    anomaly_rate: float,
    seed: int,
    n_labelled: int = 0,
) -> Split:
    """Draw three disjoint sets of rows, in time that depends on their size and not the table's.

    `anomaly_rate` of the validation rows and of the test rows, to the nearest row, are anomalies.
    """
    if n_train < 2:
        raise QadError(f"data.n_train is {n_train}, but fitting needs at least 2 rows.")
    val_anomalies = count_anomalies("n_val", n_val, anomaly_rate) if n_val else 0
    test_anomalies = count_anomalies("n_test", n_test, anomaly_rate)
    normal_counts = [n_train, n_val - val_anomalies, n_test - test_anomalies]
    anomaly_counts = [0, val_anomalies, test_anomalies]
    rng = np.random.default_rng(seed)
    if table.parts is not None:
        counts = zip(normal_counts, anomaly_counts, strict=True)
        parts = [draw_part(rng, table, i, *n) for i, n in enumerate(counts)]
        return take_rows(table, parts, draw_labelled(rng, table.part(0), parts, n_labelled))
    _check_supply(table, normal_counts, anomaly_counts)
    normals = _draw(rng, table.normal_index, normal_counts)
    anomalies = _draw(rng, table.anomaly_index, anomaly_counts)
    # Shuffled, so that a row's place says nothing about its label when scores tie.
    parts = [rng.permutation(np.concatenate(pair)) for pair in zip(normals, anomalies, strict=True)]
    everything = Pool(table.normal_index, table.anomaly_index)
    return take_rows(table, parts, draw_labelled(rng, everything, parts, n_labelled))


def draw_labelled(
    rng: np.random.Generator, pool: Pool, taken: list[Index], count: int
) -> Index | None:
    """Draw anomalies that are not `taken`. They come last, so that labels move no other row."""
    if not count:
        return None
    spare = np.setdiff1d(pool.anomalies, np.concatenate(taken), assume_unique=True)
    if count > len(spare):
        raise QadError(
            f"data.n_labelled is {count:,}, but only {len(spare):,} anomalies are left to learn "
            "from, beside the validation and test rows. Lower it, or data.n_val and data.n_test."
        )
    return rng.permutation(spare)[:count]


def draw_mixed(rng: np.random.Generator, pool: Pool, normal: int, anomalies: int) -> Index:
    drawn = rng.choice(pool.normal, normal, False), rng.choice(pool.anomalies, anomalies, False)
    return rng.permutation(np.concatenate(drawn))


def draw_part(
    rng: np.random.Generator, table: Table, number: int, normal: int, anomalies: int
) -> Index:
    """Draw from one part of a table that is split by time or group."""
    pool, key = table.part(number), ("n_train", "n_val", "n_test")[number]
    if normal > len(pool.normal) or anomalies > len(pool.anomalies):
        raise QadError(
            f"data.{key} needs {normal:,} normal rows and {anomalies:,} anomalies, and the split "
            f"by time or group leaves it {len(pool.normal):,} and {len(pool.anomalies):,}. "
            f"Lower data.{key}."
        )
    return draw_mixed(rng, pool, normal, anomalies)


def take_rows(table: Table, parts: list[Index], labelled: Index | None = None) -> Split:
    """Gather the training, validation and test rows at these positions, and the labelled ones."""
    every = parts if labelled is None else [*parts, labelled]

    def rows(index: Index) -> Rows:
        blocks = None if table.blocks is None else table.blocks[index]
        return Rows(index, table.typed(index), table.labels[index], blocks)

    return Split(*map(rows, every))


def largest_size(most: int, rate: float, normal: int, anomalies: int) -> int:
    """The most rows of both classes that this supply gives at this rate, or 0."""
    sizes = np.arange(min(most, normal + anomalies) + 1)
    rare = np.round(sizes * rate)
    fits = (rare > 0) & (rare <= anomalies) & (sizes > rare) & (sizes - rare <= normal)
    return int(sizes[fits].max(initial=0))


def count_anomalies(key: str, n_rows: int, rate: float) -> int:
    count = round(n_rows * rate)
    if not 0 < count < n_rows:
        lacking, change = ("anomaly", "raise") if count <= 0 else ("normal row", "lower")
        raise QadError(
            f"data.{key}={n_rows} at data.anomaly_rate={rate:g} holds no {lacking}, and a "
            f"ROC-AUC needs both classes. Raise data.{key} or {change} data.anomaly_rate."
        )
    return count


def _check_supply(table: Table, normals: list[int], anomalies: list[int]) -> None:
    problems = []
    if sum(normals) > len(table.normal_index):
        problems.append(
            f"Too few normal rows: the data has {len(table.normal_index):,} distinct ones and the "
            f"split needs {sum(normals):,} ({normals[0]:,} to train, {normals[1]:,} to validate, "
            f"{normals[2]:,} to test). Lower data.n_train, data.n_val or data.n_test."
        )
    if sum(anomalies) > len(table.anomaly_index):
        problems.append(
            f"Too few anomalies: the data has {len(table.anomaly_index):,} distinct ones and the "
            f"split needs {sum(anomalies):,} ({anomalies[1]:,} to validate, {anomalies[2]:,} to "
            "test). Lower data.anomaly_rate, data.n_val or data.n_test."
        )
    if problems:
        raise QadError(" ".join(problems))


def _draw(
    rng: np.random.Generator, pool: NDArray[np.intp], counts: list[int]
) -> list[NDArray[np.intp]]:
    return np.split(rng.choice(pool, sum(counts), replace=False), np.cumsum(counts[:-1]))
