"""From a request's body to its answer's. It is bytes to bytes, so any process can do it."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from qad_app.service.records import (
    MOST_ROWS,
    BadRow,
    Cell,
    Classifications,
    Classified,
    Row,
    RowOptions,
    Score,
    Scores,
)
from qad_app.service.series import RunningSeries
from qad_core.base.errors import QadError
from qad_core.base.text import printable
from qad_core.context.reading import rows_as
from qad_core.context.settling import times_of
from qad_core.data.columns import column_key
from qad_core.data.kinds import named_as_identifier
from qad_core.detector.in_context import ContextModel
from qad_core.detector.model import DetectorModel
from qad_core.scoring.models import classify

if TYPE_CHECKING:
    from qad_core.variational.model import ClassifierModel

    Model = DetectorModel | ClassifierModel

_CHECKED_AT_ONCE = 64
_NESTED = frozenset([list, dict])


class ScoringRequest(NamedTuple):
    chunks: list[bytes]
    """The body as it arrived. Joining a large one would hold Python's lock for milliseconds."""
    is_batch: bool
    options: RowOptions


class ScoringReply(NamedTuple):
    body: bytes
    outcomes: Counter[str]
    """How many rows were `flagged`, `not_flagged`, `classified` or `bad`."""


def answer(
    model: "Model", request: ScoringRequest, series: RunningSeries | None = None
) -> ScoringReply:
    """Raise `QadError` for a bad request, of which no row is then scored."""
    rows, options = _rows_of(request), request.options
    if paths := [name for name in model.columns.names if "." in name]:
        rows = [_with_nested(row, paths) if isinstance(row, dict) else row for row in rows]
    if options.bad_rows == "report":
        errors = _errors(model, rows, options)
    else:
        errors = {}
        _check_shapes(model, rows, 0, options)
    found = _score(model, [row for i, row in enumerate(rows) if i not in errors], options, series)
    scored = iter(found.rows)
    answers: list[Any] = [
        BadRow(error=errors[i]) if i in errors else next(scored) for i in range(len(rows))
    ]
    names = (options.id,) if options.id else ("id", id_column(model))
    for row, own in zip(rows, answers, strict=True):
        if isinstance(row, dict) and (key := _key_named(tuple(row), names)) is not None:
            own.id = _echoed(row[key])
    found.rows = answers
    body = (found if request.is_batch else answers[0]).model_dump_json(exclude_unset=True)
    return ScoringReply(body.encode(), Counter(map(_outcome, answers)))


def warm_up(model: "Model") -> None:
    """Load or compile the code that scores, ahead of the first request."""
    row: Row = dict.fromkeys(model.columns.names)
    if time := _time_column(model):
        row[time] = "2000-01-01" if model.columns.kinds[time] == "date" else 0
    _score(model, [row], RowOptions())


def _time_column(model: "Model") -> str | None:
    return model.context.options.time if isinstance(model, ContextModel) else None


def id_column(model: "Model") -> str:
    """The identifier that the training rows had, if they had just one."""
    names = list(filter(named_as_identifier, model.columns.left_out))
    return names[0] if len(names) == 1 else "id"


def _score(
    model: "Model", rows: list[Row], options: RowOptions, series: RunningSeries | None = None
) -> Scores | Classifications:
    """The service's one call to a model."""
    if isinstance(model, DetectorModel):
        if not rows:
            return Scores(rows=[], drift=None)
        found = (series or model).detect(
            rows, **options.model_dump(exclude=set(RowOptions.model_fields))
        )
        arrays = found.scores, found.p_values, found.flags, found.leading, found.expected
        columns = (array.tolist() for array in arrays)
        return Scores(
            rows=[
                Score(
                    score=score,
                    p_value=p,
                    flag=flag,
                    leading=list(filter(None, names)),
                    expected=list(filter(None, phrases)),
                )
                for score, p, flag, names, phrases in zip(*columns, strict=True)
            ],
            drift=found.drift,
        )
    if not rows:
        return Classifications(rows=[])
    labels, probabilities = classify(model, rows)
    classes = list(map(str, model.classes))
    return Classifications(
        rows=[
            Classified(label=label, probabilities=dict(zip(classes, row, strict=True)))
            for label, row in zip(labels, probabilities.tolist(), strict=True)
        ]
    )


def _rows_of(request: ScoringRequest) -> list[Any]:
    try:
        body = json.loads(b"".join(request.chunks))
    except (ValueError, RecursionError) as error:
        raise QadError(f"The body is not valid JSON: {error}.") from None
    if not request.is_batch:
        return [body]
    if not (isinstance(body, dict) and list(body) == ["rows"] and isinstance(body["rows"], list)):
        raise QadError('The body must be {"rows": [...]}, with no other key.')
    if not 1 <= len(body["rows"]) <= MOST_ROWS:
        raise QadError(
            f"A batch takes 1 to {MOST_ROWS:,} rows, and this has {len(body['rows']):,}."
        )
    return list(body["rows"])


def _with_nested(row: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """As in JSON lines, {"a": {"b": 1}} gives the column `a.b`, and {"a": null} leaves it empty."""
    found = {}
    for path in paths:
        value: Any = row
        rest = path
        while isinstance(value, dict) and rest not in value and "." in rest:
            key, _, rest = rest.partition(".")
            value = value.get(key, {})
        if value is None or (isinstance(value, dict) and rest in value):
            found[path] = None if value is None else value[rest]
    return row | found


def _check_shapes(model: "Model", rows: Sequence[Any], first_row: int, options: RowOptions) -> None:
    for number, row in enumerate(rows, first_row + 1):
        if not isinstance(row, dict):
            raise QadError(f"Data row {number:,} must be an object with a value for each column.")
        if not _NESTED.isdisjoint(map(type, row.values())):
            nested = tuple(key for key, cell in row.items() if type(cell) in _NESTED)
            if name := _key_named(nested, tuple(model.columns.names)):
                raise QadError(
                    f"Data row {number:,}, column {name[:40]!r}, holds a list or an object. "
                    "Give a number, text, true, false or null."
                )
        if options.id and _key_named(tuple(row), (options.id,)) is None:
            raise QadError(f"Data row {number:,} has no {options.id[:40]!r}, which `?id=` names.")


def _errors(model: "Model", rows: list[Any], options: RowOptions) -> dict[int, str]:
    """Say what is wrong with each bad row, by its position. This reads rows, and scores none."""

    def error_in(start: int, stop: int) -> str:
        try:
            _check_shapes(model, rows[start:stop], start, options)
            model.columns.read(rows[start:stop], start)
            if time := _time_column(model):
                times_of(rows_as(model.columns, rows[start:stop]), time, first_row=start)
        except QadError as error:
            return printable(str(error))
        return ""

    return {
        i: error
        for start in range(0, len(rows), _CHECKED_AT_ONCE)
        if error_in(start, stop := min(start + _CHECKED_AT_ONCE, len(rows)))
        for i in range(start, stop)
        if (error := error_in(i, i + 1))
    }


@lru_cache(maxsize=16)
def _key_named(keys: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    """Return the key that is the first of these names, spelt as a column may be."""
    spelt = {column_key(key): key for key in keys}
    return next((spelt[name] for name in map(column_key, names) if name in spelt), None)


def _echoed(cell: Any) -> Cell:
    if isinstance(cell, str):  # JSON may carry half a surrogate pair, which UTF-8 cannot.
        return cell.encode(errors="replace").decode()
    return None if type(cell) in _NESTED else cell


def _outcome(row: Score | Classified | BadRow) -> str:
    if isinstance(row, Score):
        return "flagged" if row.flag else "not_flagged"
    return "bad" if isinstance(row, BadRow) else "classified"
