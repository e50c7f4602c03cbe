"""`qad runs` and `qad trace`: look at saved results."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from qad_app.options import AsJson, Out
from qad_core.base.errors import QadError


def runs(
    name: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="Show this run: latest, part of an id, or a folder."),
    ] = None,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """List saved runs, sweeps, studies and agents' answers, or show one again."""
    from qad_app.terminal.results import show_result, show_runs
    from qad_core.runs.store import find_run, list_runs

    if name is not None:
        show_result(find_run(name, out).any_summary(), as_json)
        return
    summaries = []
    for saved in list_runs(out):
        try:
            summaries.append(saved.any_summary())
        except QadError as error:
            print(f"Left out: {error}", file=sys.stderr)
    if as_json:
        print(json.dumps([summary.model_dump(mode="json") for summary in summaries], indent=2))
    else:
        show_runs(summaries, out)


def trace(
    name: Annotated[
        str, typer.Argument(metavar="RUN", help="latest, part of an id, or a run's folder.")
    ] = "latest",
    rows: Annotated[
        list[int] | None,
        typer.Option("--row", help="A data row of the source, counted from 1. Repeatable."),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(help="How many alerts. By default, as many as anomalies.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="As in raw:knn. By default, the verdict's quantum method.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="By default, the first seed that tested the rows.")
    ] = None,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Explain single rows, or what an alert budget catches."""
    from qad_app.terminal.trace import show_alerts, show_rows
    from qad_core.runs import trace as tracing
    from qad_core.runs.store import find_run

    saved = find_run(name, out).confirmed_search()
    if saved.kind() == "study":
        raise QadError(f"{saved.folder.name} is a study, which keeps no rows. Name a run.")
    if saved.kind() != "run":
        confirmations = saved.confirmations()
        if len(confirmations) != 1:
            choices = ", ".join(str(run.folder) for run in confirmations) or "it has none"
            raise QadError(f"Only one confirmation of a sweep can be traced at a time: {choices}.")
        saved = confirmations[0]
    result = tracing.trace(saved, method=method, seed=seed, budget=budget, rows=rows or ())
    if as_json:
        print(result.model_dump_json(indent=2))
    elif rows:
        show_rows(result)
    else:
        show_alerts(result)
