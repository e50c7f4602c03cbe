"""`lhc`: the LHC Olympics 2020 R&D events, from raw particles or from ready jet features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qad_core.base.errors import QadError
from qad_core.base.progress import progress
from qad_core.data.columns import column_key, find_columns
from qad_core.data.download import Remote
from qad_core.data.hdf5 import Frame, is_hdf5, open_hdf5
from qad_core.data.jets import FEATURES, Jets, dijet_features, leading_jets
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
_SERIAL_CHUNKS = 8  # Up to here, starting workers costs more than they save.


def read(path: Path) -> Table:
    """Read raw events (HDF5) or jet features (HDF5 or text), told apart by their columns."""
    if not is_hdf5(path):
        with open_text(path) as text:
            return _from_features(text.names, lambda names: text.read(names).values)
    with open_hdf5(path) as file:
        frame = Frame(file)
        if len(frame.names) == _PARTICLE_COLUMNS + 1:
            return _from_particles(path, frame.n_rows)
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


def _from_particles(path: Path, n_events: int) -> Table:
    from joblib import Parallel, delayed

    starts = range(0, n_events, _CHUNK_EVENTS)
    # fastjet holds the interpreter's lock, so the workers are processes.
    workers = Parallel(n_jobs=1 if len(starts) <= _SERIAL_CHUNKS else -1, return_as="generator")
    jobs = (delayed(_cluster)(path.absolute(), start, start + _CHUNK_EVENTS) for start in starts)
    rows = np.empty((n_events, len(FEATURES) + 1))
    with progress(f"Clustering {n_events:,} events", n_events) as advance:
        for start, chunk in zip(starts, workers(jobs), strict=True):
            rows[start : start + len(chunk)] = chunk
            advance(len(chunk))
    return make_table(rows[:, :-1], rows[:, -1], FEATURES)


def _cluster(path: Path, start: int, stop: int) -> NDArray[np.float64]:
    """Return the features of these events, with the label as a last column."""
    with open_hdf5(path) as file:
        frame = Frame(file)
        rows = frame.read(start, stop)
    check_finite(rows, frame.names, start)
    jets = leading_jets(rows[:, :-1].reshape(len(rows), -1, 3), start)
    return np.column_stack([dijet_features(jets), rows[:, -1]])
