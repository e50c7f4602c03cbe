"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option("--out", metavar="FOLDER", help="The folder that holds runs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
Data = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Read the data from this file or folder."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the spec, as in quantum.qubits=12. Repeatable; the value is YAML.",
    ),
]
Direct = Annotated[
    bool, typer.Option("--direct", help="Run in this process, even while `qad up` is running.")
]
