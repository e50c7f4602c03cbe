"""A served model whose scores depend on the rows that it has scored before."""

from pathlib import Path
from typing import Any

from qad_core.detector.detection import Detection
from qad_core.detector.in_context import ContextModel
from qad_core.scoring.state import load_state, save_state


class RunningSeries:
    """Each request goes on from the last, so they must be scored one at a time, in one process."""

    def __init__(self, model: ContextModel, state: Path | None) -> None:
        self._model, self._state = load_state(model, state) if state else model, state
        self.save()  # A path that cannot be written is refused now, and not at the end.

    def detect(self, rows: Any, **rates: float | None) -> Detection:
        found, self._model = self._model.advance(rows, **rates)
        return found

    def save(self) -> None:
        if self._state:
            save_state(self._model, self._state)
