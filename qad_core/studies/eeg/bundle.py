"""The file that the EEG study leaves and the live service loads, whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.model_file import load_model, save_model
from qad_core.numerics.distances import in_blocks, rbf_gram
from qad_core.variational.model import ClassifierModel

KIND = "eeg"
BANDS = ("Delta", "Theta", "Alpha1", "Alpha2", "Beta1", "Beta2", "Gamma1", "Gamma2")
FEATURES = (*BANDS, "FocusRatio")  # in the order of the wires


def with_focus_ratio(bands: Floats) -> Floats:
    """Append Theta / (Beta1 + Beta2) to (n, 8) band powers. It may not be finite."""
    with np.errstate(all="ignore"):
        return np.column_stack([bands, bands[:, 1] / (bands[:, 4] + bands[:, 5])])


@dataclass(frozen=True, eq=False)
class Svm:
    """An RBF SVM as arrays."""

    vectors: np.ndarray
    coefficients: np.ndarray
    intercept: float
    gamma: float

    def scores(self, angles: Floats) -> Floats:
        """Return the signed margins; above zero means class 1."""

        def margins(rows: Floats) -> Floats:
            return rbf_gram(rows, self.vectors, self.gamma) @ self.coefficients

        return in_blocks(margins, angles, len(self.vectors)) + self.intercept


@dataclass(frozen=True, eq=False)
class Recording:
    """Rows that the saved model was neither trained nor tuned on."""

    subject: str
    video: str
    label: int
    bands: np.ndarray  # (n, 8), in the file's order


@dataclass(frozen=True, eq=False)
class EegBundle:
    model: ClassifierModel  # takes the columns FEATURES
    svm: Svm  # from the same rows; takes the model's angles
    band_range: np.ndarray  # (2, 8), the least and the most of the training rows
    held_out: tuple[Recording, ...]
    target: str  # what class 1 stands for
    validity: str  # how the model scored on unseen subjects, in plain words
    results: dict[str, Any]  # the study's scores, and this model's losses

    def __post_init__(self) -> None:
        tables = [self.band_range, *(recording.bands for recording in self.held_out)]
        if self.model.columns.inputs != FEATURES or any(t.shape[1:] != (8,) for t in tables):
            raise ValueError("its columns are not the eight bands")
        self.svm.scores(np.zeros((1, self.model.embedding.n_qubits)))  # Raises on wrong shapes.

    def save(self, path: Path | str) -> None:
        save_model(path, KIND, self)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return load_model(path, KIND, cls)
