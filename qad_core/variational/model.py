"""A trained classifier as a record: what the model file holds, and what scores rows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.model_file import load_model, save_model
from qad_core.encoders.columns import ColumnEncoder
from qad_core.variational.ansatz import layered_simulator
from qad_core.variational.embedding import Embedding
from qad_core.variational.simulator import Simulator
from qad_core.variational.training import log_probabilities

KIND = "classifier"


@dataclass(frozen=True, eq=False)
class ClassifierModel:
    """Rows are whatever `columns` takes: a frame, a 2-D array or a list of dicts."""

    columns: ColumnEncoder
    embedding: Embedding
    layers: int
    parameters: np.ndarray  # as `Simulator` orders them
    classes: tuple[str | bool | int | float, ...]
    settings: dict[str, Any] = field(default_factory=dict)  # of the estimator that fitted it

    def __post_init__(self) -> None:
        n, embedding = self.embedding.n_qubits, self.embedding
        count = 3 * n * self.layers + (len(self.classes) - 1) * (n + 1)
        if self.parameters.shape != (count,) or not np.isfinite(self.parameters).all():
            raise ValueError(f"it needs {count} finite parameters")
        # Raises if the embedding's arrays do not fit each other and the columns.
        if embedding.transform(np.zeros((1, len(self.columns.outputs)))).shape != (1, n):
            raise ValueError("its embedding does not give one angle per qubit")

    @property
    def simulator(self) -> Simulator:
        return layered_simulator(self.embedding.n_qubits, self.layers)

    @property
    def weights(self) -> Floats:
        return self.parameters[: self.simulator.circuit.n_weights]

    def angles(self, rows: Any) -> Floats:
        """Return the circuit's (n_rows, n_qubits) features."""
        return self.embedding.transform(self.columns.transform(rows))

    def log_probabilities(self, rows: Any) -> Floats:
        encoded = self.simulator.encode(self.angles(rows))
        return log_probabilities(self.simulator.logits(self.parameters, encoded))

    def probabilities(self, rows: Any) -> Floats:
        """Return (n_rows, n_classes)."""
        return np.exp(self.log_probabilities(rows))

    def save(self, path: Path | str) -> None:
        save_model(path, KIND, self)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return load_model(path, KIND, cls)
