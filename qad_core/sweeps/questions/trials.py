"""A search's trials, as a question picks among them. All figures here are on validation rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qad_core.base.trees import validated
from qad_core.evaluation.sides import sides
from qad_core.pipeline.spec import DETECTOR
from qad_core.runs.presets import spec_tree
from qad_core.runs.questions import MAP, QUBITS, SCORER, TRAINING, Question, value_words
from qad_core.runs.spec import RunSpec
from qad_core.runs.sweep_summary import CellResult, Choice
from qad_core.sweeps.grid import Cell, leaf_key, varying_keys


@dataclass(frozen=True, eq=False)
class Tried:
    """One method of one cell."""

    cell: Cell
    method: str
    val_roc_auc: float = 0.0

    @property
    def identity(self) -> tuple:
        return self.cell.trial(self.method)

    @property
    def scorer(self) -> str:
        return self.method.rpartition(":")[2]

    def changed(self, keys: Mapping[str, Any]) -> "Tried":
        """Return this quantum method with other values, whether or not that was tried."""
        keys = {leaf_key(key, [value]): value for key, value in keys.items()}
        # A circuit's record cannot be merged into a map's name, so the old values go first.
        cleared = spec_tree(self.cell.spec, {SCORER: [self.scorer]} | dict.fromkeys(keys))
        spec = validated(RunSpec, spec_tree(cleared, keys))
        method = f"quantum:{spec.quantum.map_name}:{spec.quantum.scorer_names[0]}"
        return Tried(Cell(self.cell.number, spec, self.cell.rbf_scale), method, self.val_roc_auc)


Sides = dict[Any, list[Tried]]
"""The trials that compete for each side of a question."""


class SearchTrials:
    """Without `results`, it tells before any work whether a question has trials at all."""

    def __init__(self, cells: Sequence[Cell], results: Sequence[CellResult] | None = None) -> None:
        self._results = {result.cell: result for result in results or ()}
        self.cells = [c for c in cells if results is None or not self._results[c.number].error]

    def of(self, cell: Cell, method: str) -> Tried:
        result = self._results.get(cell.number)
        return Tried(cell, method, result.results[method].val_roc_auc if result else 0.0)

    def quantum(self, question: Question) -> list[Tried]:
        """Return the distinct quantum trials within the question's values."""
        return [
            tried
            for tried in self._quantum.values()
            # The detector has an encoder of its own, whichever is named.
            if not (tried.scorer == DETECTOR and "encoder.kind" in question.within)
            and all(
                any(self.variant(tried, {key: value}) is tried for value in values)
                for key, values in question.within.items()
            )
        ]

    def classical(self, quantum: Iterable[Tried]) -> list[Tried]:
        """Return the distinct classical trials that stood beside these."""
        cells = dict.fromkeys(tried.cell for tried in quantum)
        return [
            *_distinct(self.of(c, name) for c in cells for name in sides(c.methods)[1]).values()
        ]

    def variant(self, tried: Tried, keys: Mapping[str, Any]) -> Tried | None:
        """Return the trial that differs from this one only in these keys, if there is one."""
        try:
            return self._quantum.get(tried.changed(keys).identity)
        except ValueError:  # The values do not go together, so no cell has them.
            return None

    def setting(self, tried: Tried) -> str:
        """Word a trial: its method, its width, and whatever else the search varied."""
        if not tried.method.startswith(("quantum:", "twin:")):
            return tried.method
        values = {QUBITS: self._results[tried.cell.number].qubits}
        if tried.scorer == DETECTOR:
            values = {}
        values |= {key: tried.cell.setting(key) for key in self._other_keys}
        shown = (
            value_words(key, value)
            for key, value in values.items()
            if value is not None and (value != "auto" or key == TRAINING)
        )
        return ", ".join([tried.method, *shown])

    @cached_property
    def _other_keys(self) -> list[str]:
        return [key for key in varying_keys(self.cells) if key not in (MAP, QUBITS, SCORER)]

    @cached_property
    def _quantum(self) -> dict[tuple, Tried]:
        return _distinct(self.of(c, name) for c in self.cells for name in sides(c.methods)[0])


def best_of(trials: Sequence[Tried]) -> Tried:
    return max(trials, key=lambda tried: tried.val_roc_auc)


def choice_of(trials: Sequence[Tried], chosen: Tried) -> Choice:
    return Choice(
        cell=chosen.cell.number,
        method=chosen.method,
        val_roc_auc=chosen.val_roc_auc,
        trials=len(trials),
    )


def _distinct(trials: Iterable[Tried]) -> dict[tuple, Tried]:
    found: dict[tuple, Tried] = {}
    for tried in trials:
        found.setdefault(tried.identity, tried)
    return found
