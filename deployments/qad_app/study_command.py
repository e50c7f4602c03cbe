"""`qad study`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from qad_app.column_options import READING, data_keys, with_reading
from qad_app.options import AsJson, Assignments, Data, Direct, Out
from qad_core.studies import STUDIES


@with_reading(READING)
def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(STUDIES)}.")],
    source: Annotated[
        str,
        typer.Argument(
            metavar="PRESET|FILE.yaml|RUN",
            help="`reference` follows the published protocol, and `default` corrects it. A saved "
            "study is repeated.",
        ),
    ] = "default",
    data: Data = None,
    reading: Mapping[str, Any] = {},
    assignments: Assignments = None,
    out: Out = Path("runs"),
    direct: Direct = False,
    as_json: AsJson = False,
) -> None:
    """Run a study, and get its tables, its page and a plain answer."""
    from qad_app.launching import launch, overrides
    from qad_app.terminal.results import show_result
    from qad_core.base.trees import given_keys
    from qad_core.studies import find_study
    from qad_core.studies.running import study_source

    definition = find_study(name)
    keys = {**overrides(data, assignments), **data_keys(reading)}
    tree = given_keys(study_source(name, source, out), definition.presets, keys)
    definition.load(tree)
    parameters = {"spec": tree, "out": out}
    show_result(launch(f"study-{name}", f"Study {name}", parameters, direct), as_json)
