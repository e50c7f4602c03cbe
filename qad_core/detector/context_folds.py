"""Detection with a context in a file that comes with no known-good rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from qad_core.context.settling import settled_options, times_of
from qad_core.context.step import Context
from qad_core.data.reading import ContextOptions
from qad_core.data.typed import TypedRows
from qad_core.detector.choice import MethodChoice
from qad_core.detector.describing import as_given
from qad_core.detector.detection import Detection, index_of
from qad_core.detector.folds import detect_out_of_fold
from qad_core.detector.held_out import rank_out_of_fold
from qad_core.detector.in_context import ContextModel
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows
from qad_core.pipeline.method import Ranking

_ADAPTING_SHARE, _ADAPTING_ROWS = 0.15, (100, 750)


def detect_in_context(
    rows: Any, options: ContextOptions, settings: DetectorSettings, choice: MethodChoice | None
) -> Detection:
    """Take a series' earliest rows as mostly normal. Other rows are scored out of fold."""
    index, rows = index_of(rows), typed_rows(rows, context=options)
    order, n_head, options = earliest_rows(rows, options)
    if not n_head:
        context, seen = Context.fit(rows, options)
        found = detect_out_of_fold(seen.rows, settings, choice)
        return replace(as_given(found, context, seen, order), index=index)
    settings = settings.model_copy(update={"known_normal": False})
    context, head = Context.fit(rows[order[:n_head]], options)
    model, first = ContextModel.learn(context, head, settings, choice)
    if first is None:
        _, steps = (choice or MethodChoice.of(settings)).settled(head.rows, known_normal=False)
        first = rank_out_of_fold(head.rows, steps, settings.random_state)
        first = first._replace(scores=first.scores * model.method.scorer.unit)
    rest = context.apply(rows[order[n_head:]], context.start, learn=options.adapt)
    later, _ = model.ranked(rest, None)
    seen, ranking = (
        head.followed_by(rest),
        Ranking(*map(np.concatenate, zip(first, later, strict=True))),
    )
    found = model.described(seen, ranking, order, settings)
    note = f"The earliest {n_head:,} rows train, taken as mostly normal. For others, give --train."
    return replace(found, notes=(*found.notes, note), index=index)


def earliest_rows(
    rows: TypedRows, options: ContextOptions
) -> tuple[np.ndarray, int, ContextOptions]:
    """Return the rows' order in time, how many of the first train, and the options for those.

    None train apart if a row's score does not depend on those just before it.
    """
    settled = settled_options(rows, options)
    order, n = np.argsort(times_of(rows, settled.time), kind="stable"), len(rows)
    window = settled.window and (options.window or "auto")
    options = settled.model_copy(update={"window": window or 1})
    if options.adapt and not options.by:
        fewest, most = _ADAPTING_ROWS
        return order, max(min(int(_ADAPTING_SHARE * n), most), min(fewest, n // 2)), options
    return order, n // 3 if window else 0, options
