"""From a table's columns to the learner's features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.encoders.columns import ColumnEncoder
from qad_core.variational.embedding import Embedding
from qad_core.variational.settings import Scaling


@dataclass(frozen=True, eq=False)
class QubitFeatures:
    """One number in [0, 1] per qubit, fitted on training rows."""

    columns: ColumnEncoder
    embedding: Embedding
    offset: float

    @classmethod
    def fit(cls, rows: Any, qubits: int, scaling: Scaling = "standard") -> Self:
        columns = ColumnEncoder.fit(rows)
        embedding = Embedding.fit(columns.transform(rows), qubits, scaling, columns.indicator)
        return cls(columns, embedding, 0.0 if scaling == "minmax" else 0.5)

    def embed(self, encoded: Floats) -> Floats:
        """Take rows from `columns.transform`."""
        return np.clip(self.embedding.transform(encoded) / np.pi + self.offset, 0, 1)
