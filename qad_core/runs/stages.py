"""The stages of a run, as plain functions over frozen records.

    ingest → split → encode → kernel → score, baselines → evaluate → report

The first two are here, and the next four in `pipeline.stages`. Every argument is hashable, so
`Stages(functools.cache)` lets several specs share their data, encoders, Grams and baselines. A
flow's subclass of `Stages` makes each `step` a task.
"""

from typing import Any

from qad_core.context.tables import load_table
from qad_core.data.split import Split, split_table
from qad_core.data.table import Table
from qad_core.pipeline.runner import StageRunner
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pools import Phase, split_pools


def ingest(*source: Any) -> Table:
    """Load the table of a `DataSpec.source`."""
    return load_table(*source)


def split(table: Table, data: DataSpec, seed: int, phase: Phase | None = None) -> Split:
    """Draw one seed's rows: from the whole table, or from the pools of a sweep's `phase`."""
    if phase:
        return split_pools(table, data, seed, phase)
    return split_table(table, **data.sizes, seed=seed)


def gram_bytes(data: DataSpec) -> int:
    """Return the size of one kernel's Grams for one seed."""
    return 8 * data.gram_shape[0] * sum(data.gram_shape)


class Stages(StageRunner):
    def seeds_at_once(self, data: DataSpec, n_columns: int) -> int:
        """Return how many seeds go through a stage together; all their Grams are then in memory."""
        return 1
