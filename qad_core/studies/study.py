"""What a study is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pandas import DataFrame
from pydantic import BaseModel

from qad_core.base.trees import Tree, given_keys, validated
from qad_core.runs.execution import Execution

Spec = TypeVar("Spec", bound=BaseModel)
Tables = Mapping[str, DataFrame]


@dataclass(frozen=True)
class Findings:
    """What a study computed. Cells are text, numbers or missing, and an index is not kept."""

    heading: str  # the answer in a few words
    answer: str  # and in a few sentences
    scope: str  # the rows and seeds behind it
    tables: Tables
    headline: Sequence[str]  # the small tables that the terminal, `--json` and MCP show
    results: Mapping[str, Any] = field(default_factory=dict)  # the answer's figures, for programs
    data_hash: str | None = None
    files: Mapping[str, Callable[[Path], object]] = field(default_factory=dict)  # writers, by name


@dataclass(frozen=True)
class Study(Generic[Spec]):
    """`--data` sets `data.path`. Its page is the module of its name in `report.studies`."""

    spec: type[Spec]
    reference: Tree | None  # the keys that give the published protocol, if there is one
    compute: Callable[[Spec, Execution], Findings]

    @property
    def presets(self) -> dict[str, Tree]:
        return {"default": {}} | ({} if self.reference is None else {"reference": self.reference})

    def load(self, source: Tree | str | Path, overrides: Tree | None = None) -> Spec:
        return validated(self.spec, given_keys(source, self.presets, overrides))
