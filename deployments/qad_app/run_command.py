"""`qad run` and `qad sweep`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qad_app.options import AsJson, Out

if TYPE_CHECKING:
    from qad_core.runs.presets import Tree

Source = Annotated[
    str,
    typer.Argument(
        metavar="PRESET|FILE.yaml",
        help="A dataset that `qad data` lists, reference-kdd, reference-fraud, reference-lhc, "
        "or a spec file.",
    ),
]
Data = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Read the preset's dataset from this file or folder."),
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the spec, as in quantum.qubits=12. Repeatable; the value is YAML.",
    ),
]
Axes = Annotated[
    list[str] | None,
    typer.Option(
        "--grid",
        metavar="KEY=A,B,C",
        help="Try these values of a key, as in quantum.qubits=4,8,12. Repeatable.",
    ),
]


def run(
    source: Source = "demo",
    data: Data = None,
    assignments: Assignments = None,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Compare quantum and classical detectors, and give a verdict."""
    from qad_app.terminal.parts import late_progress
    from qad_app.terminal.results import show_result
    from qad_core.runs import pipeline
    from qad_core.runs.startup import skip_numba_extensions

    skip_numba_extensions()
    with late_progress("seed") as progress:
        summary = pipeline.run(_tree(source, data, assignments), out=out, progress=progress)
    show_result(summary, as_json)


def sweep(
    source: Source = "demo",
    axes: Axes = None,
    data: Data = None,
    assignments: Assignments = None,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Search a grid of settings on validation rows, and confirm the winner once."""
    from qad_app.terminal.parts import late_progress, printable
    from qad_app.terminal.results import show_result
    from qad_core.runs.startup import skip_numba_extensions
    from qad_core.sweeps import search
    from qad_core.sweeps.grid import parse_grid
    from qad_core.sweeps.text import failures

    skip_numba_extensions()
    tree, grid = _tree(source, data, assignments), parse_grid(axes or [])
    with late_progress("result") as progress:
        summary = search.sweep(tree, grid, out=out, execution=search.Execution(progress=progress))
    show_result(summary, as_json)
    if as_json:
        for line in failures(summary):
            print(printable(line), file=sys.stderr)


def _tree(source: str, data: Path | None, assignments: list[str] | None) -> "Tree":
    from qad_core.runs.presets import parse_overrides, spec_tree

    overrides = parse_overrides(assignments or [])
    return spec_tree(source, overrides | ({"data.path": data} if data else {}))
