"""A model as the service holds it, with the facts of the file that it came from."""

import hashlib
import pickle
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from qad_app.service.answers import id_column, warm_up
from qad_app.service.records import Description
from qad_app.service.series import RunningSeries
from qad_core.base.errors import QadError
from qad_core.detector import conformal
from qad_core.detector.in_context import ContextModel
from qad_core.detector.model import DetectorModel
from qad_core.scoring.models import load_any

if TYPE_CHECKING:
    from qad_app.service.answers import Model


@dataclass(frozen=True, eq=False)
class LoadedModel:
    model: "Model"
    description: Description
    pickled: bytes
    """For the batch process, which must get this very model even if the file has changed since."""
    series: RunningSeries | None
    """For a model with a window, or one that adapts."""

    @classmethod
    def load(cls, path: Path, state: Path | None = None) -> Self:
        """Return the model, ready to score, or raise `QadError`."""
        facts = file_facts(path)
        model = load_any(path)
        if file_facts(path) != facts:
            raise QadError(f"The model {path} changed while it was being read. Try again.")
        pickled = pickle.dumps(model, pickle.HIGHEST_PROTOCOL)
        warm_up(model)
        if isinstance(model, DetectorModel):
            meaning = conformal.meaning(len(model.calibration), model.settings)
            facts |= {"kind": "detector", "method": model.name, "meaning": meaning}
        else:
            facts |= {"kind": "classifier", "classes": list(model.classes)}
        description = Description(
            columns=model.columns.kinds,
            id_column=id_column(model),
            loaded_at=datetime.now(UTC),
            **facts,
        )
        if isinstance(model, ContextModel) and model.remembers:
            return cls(model, description, pickled, RunningSeries(model, state))
        if state:
            raise QadError(f"{path} was fitted without --window or --adapt, so it has no --state.")
        return cls(model, description, pickled, None)


def file_facts(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return {"sha256": sha256, "saved_at": datetime.fromtimestamp(path.stat().st_mtime, UTC)}
    except OSError as error:
        raise QadError(f"Cannot read the model {path}: {error.strerror}.") from error
