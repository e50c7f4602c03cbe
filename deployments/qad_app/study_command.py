"""`qad study`."""

from pathlib import Path
from typing import Annotated

import typer

from qad_app.column_options import Categories, Ignore, Label, Normal, Sheet, data_keys
from qad_app.options import AsJson, Assignments, Data, Direct, Out
from qad_core.studies import STUDIES


def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(STUDIES)}.")],
    source: Annotated[
        str,
        typer.Argument(
            metavar="PRESET|FILE.yaml",
            help="`reference` follows the published protocol, and `default` corrects it.",
        ),
    ] = "default",
    data: Data = None,
    label: Label = None,
    normal: Normal = None,
    ignore: Ignore = None,
    categories: Categories = None,
    sheet: Sheet = None,
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, and get its tables, its page and a plain answer."""
    from qad_app.launching import flow_parameters, overrides, through
    from qad_app.terminal.parts import late_progress
    from qad_app.terminal.results import show_result
    from qad_core import experiments
    from qad_core.base.trees import given_keys
    from qad_core.runs.execution import Execution
    from qad_core.studies import find_study
    from qad_flows.presence import find_server

    definition = find_study(name)
    columns = data_keys(label, normal, ignore, categories, sheet)
    tree = given_keys(source, definition.presets, {**overrides(data, assignments), **columns})
    definition.load(tree)
    if server := None if direct else find_server():
        summary = through(server, f"study-{name}", flow_parameters(tree, out)).study_summary()
    else:
        with late_progress(f"Study {name}") as progress:
            summary = experiments.study(name, tree, out=out, execution=Execution(progress=progress))
    show_result(summary, as_json)
