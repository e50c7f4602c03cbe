"""`qad report`: the page of one run or sweep, or of several side by side."""

import json
from pathlib import Path
from typing import Annotated

import typer

from qad_app.options import AsJson, Out
from qad_core.base.errors import QadError


def report(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...", help="Runs or sweeps: latest, part of an id, or a folder."
        ),
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html",
            help="By default, report.html in a single run's folder, and a file named after "
            "several runs in the folder of runs.",
        ),
    ] = None,
    show: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Write the report of a run or sweep, or set several side by side."""
    from hashlib import sha256

    from qad_core.report.page import write_page
    from qad_core.runs.store import find_run

    if to is not None and to.suffix.lower() not in (".html", ".htm"):
        raise QadError(f"--to names the page to write, so it must end in .html, got {to}.")
    found = (find_run(name, out).folder.resolve() for name in names or ["latest"])
    folders = list(dict.fromkeys(found))
    if to is None:
        digest = sha256(b"\0".join(map(bytes, folders))).hexdigest()[:8]
        to = folders[0] / "report.html" if len(folders) == 1 else out / f"compare-{digest}.html"
    path = write_page(folders, to).absolute()
    result = {"report": str(path), "folders": list(map(str, folders))}
    print(json.dumps(result, indent=2) if as_json else path)
    if show:
        typer.launch(path.as_uri())
