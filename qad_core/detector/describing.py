"""From what a method says of rows in context, back to the user's own rows and columns."""

from dataclasses import replace

import numpy as np

from qad_core.base.text import count
from qad_core.context.memory import ECHO_WINDOWS
from qad_core.context.step import CYCLE, MEAN, MOVEMENT, NEGATIVE, NEW, Context, InContext
from qad_core.detector.detection import Detection
from qad_core.detector.incidents import Timeline, numbered
from qad_core.detector.reasons import EXPLAINED, rounded

_NEIGHBOURS = 3  # of an entity's rows, within which its alerts merge without a window or a clock
_HOUR = 3600


def as_given(found: Detection, context: Context, seen: InContext, order: np.ndarray) -> Detection:
    """`found` is of `seen.rows`, which are the user's rows at the positions `order`."""
    names, expected = found.leading.copy(), found.expected.copy()
    for output, (name, _) in context.outputs.items():
        names[found.leading == output] = name
    for place in range(1, names.shape[1]):  # Of a column's parts, the first speaks for it.
        again = (names[:, :place] == names[:, place, None]).any(axis=1)
        names[again, place] = expected[again, place] = ""
    wanted = (found.p_values <= EXPLAINED) | found.flags
    for row, place in zip(*np.nonzero(wanted[:, None] & (names != "")), strict=True):
        name, part = context.outputs[found.leading[row, place]]
        if part == NEW:
            expected[row, place] = f"new for this {context.options.by}"
        elif name in context.explained:
            expected[row, place] = _phrase(context, seen, int(row), name, part)
    back, named_first = np.argsort(order), np.argsort(names == "", axis=1, kind="stable")
    described = replace(
        found,
        scores=found.scores[back],
        p_values=found.p_values[back],
        flags=found.flags[back],
        leading=np.take_along_axis(names, named_first, axis=1)[back],
        expected=np.take_along_axis(expected, named_first, axis=1)[back],
        left_out=context.reader.left_out,
        timeline=_timeline(context, seen, back),
        notes=(context.sentence,) * bool(context.sentence),
    )
    return numbered(described)


def _phrase(context: Context, seen: InContext, row: int, name: str, part: str) -> str:
    cell, placed, windows = (row, context.numbers.index(name)), seen.placed, context.windows
    value = seen.source.values[row, context.reader.names.index(name)]

    def text(number: float, of_history: bool = False) -> str:
        if context.histories and placed:
            scaled = number if of_history else placed.centre[cell] + placed.spread[cell] * number
            number = context.histories.unscaled(scaled, cell[1])
        return rounded(number, value)

    if np.isnan(value):
        return "expected a number"
    if part == NEGATIVE:
        return "expected no negative number" if value < 0 else "expected a negative number"
    if windows and seen.windowed and part in ("", MEAN, MOVEMENT, CYCLE):
        own, mean, movement, off_cycle, level = (each[cell] for each in seen.windowed)
        last = f"the last {windows.length:,} rows"
        if part == MOVEMENT:
            less = movement < windows.usual_movement(cell[1])
            return f"{last} moved {'less' if less else 'more'} than usual"
        if part == CYCLE:
            return f"expected about {text(value - off_cycle)} at this time"
        if windows.fixed:
            base, n = value - own, windows.length
            if part == MEAN:
                return f"{last} average {text(base + mean)}, unlike any before"
            before = text(base + (n * mean - own) / (n - 1))
            return f"unlike any before; the rows just before it average {before}"
        if part == MEAN:
            return f"{last} average {text(level + mean)}, expected about {text(level)}"
        return f"expected about {text(level)}"
    if placed is None:
        return "unlike any before"
    if not (n := int(placed.rows[cell])):
        return f"expected about {text(0)}, as its {context.options.by} has no history"
    low, high = text(placed.low[cell], True), text(placed.high[cell], True)
    span = low if low == high else f"{low} to {high}"
    return f"expected {span}, as in {count(n, 'row')} of this {context.options.by}"


def _timeline(context: Context, seen: InContext, back: np.ndarray) -> Timeline:
    options, source = context.options, seen.source
    line = Timeline(seen.times[back], bool(options.time), context.seconds)
    if options.by:
        codes = source.values[:, list(source.kinds).index(options.by)].astype(np.intp)
        _, first, entities = np.unique(seen.entities, return_index=True, return_inverse=True)
        names = tuple(source.categories[options.by][code] for code in codes[first])
        line = replace(line, entities=entities[back], names=names, reach=_NEIGHBOURS)
    if context.windows:
        reach = context.length * (ECHO_WINDOWS if options.adapt else 1)
        return replace(line, reach=reach, pause=context.windows.pause)
    if options.by and context.seconds:
        return replace(line, reach=len(back), pause=_HOUR / context.seconds)
    return line
