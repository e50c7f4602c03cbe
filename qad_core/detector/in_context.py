"""A detector whose method sees each row beside its past."""

from dataclasses import dataclass, fields, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.errors import QadError
from qad_core.base.model_file import model_kind
from qad_core.context.confirmed import Confirmed, comparable
from qad_core.context.memory import Memory, Remembered
from qad_core.context.past import Past
from qad_core.context.reading import rows_as
from qad_core.context.settling import times_of
from qad_core.context.step import Context, InContext
from qad_core.data.reading import ContextOptions, FileOptions
from qad_core.data.typed import TypedRows
from qad_core.detector import conformal
from qad_core.detector.adapting import fit_memory, recall
from qad_core.detector.choice import MethodChoice
from qad_core.detector.describing import as_given
from qad_core.detector.detection import Detection, index_of
from qad_core.detector.model import DetectorModel
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.reading import typed_rows
from qad_core.encoders.rows import as_rows
from qad_core.pipeline.method import Ranking


@dataclass(frozen=True, eq=False)
class ScoringState:
    """What the rows that a model has scored leave for the next."""

    past: Past
    recent: Remembered | None
    last_batch: str
    """A hash of the latest rows, to tell if they come again."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ContextModel(DetectorModel):
    kind: ClassVar[str] = "context detector"

    context: Context
    training_hash: str
    memory: Memory | None = None
    """With `adapt` and no `by`, it scores in place of the method's scorer."""
    confirmed: Confirmed | None = None
    state: ScoringState | None = None
    """None until rows have been scored."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if tuple(self.context.outputs) != self.method.columns.names:
            raise ValueError("its method does not match its context")
        if self.state:
            self.context.check(self.state.past)
            if self.memory and self.state.recent:
                self.memory.check(self.state.recent)

    @classmethod
    def learn(
        cls,
        context: Context,
        seen: InContext,
        settings: DetectorSettings,
        choice: MethodChoice | None,
    ) -> tuple[Self, Ranking | None]:
        """Fit on what `Context.fit` gave. A memory also returns its ranking of those rows."""
        memory = ranking = None
        if context.options.adapt and not context.options.by:
            plain, memory, ranking = fit_memory(context, seen, settings, choice)
        else:
            plain = DetectorModel.fit(seen.rows, settings, choice)
        parts = {field.name: getattr(plain, field.name) for field in fields(plain)}
        return cls(
            **parts, context=context, training_hash=_hash(seen.source), memory=memory
        ), ranking

    @property
    def columns(self) -> ColumnEncoder:
        return self.context.reader

    @property
    def training_cells(self) -> Floats:
        return self.context.sample

    @property
    def remembers(self) -> bool:
        """Whether scored rows change the scores of later ones."""
        return bool(self.context.windows or self.context.options.adapt)

    def remembering(self, reading: FileOptions) -> Self:
        reader = replace(self.columns, reading=reading)
        return replace(self, context=replace(self.context, reader=reader))

    def anomaly_scores(self, rows: Any) -> Floats:
        return self.detect(rows).scores

    def detect(self, rows: Any, **rates: float | None) -> Detection:
        """Score rows as the next to come, and leave this model as it is."""
        return self.advance(rows, **rates)[0]

    def advance(
        self,
        rows: Any,
        *,
        false_alarm_rate: float | None = None,
        false_discovery_rate: float | None = None,
    ) -> tuple[Detection, Self]:
        """Score rows in order of time, and return the model with them behind it too."""
        settings = self.settings.with_rates(false_alarm_rate, false_discovery_rate)
        context, typed = self.context, rows_as(self.columns, as_rows(rows))
        times = times_of(typed, context.options.time)
        order = np.argsort(times, kind="stable")
        state, notes = self._state_before(typed, times)
        seen = context.apply(typed[order], state.past, learn=context.options.adapt)
        ranking, recent = self.ranked(seen, state.recent)
        found = self.described(seen, ranking, order, settings)
        found = replace(found, index=index_of(rows), notes=(*found.notes, *notes))
        if not self.remembers or seen.past.end < self.end:
            return found, self
        return found, replace(self, state=ScoringState(seen.past, recent, _hash(typed)))

    def ranked(
        self, seen: InContext, recent: Remembered | None
    ) -> tuple[Ranking, Remembered | None]:
        if self.memory:
            return recall(self.method, self.memory, seen, recent)
        ranking = self.method.rank(seen.rows)
        if self.confirmed:
            scores = self.confirmed.lowered(seen.rows, *ranking, self.method.rank)
            ranking = ranking._replace(scores=scores)
        return ranking, None

    def described(
        self, seen: InContext, ranking: Ranking, order: np.ndarray, settings: DetectorSettings
    ) -> Detection:
        context, m = self.context, len(self.calibration)
        parts = enumerate(context.outputs.values())
        skip = [i for i, (name, part) in parts if part or name in context.explained]
        found = as_given(self._judged(seen.rows, ranking, settings, skip), context, seen, order)
        leaders = conformal.leaders(found.p_values, found.leading, m, settings)
        drift = found.drift and conformal.drift(found.p_values, m, settings, leaders=leaders)
        return replace(found, drift=drift)

    def has_just_scored(self, rows: Any) -> bool:
        """Tell whether these are the latest rows again. A single reading may well repeat."""
        typed = rows_as(self.columns, as_rows(rows))
        telling = len(typed) > 1 or bool(self.context.options.time)
        return telling and self.state is not None and self.state.last_batch == _hash(typed)

    @property
    def end(self) -> float:
        """The latest time that it has seen."""
        return (self.state.past if self.state else self.context.start).end

    def _state_before(self, rows: TypedRows, times: Floats) -> tuple[ScoringState, list[str]]:
        context, timed = self.context, bool(self.context.options.time)
        state = self.state or ScoringState(context.start, None, "")
        if not self.remembers:
            return state, []
        # Without times, the training rows are known by their cells.
        n = 0 if timed else int(context.start.end)
        if context.is_replay(times) or (
            0 < n <= len(rows) and _hash(rows[:n]) == self.training_hash
        ):
            note = "These rows start before the training rows end, so they start a new series."
            return ScoringState(context.start.rewound(), None, ""), [note]
        if not timed or times.min() >= self.end:
            return state, []
        late = int((times < self.end).sum())
        return state, [
            f"Rows that are older than some already scored count as they come: {late:,}."
        ]


def fit_detector(
    rows: Any,
    settings: DetectorSettings | None = None,
    choice: MethodChoice | None = None,
    options: ContextOptions | None = None,
    confirmed: Any = None,
) -> DetectorModel:
    """Fit a model, which has a context if the options ask for one or rows were confirmed normal."""
    options, settings = options or ContextOptions(), settings or DetectorSettings()
    if not options.context and confirmed is None:
        return DetectorModel.fit(rows, settings, choice)
    context, seen = Context.fit(typed_rows(rows, context=options), options)
    model, _ = ContextModel.learn(context, seen, settings, choice)
    return model if confirmed is None else _confirming(model, seen, confirmed)


def load_detector(path: Path | str) -> DetectorModel:
    return (ContextModel if model_kind(path) == ContextModel.kind else DetectorModel).load(path)


def _hash(rows: TypedRows) -> str:
    return blake2b(np.ascontiguousarray(comparable(rows)).data, digest_size=16).hexdigest()


def _confirming(model: ContextModel, training: InContext, confirmed: Any) -> ContextModel:
    context = model.context
    if context.windows or model.memory:
        raise QadError(
            "Single rows cannot be confirmed in a series, as they come without the rows before "
            "them. Leave out --confirmed, and add that whole stretch to the training rows."
        )
    rows = rows_as(model.columns, as_rows(confirmed))
    start = context.start.widened_to(context.apply(rows, context.start, learn=True).past)
    seen = context.apply(rows, start, learn=False).rows
    ordinary = float(np.quantile(model.calibration, 0.9))
    inputs = tuple(name for name, _ in context.outputs.values())
    kept = Confirmed.fit(seen, model.method.rank, training.rows, ordinary, inputs)
    return replace(model, context=replace(context, start=start), confirmed=kept)
