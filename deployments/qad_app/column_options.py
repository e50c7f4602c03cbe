"""The options that say how a user's own file is read: one for each field of a `Reading`."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer


def _option(kind: Any, metavar: str | None, text: str, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=text)]


FILE_OPTIONS = {
    "sheet": _option(str, "NAME", "The sheet of a workbook with several tables."),
    "sep": _option(str, "SIGN", "What separates the cells: one character, tab or space."),
    "decimal": _option(str, ".|,", "The decimal mark."),
    "encoding": _option(str, "NAME", "Of text that is not UTF-8, such as cp1252."),
    "missing": _option(list[str], "VALUE", "Stands for no value, such as -999. Repeatable."),
    "day_first": _option(bool, None, "How to read 01/02/2024.", "--day-first/--month-first"),
}
READING = {
    "label": _option(str, "COLUMN", "The column that marks anomalies."),
    "normal": _option(str, "VALUE", "The label of normal rows, unless 0, false, no or normal."),
    "ignore": _option(list[str], "COLUMN,…", "Leave these columns out. Repeatable."),
    "categories": _option(
        list[str], "COLUMN,…", "Read these as categories. Repeatable.", "--category"
    ),
} | FILE_OPTIONS
_BY_AND_WINDOW = {
    "by": _option(str, "COLUMN", "Judge a row against the history of its customer or host."),
    "window": _option(str, "ROWS", "Judge a row with those before it: auto, 12 or 15min."),
}
CONTEXT = _BY_AND_WINDOW | {
    "time": _option(str, "COLUMN", "Orders the rows. Steady readings get --window auto."),
    "adapt": _option(bool, None, "Let scored rows join the reference.", "--adapt"),
}
SPLIT_READING = (
    READING
    | _BY_AND_WINDOW
    | {
        "time": _option(str, "COLUMN", "Train on the earliest rows and test on the latest."),
        "group": _option(str, "COLUMN", "Keep rows with one value here on one side of the split."),
    }
)


def with_reading(options: Mapping[str, Any]) -> Callable[[Callable], Callable]:
    """Give a command these options in place of its parameter `reading`, which gets those given."""

    def decorate(command: Callable) -> Callable:
        @wraps(command)
        def with_options(**arguments: Any) -> None:
            given = {key: value for key in options if (value := arguments.pop(key)) is not None}
            command(**arguments, reading=given)

        added = [
            Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=annotation)
            for key, annotation in options.items()
        ]
        own = signature(command).parameters.values()
        parameters = [each for p in own for each in (added if p.name == "reading" else [p])]
        with_options.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_options

    return decorate


def data_keys(reading: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that were given as dotted keys of a spec."""
    return {f"data.{key}": value for key, value in reading.items()}
