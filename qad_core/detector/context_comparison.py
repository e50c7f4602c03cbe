"""Given labels: a detector with a context beside its rivals, which all see the same context."""

from dataclasses import replace
from typing import Any

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.context.blocks import block_numbers
from qad_core.context.reading import rows_as
from qad_core.context.settling import times_of
from qad_core.context.step import Context, InContext
from qad_core.data.reading import ContextOptions
from qad_core.data.table import check_labels
from qad_core.detector.choice import MethodChoice
from qad_core.detector.comparison import compare
from qad_core.detector.context_folds import earliest_rows
from qad_core.detector.detection import Detection
from qad_core.detector.in_context import ContextModel
from qad_core.detector.records import DetectorComparison
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows
from qad_core.pipeline.methods import twins


def compare_in_context(
    rows: Any,
    labels: np.ndarray,
    detection: Detection,
    settings: DetectorSettings,
    train: Any,
    choice: MethodChoice,
    options: ContextOptions,
) -> DetectorComparison:
    """As `compare`. A series' earliest rows, if they trained, are left out of every figure."""
    if train is None:
        rows = typed_rows(rows, context=options)
        order, n_head, options = earliest_rows(rows, options)
        context, training = Context.fit(rows[order[: n_head or None]], options)
        order, settings = order[n_head:], settings.model_copy(update={"known_normal": False})
        apart = bool(n_head)
    else:
        context, training = Context.fit(typed_rows(train, context=options), options)
        rows, apart = rows_as(context.reader, rows), True
        order = np.argsort(times_of(rows, context.options.time), kind="stable")
    seen = training
    if apart:
        past = context.past_before(times_of(rows[order], context.options.time))
        seen = context.apply(rows[order], past, learn=options.adapt)
    check_labels(labels := labels[order])
    found = replace(detection, scores=detection.scores[order], flags=detection.flags[order])
    blocks = block_numbers(labels, seen.entities, context.length)
    scores = None
    if options.adapt and not options.by:
        scores = _adapting_twins(context, training, seen, settings, choice)
    learned = training.rows if apart else None
    return compare(seen.rows, labels, found, settings, learned, choice, blocks, scores)


def _adapting_twins(
    context: Context,
    training: InContext,
    seen: InContext,
    settings: DetectorSettings,
    choice: MethodChoice,
) -> dict[str, Floats]:
    """A classical detector that cannot adapt is no fair rival, so only the twins are."""
    choice, steps = choice.settled(training.rows, settings.known_normal)
    scores = {}
    for prefix, twin in twins(steps).items():
        other = replace(choice, name=f"{prefix}:{steps.scorer.name}", steps=twin)
        model, _ = ContextModel.learn(context, training, settings, other)
        scores[model.name] = model.ranked(seen, None)[0].scores
    return scores
