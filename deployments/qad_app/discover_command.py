"""`qad discover`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from qad_app.column_options import SPLIT_READING, data_keys, with_reading
from qad_app.options import AsJson, Assignments, Data, Direct, Out


@with_reading(SPLIT_READING)
def discover(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="DATASET|FILE.yaml|RUN",
            help="A dataset that `qad data` lists, a spec file, or a saved discovery to repeat. By "
            "default demo, or with --data your own table.",
        ),
    ] = None,
    data: Data = None,
    reading: Mapping[str, Any] = {},
    seconds: Annotated[
        float | None, typer.Option(help="Search this long. 60, unless --candidates is given.")
    ] = None,
    candidates: Annotated[
        int | None, typer.Option(help="Score this many candidates on each side.")
    ] = None,
    qubits: Annotated[int | None, typer.Option(help="At most this many; 6 by default.")] = None,
    two_qubit_gates: Annotated[
        int | None, typer.Option(help="At most this many; 12 by default.")
    ] = None,
    couplings: Annotated[
        str | None,
        typer.Option(
            metavar="DEVICE|PAIRS",
            help="Join qubits only as fake_fez does, or as in [[0,1],[1,2]].",
        ),
    ] = None,
    start: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Start from this .qasm or .json circuit. Repeatable."),
    ] = None,
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    dask: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Search on this Dask scheduler's workers."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search for a circuit, and as hard for a classical kernel, and confirm them once."""
    from qad_app.launching import launch, overrides
    from qad_app.terminal.results import show_result
    from qad_core.base.trees import parse_yaml
    from qad_core.discovery.spec import discovery_keys, load_discovery

    budget = {
        "search.seconds": seconds,
        "search.candidates": candidates,
        "search.qubits": qubits,
        "search.two_qubit_gates": two_qubit_gates,
        "search.couplings": couplings and parse_yaml(couplings, "--couplings"),
        "search.start": start or None,
    }
    keys = {**overrides(data, assignments), **data_keys(reading)}
    keys |= {key: value for key, value in budget.items() if value is not None}
    tree = discovery_keys(source or ({"data": {"name": "file"}} if data else "demo"), keys, out)
    load_discovery(tree)
    parameters = {"spec": tree, "out": out, "dask_address": dask}
    show_result(launch("discover", "Searching", parameters, direct), as_json)
