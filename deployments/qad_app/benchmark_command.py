"""`qad benchmark`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from qad_app.column_options import SPLIT_READING, data_keys, with_reading
from qad_app.options import AsJson, Assignments, Direct, Out


@with_reading(SPLIT_READING)
def benchmark(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER_OR_FILES...", help="Each file is one labelled dataset."),
    ],
    reading: Mapping[str, Any] = {},
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Compare on this Dask scheduler's workers."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run one comparison on many datasets, and get ranks, tests and one verdict."""
    from qad_app.launching import launch, overrides
    from qad_app.terminal.results import show_result
    from qad_core.base.trees import given_keys
    from qad_core.runs.study_summary import BenchmarkSummary
    from qad_core.studies import find_study

    keys = {"data.path": [str(path) for path in paths], **data_keys(reading)}
    tree = given_keys(overrides(None, assignments), {}, keys)
    find_study("benchmark").load(tree).data.files()
    parameters = {"spec": tree, "out": out, "dask_address": dask}
    summary = launch("study-benchmark", "Benchmarking", parameters, direct)
    show_result(BenchmarkSummary(**dict(summary)), as_json)
