"""Measure cells on validation rows. A batch carries its own rows, so any machine can do it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from qad_core.base.errors import QadError
from qad_core.data.split import Split
from qad_core.evaluation.metrics import curve
from qad_core.pipeline.kernel_steps import Grams
from qad_core.pipeline.stages import kernel, score
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.pipeline import score_splits
from qad_core.runs.planning import plan_methods
from qad_core.runs.records import PlannedMethods
from qad_core.runs.stages import Stages, gram_bytes
from qad_core.sweeps.grid import Cell

SHARED_GRAM_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class Work:
    """Cells to measure for one seed, with that seed's training and validation rows."""

    seed: int
    cells: Sequence[Cell]
    splits: Mapping[DataSpec, Split]
    widths: Mapping[int, int]  # the encoder's, by cell


@dataclass(frozen=True)
class Outcome:
    """One cell's result for one seed, or the reason why there is none."""

    cell: int
    seed: int
    result: dict[str, Any] = field(default_factory=dict)  # `metrics` and `kernels`
    seconds: dict[str, float] = field(default_factory=dict)
    error: str | None = None


def measure(batch: Sequence[Work]) -> Iterator[Outcome]:
    """Yield each result as it is ready. One seed's cells share encoders, Grams and baselines."""
    planned = cache(_plan)
    for work in batch:
        n_grams = SHARED_GRAM_BYTES // max(map(gram_bytes, work.splits))
        stages = Stages(partial(_shared, n_grams=n_grams))
        for cell in work.cells:
            rows, stages.seconds = work.splits[cell.spec.data], defaultdict(float)
            try:
                methods = planned(cell, work.widths[cell.number])
                [scored] = score_splits(methods, {work.seed: rows}, stages)
            except Exception as error:
                yield Outcome(cell.number, work.seed, error=describe(error))
                continue
            val, efficiency = scored.trial.val, cell.spec.data.signal_efficiency
            curves = {name: curve(val.labels, scores) for name, scores in val.scores.items()}
            metrics = {
                name: (c.roc_auc(), c.average_precision(), c.false_alarm_rate_at(efficiency))
                for name, c in curves.items()
            }
            result = {"metrics": metrics, "kernels": scored.kernels}
            yield Outcome(cell.number, work.seed, result, dict(stages.seconds))


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, QadError) else f"{type(error).__name__}: {error}"


def _plan(cell: Cell, width: int) -> PlannedMethods:
    return plan_methods(cell.spec, width, cell.rbf_scale)


def _shared(stage: Callable, n_grams: int) -> Callable:
    """Keep a stage's results: the latest `n_grams` Grams with their scores, and all the rest."""
    if stage is kernel:
        return lru_cache(n_grams)(stage)
    if stage is not score:
        return cache(stage)
    kept: WeakKeyDictionary[Grams, dict] = WeakKeyDictionary()

    def shared_score(grams: Grams, *settings: Any) -> Any:
        scores = kept.setdefault(grams, {})
        if settings not in scores:
            scores[settings] = stage(grams, *settings)
        return scores[settings]

    return shared_score
