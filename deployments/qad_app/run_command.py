"""`qad run` and `qad sweep`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from qad_app.column_options import SPLIT_READING, data_keys, with_reading
from qad_app.machines.options import LeaseHours, On, check_on
from qad_app.options import AsJson, Assignments, Data, Direct, Out
from qad_app.schedule_command import Cron, Timezone, add_schedule, check_timezone
from qad_core.base.errors import QadError
from qad_core.base.text import count

if TYPE_CHECKING:
    from qad_core.base.trees import Tree
    from qad_core.runs.sweep_summary import SweepSummary

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="PRESET|FILE.yaml|RUN",
        help="A dataset that `qad data` lists, reference-kdd, reference-fraud, reference-lhc, "
        "a spec file, or a saved run to repeat. By default demo, or with --data your own table.",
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
Ask = Annotated[
    list[str] | None,
    typer.Option(
        metavar="QUESTION",
        help="Answer this in place of the verdict: 'best KEY=A,B', 'compare KEY=A,B', 'compare "
        "entanglers', 'least KEY mark=0.9' or 'survives quantum.shots=1000'. Repeatable.",
    ),
]


@with_reading(SPLIT_READING)
def run(
    source: Source = None,
    data: Data = None,
    reading: Mapping[str, Any] = {},
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    on: On = None,
    hours: LeaseHours = None,
    as_json: AsJson = False,
) -> None:
    """Compare quantum and classical detectors, and give a verdict."""
    from qad_app.launching import launch, overrides
    from qad_app.terminal.results import show_result
    from qad_core.runs.presets import load_spec, spec_tree

    columns = data_keys(reading)
    tree = spec_tree(_base(source, data), {**overrides(data, assignments), **columns}, out)
    title = f"Running {count(len(load_spec(tree).seed_list), 'seed')}"
    check_on(on, hours, direct=direct)
    if on is not None:
        from qad_app.machines.remote_run import run_on

        show_result(run_on(on, hours, tree, None, out).summary(), as_json)
    else:
        show_result(launch("run", title, {"spec": tree, "out": out}, direct), as_json)


@with_reading(SPLIT_READING)
def sweep(
    source: Source = None,
    axes: Axes = None,
    ask: Ask = None,
    data: Data = None,
    reading: Mapping[str, Any] = {},
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    on: On = None,
    hours: LeaseHours = None,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Measure the cells on this Dask scheduler's workers."),
    ] = None,
    cron: Cron = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """Search a grid of settings on validation rows, and confirm the winner once."""
    from qad_app.launching import launch, overrides
    from qad_app.terminal.results import show_result
    from qad_core.base.text import printable
    from qad_core.base.trees import parse_grid
    from qad_core.runs.questions import read_questions
    from qad_core.sweeps.grid import sweep_source
    from qad_core.sweeps.questions.answering import expand_for

    check_on(on, hours, direct=direct, dask=dask, cron=cron, ask=ask)
    check_timezone(cron, timezone)
    if cron is not None and direct:
        raise QadError("A schedule runs through `qad up`, so --cron cannot go with --direct.")
    columns = data_keys(reading)
    keys = {**overrides(data, assignments), **columns}
    tree, grid = sweep_source(_base(source, data), parse_grid(axes or []), keys, out)
    _, specs = expand_for(tree, grid, read_questions(ask or []))
    parameters = {"spec": tree, "grid": grid, "out": out, "dask_address": dask}
    parameters |= {"questions": ask} if ask else {}
    if cron is not None:
        parameters["folder"], files = Path.cwd(), {spec.data.path for spec in specs}
        add_schedule("sweep", specs[0].data.name, parameters, files, out, cron, timezone, as_json)
        return
    if on is not None:
        from qad_app.machines.remote_run import run_on

        summary = run_on(on, hours, tree, grid, out).any_summary()
    else:
        summary = launch("sweep", "Sweeping", parameters, direct)
    show_result(summary, as_json)
    if as_json:
        for line in cast("SweepSummary", summary).failures():
            print(printable(line), file=sys.stderr)


def _base(source: str | None, data: Path | None) -> "str | Tree":
    return source or ({"data": {"name": "file"}} if data else "demo")
