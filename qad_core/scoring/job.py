"""What `qad detect` and `qad score` were asked for, apart from the model."""

from dataclasses import dataclass
from pathlib import Path

from qad_core.data.reader import TableFile
from qad_core.scoring.overview import PageSample


@dataclass(frozen=True)
class ScoringJob:
    table: TableFile
    out: Path | None
    top: int
    """How many alerts the summary lists."""
    overview: PageSample | None
    """Collects what a page of the alerts shows."""
    budget: int | None
    """The most incidents a day."""
    state: Path | None = None
    next_state: Path | None = None
    """A model that remembers rows goes on from `state`, and then writes this."""
