"""What a detector says about some rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qad_core.base.arrays import Floats
from qad_core.detector.incidents import Incident, Timeline, incidents_of


@dataclass(frozen=True, eq=False)
class RowResults:
    """One result for each row, in their order."""

    scores: Floats
    """Higher is more anomalous."""
    p_values: Floats
    flags: NDArray[np.bool_]
    leading: NDArray[np.object_]
    """(n, 3) names of the columns that raised each score most, and "" where there are no more."""
    expected: NDArray[np.object_]
    """(n, 3) phrases on what was expected in those columns, for flagged rows and up to p = 0.05."""
    incident: NDArray[np.int64] | None = field(default=None, kw_only=True)
    """With a context or a budget: the number of a flagged row's incident, and 0 for the others."""

    def part(self, rows: slice) -> "RowResults":
        arrays: tuple[NDArray, ...] = (
            self.scores,
            self.p_values,
            self.flags,
            self.leading,
            self.expected,
        )
        incident = None if self.incident is None else self.incident[rows]
        return RowResults(*(array[rows] for array in arrays), incident=incident)

    def by_name(self) -> dict[str, NDArray]:
        """Return the results as the columns of a table."""
        columns: dict[str, NDArray] = {
            "score": self.scores,
            "p_value": self.p_values,
            "flag": self.flags,
        }
        for stem, texts in ("leading", self.leading), ("expected", self.expected):
            columns |= {f"{stem}_{i}": column for i, column in enumerate(texts.T, 1)}
        return columns if self.incident is None else columns | {"incident": self.incident}


@dataclass(frozen=True, eq=False)
class Detection(RowResults):
    meaning: str
    """What these p-values and flags mean."""
    drift: str | None
    """A warning, if far more rows are unusual than calibration allows."""
    left_out: dict[str, str]
    """The columns that were not used, with the reason."""
    index: pd.Index | None = field(default=None, repr=False)
    """Of the rows, if they were a data frame."""
    timeline: Timeline | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    """What a context compared the rows with."""

    @property
    def incidents(self) -> list[Incident]:
        """The flagged rows, with neighbours in a series or of one entity merged."""
        return incidents_of(self)

    def to_frame(self) -> pd.DataFrame:
        """Return the results with the rows' own index, so that they can be joined to them."""
        return pd.DataFrame(self.by_name(), index=self.index)


def index_of(rows: object) -> pd.Index | None:
    return rows.index if isinstance(rows, pd.DataFrame) else None
