"""Prefect's `flow`, with what every form of qad's needs."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from inspect import signature
from pathlib import PurePath
from typing import Any, ParamSpec, cast

import prefect
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Failed

from qad_core.base.errors import QadError
from qad_core.base.text import printable
from qad_core.data.reading import Reading
from qad_flows.client import FROM_A_PROGRAM

P = ParamSpec("P")

_RANDOM_NAME = re.compile(r"[a-z]+-[a-z]+|[A-Z][a-z]+-[A-Z][a-z]+")  # the server's, or the UI's
_SUBJECTS = "goal", "resume", "machine", "flavor", "repeat", "from_run", "file", "data"
_PLACES = {"out", "folder", "runs", "scores", "model", "report", "purpose", "llm_url"}
_LONGEST_NAME = 80
# Options such as `--data FILE --label COLUMN`. A whole command, in backticks, is left as it is.
_OPTIONS = re.compile(r"`qad [^`]*`|(?<![\w'\"-])--[a-z][a-z-]*(?: [A-Z]{3,}\b)?(?: (?=--))?")
_RENAMED = {  # An option's field is the first of these that a form has.
    "set": ["spec"],
    "dask": ["dask_address"],
    "from": ["from_run"],
    "out": ["out", "scores", "model"],
}


def flow(
    *, name: str, description: str | None = None, required: Collection[str] = ()
) -> Callable[[Callable[P, State]], "prefect.Flow[P, State]"]:
    """Make a flow whose runs get a telling name, and whose errors name the form's fields.

    A `QadError` fails the run with its cause alone. `required` names the fields that a person
    must fill in although they have a default, which is there for programs.
    """

    def decorate(function: Callable[P, State]) -> "prefect.Flow[P, State]":
        form = signature(function)
        defaults = {key: field.default for key, field in form.parameters.items()}

        @wraps(function)
        def from_form(*arguments: Any, **values: Any) -> State:
            context = FlowRunContext.get()
            typed = not (context and context.flow_run and FROM_A_PROGRAM in context.flow_run.labels)
            given = form.bind(*arguments, **values).arguments
            try:
                state = function(**_as_meant(given, defaults) if typed else given)  # type: ignore[call-arg]
            except QadError as error:
                state = Failed(message=str(error))
            if typed and state.message and state.is_failed():
                state.message = in_terms_of_fields(state.message, defaults)
            return state

        made = prefect.flow(
            name=name,
            description=description,
            flow_run_name=lambda: run_name(flow_run.name, flow_run.parameters, defaults),
        )(from_form)
        made.parameters.required += required
        return cast("prefect.Flow[P, State]", made)

    return decorate


def _as_meant(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A text field that was emptied takes its default."""
    trimmed = {key: _trimmed(value) for key, value in values.items()}
    return {k: v for k, v in trimmed.items() if v != "" or not isinstance(defaults[k], str)}


def _trimmed(value: Any) -> Any:
    """Drop the spaces that pasting leaves. A JSON field's values stay, since " " is a separator."""
    if isinstance(value, list | tuple):
        return type(value)(map(_trimmed, value))
    if isinstance(value, Mapping):
        return {_trimmed(key): each for key, each in value.items()}
    return value.strip() if isinstance(value, str) else value


def in_terms_of_fields(message: str, fields: Collection[str]) -> str:
    """Reword a message that names the command's options for someone who filled in a form."""

    def reworded(found: re.Match[str]) -> str:
        key = found[0].split()[0].removeprefix("--").replace("-", "_")
        if field := next((name for name in _RENAMED.get(key, [key]) if name in fields), None):
            place = f"the field `{field}`"
        elif key in Reading.model_fields and "reading" in fields:
            place = f'"{key}" in the field `reading`'
        elif key in Reading.model_fields and "spec" in fields:
            place = f'"data.{key}" in the field `spec`'
        elif key.startswith("max_") and "limits" in fields:
            place = f"`{key.removeprefix('max_')}` in the field `limits`"
        else:
            return found[0]
        return place + " and " * found[0].endswith(" ")

    return _OPTIONS.sub(reworded, message)


def run_name(present: str | None, values: Mapping[str, Any], defaults: Mapping[str, Any]) -> str:
    """Return a name such as "orders.csv, qubits 4", unless a person has chosen one."""
    if present and not _RANDOM_NAME.fullmatch(present):
        return present
    values = dict(defaults) | {key: _trimmed(value) for key, value in values.items()}
    spec = values.get("spec") or {}
    data = spec["data"] if isinstance(spec.get("data"), Mapping) else {}
    subjects = {key: values.get(key) for key in _SUBJECTS}
    subjects |= {key: spec.get(f"data.{key}") or data.get(key) for key in ("path", "name")}
    subjects |= {key: values.get(key) for key in ("preset", "dataset", "search_id")}
    about = next((key for key, value in subjects.items() if value), None)
    if about is None:
        return present or "qad"
    changed = [
        f"{key} {_short(value)}"
        for key, value in values.items()
        if key not in {*subjects, *_PLACES} and isinstance(value, str | int | float | list)
        if value != defaults.get(key) and value not in ("", []) and "{" not in str(value)
    ]
    changed += [f"{key} {_short(each)}" for key, each in (values.get("grid") or {}).items()]
    subject = str(subjects[about]) if about == "goal" else _short(subjects[about])
    name = printable(", ".join([subject, *changed]))
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _short(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_short, value))
    return " ".join(PurePath(str(value)).name.split())
