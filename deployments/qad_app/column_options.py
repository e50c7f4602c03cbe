"""The options that say what the columns of a user's own file are."""

from typing import Annotated, Any

import typer

Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that marks anomalies.")
]
Normal = Annotated[
    str | None,
    typer.Option(metavar="VALUE", help="The label of normal rows, unless 0, false, no or normal."),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN,…", help="Leave these columns out. Repeatable."),
]
Categories = Annotated[
    list[str] | None,
    typer.Option("--category", metavar="COLUMN,…", help="Read these as categories. Repeatable."),
]
Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet of a workbook with several tables.")
]
Time = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Train on the earliest rows and test on the latest."),
]
Group = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Keep rows with one value here on one side of the split."),
]


def given(**options: Any) -> dict[str, Any]:
    """Keep the options that were given."""
    return {key: value for key, value in options.items() if value is not None}


def data_keys(
    label: Label = None,
    normal: Normal = None,
    ignore: Ignore = None,
    categories: Categories = None,
    sheet: Sheet = None,
    time: Time = None,
    group: Group = None,
) -> dict[str, Any]:
    """Return the options that were given as dotted keys of a spec."""
    return {f"data.{key}": value for key, value in given(**locals()).items()}
