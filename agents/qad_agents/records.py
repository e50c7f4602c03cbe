"""What the agents know as they go."""

from typing import Any, Literal

from pydantic import BaseModel

from qad_agents.request import Request
from qad_core.runs.answer_summary import AXES, AgentTrial, Citation, Entry, Setting, Usage
from qad_core.runs.questions import MAP, SCORER, AnyQuestion, BestQuestion, Question

Space = dict[str, list[Any]]
"""The values that each part of a trial may take. The rules start at each list's first."""

_AXIS_OF = {key: axis for axis, key in AXES.items()}


def axis_of(key: str) -> str:
    return _AXIS_OF.get(key, key)


class Plan(BaseModel):
    label: str  # the dataset, or the user's file
    job: dict[str, Any]  # the `preset` and `spec` that every tool gets
    data: str  # its size, in words
    space: Space
    rounds: int
    sources: list[Citation]
    questions: list[AnyQuestion] = [BestQuestion()]
    left_out: list[str] = []
    fixed: list[str] = []  # the parts whose values the user has set or listed
    circuits: dict[str, Any] = {}  # the records of the user's own, by the name that trials use
    anomalies: int | None = None  # the distinct ones that a confirmation can meet
    columns: int = 0
    search: dict[str, Any] = {}  # the user's keys of a discovery

    def value(self, key: str, value: Any) -> Any:
        """Return a value as a tool takes it. The tools cannot read the user's circuit files."""
        if key == SCORER:
            return [value]
        return self.circuits.get(value, value) if key == MAP else value

    def cell(self, setting: Setting) -> dict[str, Any]:
        keys = {AXES.get(axis, axis): value for axis, value in setting}
        return {key: self.value(key, value) for key, value in keys.items()}

    def grid(self, settings: list[Setting]) -> dict[str, list[Any]]:
        """Return the grid whose cells are exactly these settings, in order."""
        return {"cells": list(map(self.cell, settings))}

    def asked(self, question: Question) -> dict[str, Any]:
        """Return a question as a tool takes it."""
        keys = question.model_dump()
        for values in (keys["within"].get(MAP), keys["values"] if keys.get("key") == MAP else None):
            if values:
                values[:] = (self.value(MAP, value) for value in values)
        return keys


class Rental(BaseModel):
    """The one machine that a search may ask for."""

    machine: str
    approval_id: str
    over: bool = False


class Case(BaseModel):
    """The graph's state. It is saved after every step."""

    format_version: Literal[1] = 1
    id: str
    request: Request
    flow_run_id: str | None = None
    model: str | None = None
    plan: Plan | None = None
    hosts: list[str] = []
    proposed: list[Setting] = []
    local_seconds: float = 0.0  # the estimate for `proposed`
    machine: str | None = None  # where `proposed` will run
    rental: Rental | None = None
    trials: list[AgentTrial] = []
    unfinished: int = 0  # how many of the last trials were stopped, and must not be confirmed
    settled: dict[int, str] = {}  # why a question, by its place in the plan, needs no more trials
    warnings: list[str] = []
    stopped: str = ""  # why the search ended
    confirmation: str | None = None  # its run's id
    comment: str = ""
    folder: str | None = None
    transcript: list[Entry] = []
    usage: Usage = Usage()

    @property
    def planned(self) -> Plan:
        assert self.plan is not None
        return self.plan

    @property
    def best(self) -> AgentTrial | None:
        measured = (trial for trial in self.trials if trial.validation)
        return max(measured, key=lambda trial: trial.roc_auc, default=None)

    @property
    def losers(self) -> set[str]:
        """The values that have been tried, and are not in the best trial."""
        best = {str(value) for _, value in self.best.setting} if self.best else set()
        return {str(value) for trial in self.trials for _, value in trial.setting} - best
