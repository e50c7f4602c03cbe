"""`lhc`: the LHC Olympics 2020 R&D events, from raw particles or from ready jet features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.data.columns import column_key, find_columns
from qad_core.data.download import Remote
from qad_core.data.hdf5 import Frame, is_hdf5, open_hdf5
from qad_core.data.jets import FEATURES, Jets, dijet_features, leading_jets
from qad_core.data.progress import progress
from qad_core.data.table import Table, check_finite, make_table
from qad_core.data.text import open_text

# The official features (Zenodo 6466204, with its MD5): the raw events are forty times the size.
REMOTES = (
    Remote(
        "events_anomalydetection_v2.features.h5",
        "https://zenodo.org/records/6466204/files/events_anomalydetection_v2.features.h5",
        "md5:271cf5e71fc756b2a8d2b32730689bdb",
        74_315_238,
    ),
)
_CARTESIAN = [f"{q}j{jet}" for jet in (1, 2) for q in ("px", "py", "pz", "m", "tau1", "tau2")]
_COLLIDER = [f"{q}_{jet}" for jet in (1, 2) for q in ("pt", "eta", "phi", "mass", "tau1", "tau2")]
_PARTICLE_COLUMNS = 700 * 3
_CHUNK_EVENTS = 1000


def read(path: Path) -> Table:
    """Read raw events (HDF5) or jet features (HDF5 or text), told apart by their columns."""
    if not is_hdf5(path):
        with open_text(path) as text:
            return _from_features(text.names, lambda names: text.read(names).values)
    with open_hdf5(path) as file:
        frame = Frame(file)
        if len(frame.names) == _PARTICLE_COLUMNS + 1:
            return _from_particles(frame)
        if len(frame.names) == _PARTICLE_COLUMNS:
            raise QadError("These raw events have no label column, and a comparison needs one.")
        return _from_features(
            frame.names, lambda names: frame.read()[:, find_columns(frame.names, names)]
        )


def _from_features(
    found: Sequence[str], read_columns: Callable[[list[str]], NDArray[np.float64]]
) -> Table:
    collider = column_key(_COLLIDER[0]) in map(column_key, found)
    names = [*(_COLLIDER if collider else _CARTESIAN), "label"]
    values = read_columns(names)
    check_finite(values, names)
    per_jet = values[:, :-1].reshape(len(values), 2, 6).transpose(2, 0, 1)
    jets = Jets(*per_jet) if collider else Jets.from_momenta(*per_jet)
    return make_table(dijet_features(jets), values[:, -1], FEATURES)


def _from_particles(frame: Frame) -> Table:
    features, labels = np.empty((frame.n_rows, len(FEATURES))), np.empty(frame.n_rows)
    with progress(f"Clustering {frame.n_rows:,} events", frame.n_rows) as advance:
        for start in range(0, frame.n_rows, _CHUNK_EVENTS):
            chunk = slice(start, start + _CHUNK_EVENTS)
            rows = frame.read(chunk.start, chunk.stop)
            check_finite(rows, frame.names, start)
            jets = leading_jets(rows[:, :-1].reshape(len(rows), -1, 3), start)
            features[chunk], labels[chunk] = dijet_features(jets), rows[:, -1]
            advance(len(rows))
    return make_table(features, labels, FEATURES)
