"""`qad run` and `qad sweep`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qad_app.column_options import Categories, Group, Ignore, Label, Normal, Sheet, Time, data_keys
from qad_app.machines.options import LeaseHours, On, check_on
from qad_app.options import AsJson, Assignments, Data, Direct, Out
from qad_app.schedule_command import Cron, Timezone, add_schedule, check_timezone
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_core.base.trees import Tree
    from qad_core.runs.sweep_summary import SweepSummary
    from qad_core.sweeps.grid import Grid

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="PRESET|FILE.yaml",
        help="A dataset that `qad data` lists, reference-kdd, reference-fraud, reference-lhc, "
        "or a spec file. By default demo, or with --data your own table.",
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
    source: Source = None,
    data: Data = None,
    label: Label = None,
    normal: Normal = None,
    ignore: Ignore = None,
    categories: Categories = None,
    sheet: Sheet = None,
    time: Time = None,
    group: Group = None,
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    on: On = None,
    hours: LeaseHours = None,
    as_json: AsJson = False,
) -> None:
    """Compare quantum and classical detectors, and give a verdict."""
    from qad_app.launching import flow_parameters, through
    from qad_app.terminal.parts import late_progress
    from qad_app.terminal.results import show_result
    from qad_core.runs.presets import load_spec
    from qad_flows.presence import find_server

    columns = data_keys(label, normal, ignore, categories, sheet, time, group)
    tree = _tree(source, data, assignments, columns)
    spec = load_spec(tree)
    check_on(on, hours, direct=direct)
    if on is not None:
        from qad_app.machines.remote_run import run_on

        show_result(run_on(on, hours, tree, None, out).summary(), as_json)
        return
    if server := None if direct else find_server():
        show_result(through(server, "run", flow_parameters(tree, out)).summary(), as_json)
        return

    from qad_core import experiments
    from qad_core.runs.execution import Execution

    with late_progress(f"Running {len(spec.seed_list):,} seeds") as progress:
        summary = experiments.run(spec, out=out, execution=Execution(progress=progress))
    show_result(summary, as_json)


def sweep(
    source: Source = None,
    axes: Axes = None,
    data: Data = None,
    label: Label = None,
    normal: Normal = None,
    ignore: Ignore = None,
    categories: Categories = None,
    sheet: Sheet = None,
    time: Time = None,
    group: Group = None,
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
    from qad_app.launching import flow_parameters, through
    from qad_app.terminal.results import show_result
    from qad_core.base.text import printable
    from qad_core.sweeps.grid import expand, parse_grid
    from qad_flows.presence import find_server

    check_on(on, hours, direct=direct, dask=dask, cron=cron)
    check_timezone(cron, timezone)
    if cron is not None and direct:
        raise QadError("A schedule runs through `qad up`, so --cron cannot go with --direct.")
    columns = data_keys(label, normal, ignore, categories, sheet, time, group)
    tree, grid = _tree(source, data, assignments, columns), parse_grid(axes or [])
    _, specs = expand(tree, grid)
    parameters = flow_parameters(tree, out) | {"grid": grid, "dask_address": dask}
    if cron is not None:
        files = {spec.data.path for spec in specs}
        add_schedule("sweep", specs[0].data.name, parameters, files, out, cron, timezone, as_json)
        return
    if on is not None:
        from qad_app.machines.remote_run import run_on

        summary = run_on(on, hours, tree, grid, out).sweep_summary()
    elif server := None if direct else find_server():
        summary = through(server, "sweep", parameters).sweep_summary()
    else:
        summary = _sweep_here(tree, grid, out, dask)
    show_result(summary, as_json)
    if as_json:
        for line in summary.failures():
            print(printable(line), file=sys.stderr)


def _tree(
    source: str | None, data: Path | None, assignments: list[str] | None, columns: "Tree"
) -> "Tree":
    from qad_app.launching import overrides
    from qad_core.runs.presets import spec_tree

    base = source or ({"data": {"name": "file"}} if data else "demo")
    return spec_tree(base, {**overrides(data, assignments), **columns})


def _sweep_here(tree: "Tree", grid: "Grid", out: Path, dask: str | None) -> "SweepSummary":
    from qad_app.terminal.parts import late_progress
    from qad_core import experiments
    from qad_core.runs.execution import Execution
    from qad_core.sweeps.batches import connect

    with late_progress("Sweeping") as progress, connect(dask) as cluster:
        execution = Execution(cluster=cluster, progress=progress)
        return experiments.sweep(tree, grid, out=out, execution=execution)
