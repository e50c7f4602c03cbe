"""Where a search keeps its state, and its answer. Reading these loads no agent."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from qad_agents.records import Case
from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.runs.answer_summary import ANSWER_FILE, Answer

M = TypeVar("M", bound=BaseModel)


def id_of(flow_run_id: str) -> str:
    """Return the id of the search that a flow run starts."""
    return flow_run_id[-8:]


@dataclass(frozen=True)
class Store:
    """One search's files, in a hidden folder among the runs."""

    out: Path
    id: str

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{8}", self.id):
            raise QadError(f"A search's id is 8 hexadecimal digits, got {self.id!r}.")

    @property
    def folder(self) -> Path:
        return self.out / ".agents" / self.id

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints.sqlite"

    def show(self, case: Case) -> None:
        """Write the case for those who follow it. A search resumes from its checkpoints."""
        with atomic_file(self.folder / "case.json") as temporary:
            temporary.write_text(case.model_dump_json(), "utf-8")

    def case(self) -> Case | None:
        path = self.folder / "case.json"
        return _read(Case, path) if path.exists() else None

    def existing_case(self) -> Case:
        if (case := self.case()) is None:
            raise QadError(f"There is no search {self.id} in {self.out}; --out names the folder.")
        return case

    def answer(self) -> Answer:
        return _read(Answer, Path(str(self.existing_case().folder), ANSWER_FILE))


def _read(model: type[M], path: Path) -> M:
    try:
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise QadError(f"{path} is missing, damaged, or from another version of qad.") from error
