"""The stages of a run, as plain functions over frozen records.

    table → split → encoder → Grams → scores → metrics and verdict → run folder

Each stage takes only what its result depends on, and every argument is hashable: settings by
value, records by identity. So `Stages(functools.cache)` lets several specs share their data,
encoders, Grams and baselines. A flow's subclass of `Stages` makes each `step` a task.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import starmap
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.datasets import load_table
from qad_core.data.split import Split, split_table
from qad_core.data.table import Table
from qad_core.encoders import fit_encoder
from qad_core.encoders.columns import ColumnEncoder
from qad_core.numerics.blas import blas_threads
from qad_core.numerics.distances import in_blocks
from qad_core.runs.data_spec import DataSpec
from qad_core.runs.kernels import CircuitKernel, Grams, Kernel
from qad_core.runs.pools import Phase, split_pools
from qad_core.scorers.baselines import BASELINES
from qad_core.scorers.kernel import fit_scorer
from qad_core.scorers.settings import ScoringSpec

R = TypeVar("R")

Wrapper = Callable[[Callable], Callable]


@dataclass(frozen=True, eq=False)
class Encoded:
    """What a detector sees: training rows, and validation rows followed by test rows."""

    train: Floats
    query: Floats


def ingest(*source: Any) -> Table:
    """Load the table of a `DataSpec.source`."""
    return load_table(*source)


def split(table: Table, data: DataSpec, seed: int, phase: Phase | None = None) -> Split:
    """Draw one seed's rows: from the whole table, or from the pools of a sweep's `phase`."""
    if phase:
        return split_pools(table, data, seed, phase)
    return split_table(table, **data.sizes, seed=seed)


def encode(rows: Split, kind: str, width: int, seed: int, rescale: bool = True) -> Encoded:
    columns = ColumnEncoder.fit(rows.train.cells, coded=True)
    used = ~columns.indicator
    train, query = (columns.transform(part)[:, used] for part in (rows.train.cells, rows.query))
    with blas_threads(len(train)):
        encoder = fit_encoder(kind, train, width, seed)
        scale = 1.0 if rescale else encoder.latents.scale
        return Encoded(encoder.transform(train) * scale, encoder.transform(query) * scale)


def kernel(rows: Encoded, which: Kernel, seed: int = 0) -> Grams:
    planned_seconds = 0.0
    if isinstance(which, CircuitKernel):
        planned_seconds = which.plan.seconds + (
            which.measurement.seconds if which.measurement else 0
        )
    with blas_threads(len(rows.train), planned_seconds):
        return which.grams(rows.train, rows.query, seed)


def score(grams: Grams, scorer: str, settings: ScoringSpec, seed: int) -> Floats:
    def scores() -> Floats:
        # A negative eigenvalue shows how much noise the Gram holds. A Gaussian process must allow
        # for that much more, or it fails to factorise or fits the shots.
        own = settings.model_copy(update={"noise": settings.noise + grams.deficit})
        fitted, diagonal = fit_scorer(scorer, grams.train, own, seed), grams.query_diagonal
        if diagonal is not None:
            return fitted.anomaly_scores(grams.query, diagonal)
        return in_blocks(fitted.anomaly_scores, grams.query, len(grams.train))

    with blas_threads(len(grams.train)):
        return _or_stop(scores, f"The scorer {scorer}", seed)


def baselines(rows: Encoded, name: str, settings: ScoringSpec, seed: int) -> Floats:
    scores = partial(BASELINES[name], rows.train, rows.query, settings, seed)
    with blas_threads(len(rows.train)):
        return _or_stop(scores, f"The baseline {name}", seed)


def _or_stop(compute: Callable[[], Floats], method: str, seed: int) -> Floats:
    """Stop the run when a method fails: a verdict without it would favour the other side."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            scores = compute()
    except QadError:
        raise
    except Exception as error:
        raise QadError(
            f"{method} failed on seed {seed} ({type(error).__name__}: {error}), so there is no "
            "verdict. To compare without it, take it out of the spec."
        ) from error
    if not np.isfinite(scores).all():
        raise QadError(
            f"{method} gave non-finite scores on seed {seed}, so there is no verdict. "
            "Look for extremely large values in the data."
        )
    return scores


def gram_bytes(data: DataSpec) -> int:
    """Return the size of one kernel's Grams for one seed."""
    return 8 * data.n_train * (data.n_train + data.n_val + data.n_test)


class Stages:
    """Calls the stage functions, each passed through `wrap` once, and adds up their seconds."""

    def __init__(self, wrap: Wrapper | None = None) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._wrapped: Wrapper = cache(wrap or (lambda stage: stage))

    def seeds_at_once(self, data: DataSpec, n_columns: int) -> int:
        """Return how many seeds go through a stage together; all their Grams are then in memory."""
        return 1

    def map(self, stage: Callable[..., R], calls: Sequence[tuple], label: str = "") -> list[R]:
        """Call a stage once per tuple of arguments. `label` says what the calls have in common."""

        def work() -> list[R]:
            start = perf_counter()
            results = self.each(stage, calls)
            self.seconds[stage.__name__] += perf_counter() - start
            return results

        return self.step(stage.__name__, label, work)

    def each(self, stage: Callable[..., R], calls: Sequence[tuple]) -> list[R]:
        return list(starmap(self._wrapped(stage), calls))

    def step(self, name: str, label: str, work: Callable[[], R]) -> R:
        """Do one named piece of work."""
        return work()

    def call(self, stage: Callable[..., R], *arguments: Any) -> R:
        return self.map(stage, [arguments])[0]
