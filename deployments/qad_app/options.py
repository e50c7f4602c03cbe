"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[Path, typer.Option("--out", metavar="FOLDER", help="The folder that holds runs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
