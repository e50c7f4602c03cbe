"""The options that send `qad run` or `qad sweep` to another machine."""

from typing import Annotated

import typer

from qad_core.base.errors import QadError

On = Annotated[
    str | None,
    typer.Option(
        "--on",
        metavar="MACHINE|FLAVOR",
        help="Run on a machine that `qad vm` lists, or rent this flavour for the job, once that "
        "is approved.",
    ),
]
LeaseHours = Annotated[
    str | None,
    typer.Option("--hours", metavar="HOURS", help="The lease for --on FLAVOR; 1 by default."),
]


def check_on(on: str | None, hours: str | None, **exclusive: object) -> None:
    if on is None and hours is not None:
        raise QadError("--hours is the lease of a rented machine, so it needs --on FLAVOR.")
    for option, value in exclusive.items():
        if on is not None and value:
            raise QadError(f"--on runs the job now and there, so it cannot go with --{option}.")
