"""A model file of any kind."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qad_core.base.model_file import load_model, model_kind
from qad_core.detector.in_context import load_detector
from qad_core.detector.model import DetectorModel

if TYPE_CHECKING:
    from qad_core.variational.model import ClassifierModel


def load_any(path: Path) -> "DetectorModel | ClassifierModel":
    kind = model_kind(path)
    if kind in ("classifier", "eeg"):
        from qad_core.variational.model import ClassifierModel

        # The EEG study's file holds a classifier among other things.
        return load_model(path, kind, ClassifierModel, part="model" if kind == "eeg" else None)
    return load_detector(path)


def classify(model: "ClassifierModel", rows: Any) -> tuple[NDArray[np.object_], NDArray]:
    """Return each row's likeliest class, and the (n_rows, n_classes) probabilities."""
    probabilities = model.probabilities(rows)
    return np.array(model.classes, dtype=object)[probabilities.argmax(axis=1)], probabilities
