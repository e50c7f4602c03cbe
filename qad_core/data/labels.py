"""Which rows a label column calls anomalies."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.cells import category_text
from qad_core.data.columns import list_names
from qad_core.data.table import cell_name
from qad_core.data.text import label_key
from qad_core.data.typed import category_key

_PAIRS = {"0": "1", "false": "true", "no": "yes", "n": "y"}
_NORMAL = {"normal", "benign", "inlier", "ok", "legitimate", "genuine"}


def anomaly_labels(column: pd.Series, normal: str | None = None) -> NDArray[np.int64]:
    """Return 1 for each row of a category column that is not `normal`, if it is clear what is."""
    name, codes, texts = str(column.name), column.cat.codes.to_numpy(), list(column.cat.categories)
    if (codes < 0).any():
        raise QadError(f"{cell_name(int(codes.argmin()), name)} has no label. Give every row one.")
    keys = list(map(_key, texts))
    if normal is not None:
        meant = {_key(category_text(normal))} & set(keys)
    else:
        meant = _NORMAL & set(keys) or {no for no, yes in _PAIRS.items() if set(keys) <= {no, yes}}
    if len(meant) != 1:
        raise QadError(
            f"The label column {name!r} holds {list_names(texts)}. Say which of them marks a "
            "normal row, with --normal."
        )
    return np.array([key not in meant for key in keys], np.int64)[codes]


def _key(text: str) -> str:
    return category_key(label_key(text))
