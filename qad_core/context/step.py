"""`Context`: fitted once, it turns rows and their past into the rows that a method sees."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from qad_core.base.arrays import Floats, Integers
from qad_core.base.errors import QadError
from qad_core.context.histories import (
    BEYOND,
    NOBODY,
    Histories,
    Placed,
    first_sightings,
    hashed,
    is_habit,
    level_pairs,
)
from qad_core.context.past import Past
from qad_core.context.settling import seconds_per_unit, settled_options, times_of
from qad_core.context.windows import Windowed, Windows
from qad_core.data.columns import list_names
from qad_core.data.reading import ContextOptions
from qad_core.data.typed import Kind, TypedRows
from qad_core.encoders.columns import ColumnEncoder

NEGATIVE, NEW = "negative", "new"
MEAN, MOVEMENT, CYCLE = "mean", "movement", "off its cycle"

_FOLDS, _SAMPLED = 10, 2000


class InContext(NamedTuple):
    """Rows in order of time, as a method sees them, and what they were held against."""

    rows: TypedRows
    source: TypedRows
    entities: Integers
    times: Floats
    placed: Placed | None
    windowed: Windowed | None
    past: Past
    """After these rows."""

    def followed_by(self, later: "InContext") -> "InContext":
        """Join two parts of the same typed rows."""

        def joined(first: Any, second: Any) -> Any:
            if isinstance(first, TypedRows):
                return replace(first, values=np.concatenate([first.values, second.values]))
            if isinstance(first, Placed | Windowed):
                return type(first)(*map(joined, first, second))
            return np.concatenate([first, second]) if isinstance(first, np.ndarray) else second

        return InContext(*map(joined, self, later))


@dataclass(frozen=True, eq=False)
class Context:
    options: ContextOptions
    """With the columns as the rows spell them, and the window as a number of rows."""
    reader: ColumnEncoder
    seconds: float | None
    """In one unit of the time column, if that tells the day."""
    histories: Histories | None
    signed: tuple[str, ...]
    """The amounts whose sign gets a column, since their history is of their size."""
    habits: tuple[str, ...]
    """The categories in which entities keep to their own levels."""
    windows: Windows | None
    gap: int
    """How many rows, of all entities, a window spans. A split leaves that many out."""
    start: Past
    """What the training rows left."""
    sample: Floats
    """Some training rows as `reader` reads them, to show drift against."""

    def __post_init__(self) -> None:
        width = len(self.numbers)
        if (self.histories and len(self.histories.units) != width) or (
            self.windows and len(self.windows.levels) != width
        ):
            raise ValueError("its context does not match its columns")
        self.check(self.start)

    def check(self, past: Past) -> None:
        if past.tails.values.shape[1:] != (len(self.numbers), self.length):
            raise ValueError("its past does not match its columns")

    @classmethod
    def fit(cls, rows: TypedRows, options: ContextOptions) -> tuple[Self, InContext]:
        """Return the step, and the training rows, each placed without its own help."""
        options = settled_options(rows, options)
        rows = rows[np.argsort(times_of(rows, options.time), kind="stable")]
        times, reader = times_of(rows, options.time), ColumnEncoder.fit(rows)
        names = _numbers(reader, options)
        seconds = seconds_per_unit(rows, options.time)
        past = Past.empty(len(names), 0)
        sample = reader.read(rows[np.random.default_rng(0).permutation(len(rows))[:_SAMPLED]])
        context = cls(options, reader, seconds, None, (), (), None, 0, past, sample)
        numbers, entities = _cells(rows, names), context._entities(rows, past)[1]
        if options.by:
            histories = Histories.fit(numbers, entities)
            signed = tuple(name for name, unit in zip(names, histories.units, strict=True) if unit)
            others = (name for name in rows.categories if name != options.by)
            habits = tuple(n for n in others if is_habit(_cells(rows, [n])[:, 0], entities))
            context = replace(context, histories=histories, signed=signed, habits=habits)
        if isinstance(length := options.window, int):
            if not names:
                raise QadError("A window needs a column of numbers. Leave out --window.")
            if placed := context.apply(rows, past, learn=True).placed:
                numbers = placed.place
            clock = None if seconds is None else times * seconds
            windows = Windows.fit(
                numbers, entities, times, clock, length, options.adapt and not options.by
            )
            if options.adapt and options.by:
                windows = windows.following()
            past = Past.empty(len(names), length)
            context = replace(context, windows=windows, gap=_span(entities, length), start=past)
        found = context.apply(rows, past, learn=True)
        if options.by and not context.ordered:
            found = context._among_each_other(found)
        return replace(context, start=found.past), found

    @property
    def ordered(self) -> bool:
        """Whether rows come one after another: by their times, or else as they are given."""
        return bool(self.options.time or self.windows or self.options.adapt)

    @property
    def sentence(self) -> str:
        """Say what a row is compared with."""
        options, windows, said = self.options, self.windows, []
        if options.by:
            said += [f"A row is judged against the history of its {options.by!r}."]
        if windows:
            order = f"by {options.time!r}" if options.time else "as they are given"
            said += [f"Rows are judged in windows of {self.length:,}, in order {order}."]
            for words, which in (
                ("A daily or weekly cycle is expected in", np.asarray(windows.cycles.any(axis=1))),
                ("These wander, so only their sudden changes count:", windows.wanders),
            ):
                if names := [name for name, own in zip(self.numbers, which, strict=True) if own]:
                    said += [f"{words} {list_names(names)}."]
        elif options.time and not options.by:
            said += ["Each row is judged without those just before it. For a series, see --window."]
        if options.adapt:
            said += ["Scored rows join the reference."]
        return " ".join(said)

    @property
    def length(self) -> int:
        return self.windows.length if self.windows else 0

    @cached_property
    def numbers(self) -> list[str]:
        return _numbers(self.reader, self.options)

    @cached_property
    def explained(self) -> set[str]:
        """The columns whose reasons come from the past, and not from similar training rows."""
        return set(self.numbers if self.histories or self.windows or self.options.adapt else ())

    @cached_property
    def outputs(self) -> dict[str, tuple[str, str]]:
        """The columns that a method sees, each with its input column and its part of that.

        A column's parts are neighbours, and so get neighbouring qubits.
        """
        options, outputs = self.options, {}
        for name in self.reader.names:
            parts = [""]
            if name == options.by or (name == options.time and not self._time_is_a_column):
                parts = []
            elif name in self.habits:
                parts += [NEW]
            elif name in self.numbers:
                parts += [BEYOND] * bool(self.histories) + [NEGATIVE] * (name in self.signed)
                if self.windows:
                    windows, i = self.windows, self.numbers.index(name)
                    parts += [MEAN] * (not windows.wanders[i]) + [MOVEMENT]
                    parts += [CYCLE] * bool(windows.fixed and windows.cycles[i].any())
            for part in parts:
                output = f"{name} ({part})" if part else name
                while part and (output in self.reader.kinds or output in outputs):
                    output += "'"
                outputs[output] = name, part
        if not outputs:
            raise QadError("No column is left to use, apart from those of --by and --time.")
        return outputs

    @property
    def _time_is_a_column(self) -> bool:
        """The hour of an order says something about it. A series has its cycle taken out."""
        is_date = self.reader.kinds[str(self.options.time)] == "date"
        return is_date and not self.windows and not self.options.adapt

    def past_before(self, times: Floats) -> Past:
        """Rows that start before the training rows end must not have those in their windows."""
        return self.start.rewound() if self.is_replay(times) else self.start

    def is_replay(self, times: Floats) -> bool:
        return bool(self.options.time) and times.min(initial=np.inf) < self.start.end

    def apply(self, rows: TypedRows, past: Past, *, learn: bool) -> InContext:
        """Take rows in order of time. With `learn`, they join their entities' histories."""
        past, entities = self._entities(rows, past)
        times = times_of(rows, self.options.time, max(past.end, 0))
        numbers, placed, windowed = _cells(rows, self.numbers), None, None
        parts = {NEGATIVE: (numbers < 0) * 1.0}
        if self.histories:
            placed = self.histories.place(numbers, entities, past.totals, learn)
            numbers, parts[BEYOND] = placed.place, placed.beyond
        if self.windows:
            clock = None if self.seconds is None else times * self.seconds
            windowed = self.windows.apply(numbers, entities, times, clock, past.tails)
            numbers, parts[MEAN], parts[MOVEMENT], parts[CYCLE], _ = windowed
        parts[""] = numbers
        news, past = self._new_levels(rows, entities, past, learn)
        values, kinds = np.empty((len(rows), len(self.outputs))), dict[str, Kind]()
        places = {name: i for i, name in enumerate(self.numbers)}
        inputs = {name: i for i, name in enumerate(rows.kinds)}
        for i, (output, (name, part)) in enumerate(self.outputs.items()):
            kinds[output] = "number" if part else rows.kinds[name]
            if name in places:
                values[:, i] = parts[part][:, places[name]]
            else:
                values[:, i] = news[name] if part else rows.values[:, inputs[name]]
        categories = {name: texts for name, texts in rows.categories.items() if name in kinds}
        seen = TypedRows(values, kinds, categories, tuple(kinds), gap=self.gap)
        past = replace(past, end=float(times.max(initial=past.end)))
        return InContext(seen, rows, entities, times, placed, windowed, past)

    def _entities(self, rows: TypedRows, past: Past) -> tuple[Past, Integers]:
        by = self.options.by
        past, places = past.with_entities(rows.categories[by] if by else ("",))
        codes = _cells(rows, [by])[:, 0] if by else np.zeros(len(rows))
        return past, places[codes.astype(np.intp)]

    def _new_levels(
        self, rows: TypedRows, entities: Integers, past: Past, learn: bool
    ) -> tuple[dict[str, Floats], Past]:
        """A level that is new to its entity is the more surprising, the longer that history."""
        if not self.habits:
            return {}, past
        by, before = str(self.options.by), past.rows[entities]
        if learn:
            order = np.argsort(entities, kind="stable")
            before[order] += np.arange(len(order)) - entities[order].searchsorted(entities[order])
            np.add.at(past.rows, entities, 1)
        own = hashed(rows.categories[by])[_cells(rows, [by])[:, 0].astype(np.intp)]
        news, added = {}, []
        for salt, name in enumerate(self.habits):
            pairs = level_pairs(_cells(rows, [name])[:, 0], rows.categories[name], own, salt)
            new = past.pairs.searchsorted(pairs) == past.pairs.searchsorted(pairs, "right")
            if learn:
                new &= first_sightings(pairs)
                added.append(pairs[new])
            news[name] = np.log1p(before) * (new & (entities != NOBODY))
        known = np.sort(np.concatenate([past.pairs, *added]), kind="stable")
        return news, replace(past, pairs=known)

    def _among_each_other(self, found: InContext) -> InContext:
        """Rows in no order are each held against their entity's others, a tenth at a time."""
        assert found.placed
        rows, empty = found.source, Past.empty(len(self.numbers), 0)
        for fold in range(_FOLDS):
            held = np.arange(len(rows)) % _FOLDS == fold
            others = self.apply(rows[~held], empty, learn=True).past
            own = self.apply(rows[held], others, learn=False)
            assert own.placed
            found.rows.values[held] = own.rows.values
            for whole, part in zip(found.placed, own.placed, strict=True):
                whole[held] = part
        return found


def _numbers(reader: ColumnEncoder, options: ContextOptions) -> list[str]:
    return [
        name for name, kind in reader.kinds.items() if kind == "number" and name != options.time
    ]


def _cells(rows: TypedRows, names: list[str]) -> Floats:
    places = {name: i for i, name in enumerate(rows.kinds)}
    return rows.values[:, [places[name] for name in names]]


def _span(entities: Integers, length: int) -> int:
    order = np.argsort(entities, kind="stable")
    same = entities[order][length:] == entities[order][:-length]
    spans = (order[length:] - order[:-length])[same]
    return int(min(np.median(spans), max(len(entities) // 10, length))) if len(spans) else length
