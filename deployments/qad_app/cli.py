"""The `qad` command. Each command imports what it needs, so that `qad --help` is instant."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from qad_core.base.errors import QadError

app = typer.Typer(
    help="Does a quantum kernel find anomalies in your data better than the best classical method?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Out = Annotated[Path, typer.Option("--out", metavar="FOLDER", help="The folder that holds runs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]


@app.command()
def run(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PRESET|FILE.yaml",
            help="A dataset that `qad data` lists, reference-kdd, reference-fraud, reference-lhc, "
            "or a spec file.",
        ),
    ] = "demo",
    data: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Read the preset's dataset from this file or folder."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change the spec, as in quantum.qubits=12. Repeatable; the value is YAML.",
        ),
    ] = None,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Compare quantum and classical detectors, and give a verdict."""
    from qad_app.terminal import seed_progress, show_summary
    from qad_core.runs import pipeline
    from qad_core.runs.presets import load_spec, parse_overrides

    _skip_numba_extensions()
    overrides = parse_overrides(assignments or [])
    spec = load_spec(source, overrides | ({"data.path": data} if data else {}))
    with seed_progress(len(spec.seed_list)) as on_seed:
        summary = pipeline.run(spec, out=out, on_seed=on_seed)
    if as_json:
        print(summary.model_dump_json(indent=2))
    else:
        show_summary(summary)


@app.command()
def runs(
    name: Annotated[
        str | None,
        typer.Argument(metavar="RUN", help="Show this run: latest, part of an id, or a folder."),
    ] = None,
    out: Out = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """List saved runs, or show one again."""
    from qad_app.terminal import show_runs, show_summary
    from qad_core.runs.store import find_run, list_runs

    if name is not None:
        summary = find_run(name, out).summary()
        if as_json:
            print(summary.model_dump_json(indent=2))
        else:
            show_summary(summary)
        return
    summaries = []
    for saved in list_runs(out):
        try:
            summaries.append(saved.summary())
        except QadError as error:
            print(f"Left out: {error}", file=sys.stderr)
    if as_json:
        print(json.dumps([summary.model_dump() for summary in summaries], indent=2))
    else:
        show_runs(summaries, out)


@app.command()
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
    from qad_app.terminal import show_alerts, show_rows
    from qad_core.runs import trace as tracing
    from qad_core.runs.store import find_run

    saved = find_run(name, out)
    result = tracing.trace(saved, method=method, seed=seed, budget=budget, rows=rows or ())
    if as_json:
        print(result.model_dump_json(indent=2))
    elif rows:
        show_rows(result)
    else:
        show_alerts(result)


@app.command()
def data(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The dataset.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the datasets, or download one into the cache."""
    from qad_app.terminal import show_datasets
    from qad_core.data.datasets import DATASETS, fetch

    if name is not None:
        path = fetch(name)
        print(json.dumps({"name": name, "path": str(path)}) if as_json else path)
        return
    descriptions = {key: dataset.description for key, dataset in DATASETS.items()}
    if as_json:
        print(json.dumps(descriptions, indent=2))
    else:
        show_datasets(descriptions)


def _skip_numba_extensions() -> None:
    """Keep numba from loading other packages' extensions, which qad's own process never uses.

    With the `jets` extra they import awkward, vector and sympy, which takes over a second. numba
    has no public switch for this; if the flag is renamed, setting it does nothing.
    """
    from numba.core import entrypoints

    entrypoints._already_initialized = True


def main() -> None:
    """Run the command line. Bad input exits 2 with its cause and no traceback."""
    try:
        app(prog_name="qad")
    except QadError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
