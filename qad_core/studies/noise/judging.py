"""Which settings keep the quality. Validation rows admit a setting, and test rows can strike it."""

from collections.abc import Sequence

import numpy as np
from pandas import DataFrame

from qad_core.studies.noise.grid import NoiseSeed, NoiseSetting

HOLDS = "holds"
MARGIN = 2  # standard errors of the validation loss, over seeds

_MEASURES = ["val_roc_auc", "val_loss", "roc_auc", "loss", "kernel_error", "correlation"]


def cells_of(measured: Sequence[NoiseSeed]) -> tuple[DataFrame, DataFrame]:
    """Return each setting's means over seeds, and its figures by seed."""
    by_seed = DataFrame(line for one in measured for line in one.cells)
    by_seed = by_seed.reindex(columns=["seed", *NoiseSetting._fields, *_MEASURES])
    seeds = by_seed.groupby(list(NoiseSetting._fields), sort=False)
    cells = seeds[_MEASURES].mean(skipna=False)  # A cell that one seed lacks has no mean.
    return cells.assign(val_loss_error=seeds.val_loss.sem().fillna(0)).reset_index(), by_seed


def judged(cells: DataFrame, tolerance: float, harder: str = "error") -> DataFrame:
    """Add each setting's `outcome`. The column `harder` grows as the device's task gets harder.

    A setting holds only if every easier one does too, so that luck cannot set the limit.
    """
    # Rounded, since a loss of exactly the tolerance is common among few rows.
    faults = {
        "cannot be mitigated": cells.val_loss.isna(),
        "fails on validation rows": cells.val_loss.round(12) > tolerance,
        "too close to call": (cells.val_loss + MARGIN * cells.val_loss_error).round(12) > tolerance,
        "fails on test rows": cells.loss.round(12) > tolerance,
    }
    failed = cells[np.any(list(faults.values()), axis=0)]
    faults["an easier setting does not hold"] = [
        (
            (failed["map"] == cell["map"])
            & (failed.mitigation == cell.mitigation)
            & (failed[harder] <= cell[harder])
            & (failed.shots >= cell.shots)
        ).any()
        for _, cell in cells.iterrows()
    ]
    outcome = np.select(list(map(np.array, faults.values())), list(faults), HOLDS)
    return cells.assign(keeps_quality=outcome == HOLDS, outcome=outcome)
