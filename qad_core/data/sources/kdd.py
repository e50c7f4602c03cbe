"""`kdd`: the network connections of KDD Cup 1999."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import column_key, list_names
from qad_core.data.download import Remote
from qad_core.data.table import Table, make_table
from qad_core.data.text import label_key, open_text

# The 10% file, at the address and with the SHA-256 that scikit-learn's `fetch_kddcup99` pins.
REMOTES = (
    Remote(
        "kddcup.data_10_percent.gz",
        "https://ndownloader.figshare.com/files/5976042",
        "sha256:8045aca0d84e70e622d1148d7df782496f6333bf6eb979a1b0837c42a9fd9561",
        2_144_903,
    ),
)
CATEGORIES = ("protocol_type", "service", "flag")
COLUMNS = (
    "duration", *CATEGORIES, "src_bytes", "dst_bytes", "land", "wrong_fragment", "urgent", "hot",
    "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted", "num_root",
    "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login",
    "is_guest_login", "count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate",
    "srv_rerror_rate", "same_srv_rate", "diff_srv_rate", "srv_diff_host_rate", "dst_host_count",
    "dst_host_srv_count", "dst_host_same_srv_rate", "dst_host_diff_srv_rate",
    "dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate", "dst_host_serror_rate",
    "dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate",
)  # fmt: skip


def read(path: Path) -> Table:
    """Read the 41 columns and the label, by name or, without a header, by position."""
    with open_text(path) as text:
        text.assume_header([*COLUMNS, "label"])
        label = _label_column(text.names)
        cells = text.read([*COLUMNS, label], text=[*CATEGORIES, label])
    labels = _attacks(cells.texts[label], cells.values[:, -1].astype(np.intp))
    categories = {name: cells.texts[name] for name in CATEGORIES}
    return make_table(cells.values[:, :-1], labels, COLUMNS, categories)


def _label_column(names: list[str]) -> str:
    """The original leaves the label unnamed, so copies call it many things."""
    features = set(map(column_key, COLUMNS))
    others = [name for name in names if column_key(name) not in features]
    usual = [name for name in others if column_key(name) in ("label", "labels", "class", "target")]
    if len(usual or others) == 1:
        return (usual or others)[0]
    if len(usual) > 1:
        raise QadError(f"Each of {list_names(usual)} could be the label. Keep only one.")
    return "label"


def _attacks(texts: tuple[str, ...], codes: NDArray[np.intp]) -> NDArray[np.bool_]:
    # scikit-learn gives the labels as bytes, which pandas saves as b'normal.'.
    kinds = [label_key(text).strip(".") for text in texts]
    last = kinds[codes[-1]]
    if last != "normal" and "normal".startswith(last):
        raise QadError(f"The last row's label is {last!r}: the file is truncated.")
    normal = "0" if set(kinds) <= {"0", "1"} else "normal"
    return np.array([kind != normal for kind in kinds])[codes]
