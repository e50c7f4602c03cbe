"""The file in which a model's state waits between one scored file and the next."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

import pandas as pd

from qad_core.base.errors import QadError
from qad_core.base.model_file import load_model, save_model
from qad_core.context.reading import rows_as
from qad_core.context.settling import times_of
from qad_core.detector.in_context import ContextModel, ScoringState

_KIND = "state"
_LATE = 0.1  # of a file's rows may be older than the state's end


@dataclass(frozen=True, eq=False)
class _SavedState:
    model: str
    state: ScoringState | None


def load_state(model: ContextModel, path: Path) -> ContextModel:
    """Return the model as the state at `path` has it, if there is one yet."""
    if not path.exists():
        return model

    def joined(saved: _SavedState) -> ContextModel:
        if saved.model != _identity(model):
            raise QadError(f"The state {path} is of another model. Give --state a new file.")
        return replace(model, state=saved.state)

    return joined(load_model(path, _KIND, _SavedState, check=joined))


def resumed(model: ContextModel, path: Path, rows: pd.DataFrame) -> ContextModel:
    """As `load_state`, but refuse rows that the state has behind it."""
    model = load_state(model, path)
    time = model.state and model.context.options.time
    late = time and (times_of(rows_as(model.columns, rows), time) < model.end).mean() > _LATE
    if late or model.has_just_scored(rows):
        raise QadError(
            f"The state {path} is already past these rows, which would be held against "
            "themselves. Give only newer rows, or leave out --state."
        )
    return model


def save_state(model: ContextModel, path: Path) -> None:
    save_model(path, _KIND, _SavedState(_identity(model), model.state))


def _identity(model: ContextModel) -> str:
    facts = (
        model.calibration.tobytes()
        + repr((model.context.outputs, model.context.start.end)).encode()
    )
    return blake2b(facts, digest_size=16).hexdigest()
