"""A method's steps on one seed's rows, as plain functions over frozen records.

Each stage takes only what its result depends on, and every argument is hashable: steps by value,
records by identity. So a cache around them lets methods, and specs, share encoders and Grams.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows
from qad_core.numerics.blas import blas_threads
from qad_core.pipeline.encoding import EncoderStep, Encoding
from qad_core.pipeline.kernel_steps import Grams, KernelStep
from qad_core.pipeline.neighbours import Neighbours
from qad_core.pipeline.scoring import ScorerStep
from qad_core.scorers.inputs import Features, KernelValues, Training


class SeedRows(Protocol):
    """It may also have `anomalies`: labelled rows to learn from, typed as the training rows are."""

    @property
    def training(self) -> TypedRows: ...

    @property
    def query(self) -> Any:
        """The rows to score, in any form that a `ColumnEncoder` takes."""


@dataclass(frozen=True, eq=False)
class Encoded:
    encoding: Encoding
    training: Training
    query: Features


def encode(rows: SeedRows, step: EncoderStep, seed: int) -> Encoded:
    with blas_threads(len(rows.training)):
        encoding, training = step.fit(rows.training, seed)
        training = encoding.with_anomalies(training, getattr(rows, "anomalies", None))
        return Encoded(encoding, training, encoding.features(encoding.columns.read(rows.query)))


def kernel(rows: Encoded, step: KernelStep, seed: int) -> Grams:
    if not rows.training.latents.size:  # No column varies, which only the detector can take.
        return Grams(np.empty((0, 0)), np.empty((0, 0)))
    return step.grams(rows.training, rows.query.latents, seed)


def score(grams: Grams, rows: Encoded, step: ScorerStep, seed: int) -> Floats:
    def scores() -> Floats:
        near = Neighbours.of(grams.kernel, training := rows.training)
        fitted = step.fit(training, rows.encoding.columns, grams.train, grams.deficit, seed, near)
        if near:
            return fitted.score(rows.query, near(rows.query.latents)).scores
        used = grams.of_first(len(step.landmarks(rows.training)))
        own = used.query_diagonal, used.train.diagonal()
        values = KernelValues(used.query, lambda: used.train, *own) if used.train.size else None
        return fitted.score(rows.query, values).scores

    with blas_threads(len(grams.train)):
        return _or_stop(scores, f"The scorer {step.name}", seed)


def baselines(rows: Encoded, step: ScorerStep, seed: int) -> Floats:
    def scores() -> Floats:
        fitted = step.fit(rows.training, rows.encoding.columns, np.empty((0, 0)), 0.0, seed)
        return fitted.score(rows.query, None).scores

    with blas_threads(len(rows.training.latents)):
        return _or_stop(scores, f"The baseline {step.name}", seed)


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
