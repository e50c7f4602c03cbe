"""Read the "Confused student EEG" table (Wang et al. 2013), or any with its columns."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.data.reader import TableFile
from qad_core.data.table import cell_name
from qad_core.studies.eeg.bundle import BANDS, with_focus_ratio
from qad_core.studies.eeg.spec import EegSpec

_IDS = ("SubjectID", "VideoID")
_LABEL_COLUMNS = {"self_report": "user-definedlabeln", "predefined": "predefinedlabel"}  # sic


@dataclass(frozen=True, eq=False)
class Recordings:
    """One row for each half second. A recording is one subject watching one video."""

    features: Floats
    subjects: pd.Categorical
    videos: pd.Categorical
    labels: dict[str, Integers]
    n_unusable: int
    n_duplicates: int

    @property
    def recordings(self) -> Integers:
        subjects = self.subjects.codes.astype(np.int64)
        return subjects * len(self.videos.categories) + self.videos.codes

    def digest(self) -> str:
        table = np.column_stack([self.features, self.recordings, *self.labels.values()])
        return hashlib.sha256(table.tobytes()).hexdigest()


def read_recordings(spec: EegSpec) -> Recordings:
    if spec.data.path is None:
        raise QadError(
            "The EEG study needs `--data FILE`: EEG_data.csv of the Kaggle dataset "
            "wanghaohan/confused-eeg, or a table with its columns."
        )
    label_columns = [_LABEL_COLUMNS[label] for label in spec.labels]
    kinds = dict.fromkeys(_IDS, "category") | dict.fromkeys([*BANDS, *label_columns], "number")
    frame = TableFile(spec.data.path, spec.data).read_as(kinds)
    for name in _IDS:
        _refuse(frame[name].isna().to_numpy(), name, "is empty")
    for name in BANDS:
        _refuse((frame[name] < 0).to_numpy(), name, "is negative, which a band power cannot be")
    for name in label_columns:
        _refuse(~frame[name].isin([0, 1]).to_numpy(), name, "is neither 0 nor 1")
        first = frame.groupby(list(_IDS))[name].transform("first")
        _refuse((frame[name] != first).to_numpy(), name, "differs from the rest of its recording")

    features = with_focus_ratio(frame[list(BANDS)].to_numpy())
    usable = np.isfinite(features).all(axis=1)
    repeated = usable & frame.duplicated(list(BANDS)).to_numpy() & spec.data.deduplicate
    kept = usable & ~repeated
    if not kept.any():
        raise QadError("No row has all eight band powers and a Beta1 + Beta2 above zero.")
    subjects, videos = (frame[name][kept].array.remove_unused_categories() for name in _IDS)
    labels = {key: frame[_LABEL_COLUMNS[key]].to_numpy(np.int64)[kept] for key in spec.labels}
    counts = int((~usable).sum()), int(repeated.sum())
    return Recordings(features[kept], subjects, videos, labels, *counts)


def _refuse(bad: NDArray[np.bool_], column: str, why: str) -> None:
    if bad.any():
        raise QadError(f"{cell_name(int(bad.argmax()), column)} {why}. Correct or remove the row.")
