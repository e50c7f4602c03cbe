"""What a study is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, Generic, TypeVar

from pandas import DataFrame
from pydantic import BaseModel

from qad_core.base.progress import Progress, unheard
from qad_core.base.trees import Tree, given_keys, validated
from qad_core.devices.tasks import Executor
from qad_core.report.blocks import PageSection
from qad_core.runs.stages import Stages

R = TypeVar("R")
Spec = TypeVar("Spec", bound=BaseModel)
Tables = Mapping[str, DataFrame]


@dataclass(frozen=True)
class Context:
    """How a study is being run: directly, or as a flow.

    A flow passes an `executor` for the spec's paid `device`, once a person has approved.
    """

    stages: Stages = field(default_factory=Stages)
    progress: Progress = unheard
    flow_run_id: str | None = None
    executor: Executor | None = None

    def step(self, name: str, work: Callable[[], R], label: str = "") -> R:
        """Do and time one large piece of work. In a flow it is a task, which costs about 10 ms."""
        start = perf_counter()
        result = self.stages.step(name, label, work)
        self.stages.seconds[name] += perf_counter() - start
        return result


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
    """`--data` sets `data.path`. `sections` draws the page from stored tables and results alone."""

    spec: type[Spec]
    reference: Tree  # the keys that give the published protocol
    compute: Callable[[Spec, Context], Findings]
    sections: Callable[[Tables, Mapping[str, Any]], Sequence[PageSection]]

    @property
    def presets(self) -> dict[str, Tree]:
        return {"default": {}, "reference": self.reference}

    def load(self, source: Tree | str | Path, overrides: Tree | None = None) -> Spec:
        return validated(self.spec, given_keys(source, self.presets, overrides))
