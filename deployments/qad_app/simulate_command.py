"""`qad simulate`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from qad_app.column_options import FILE_OPTIONS, READING, with_reading
from qad_app.detector_command import Files, Model
from qad_app.options import AsJson


@with_reading({key: READING[key] for key in ("label", "normal", *FILE_OPTIONS)})
def simulate(
    model: Model,
    file: Files,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="A stored calibration, such as fake_fez.")
    ],
    shots: Annotated[int, typer.Option(metavar="N", help="For each kernel value.")] = 4096,
    mitigation: Annotated[
        str, typer.Option(metavar="NAME,…", help="Recipes to compare: none, default, bit_flips, …")
    ] = "default",
    rows: Annotated[int, typer.Option(metavar="N", help="Draw at most this many rows.")] = 200,
    reading: Mapping[str, Any] = {},
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the rows and shots.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Say what a saved detector loses on a device, and how much device time a row takes."""
    from qad_app.terminal.parts import late_progress
    from qad_app.terminal.simulation import show_simulation
    from qad_core.base.trees import validated
    from qad_core.scoring.simulate import simulate_model
    from qad_core.scoring.simulation_records import SimulationRequest

    given = {"model": model, "file": file, "device": device, "shots": shots, "rows": rows}
    given |= {"mitigations": mitigation.split(","), "reading": dict(reading), "seed": seed}
    request = validated(SimulationRequest, given)
    with late_progress("Simulating") as progress:
        summary = simulate_model(request, progress)
    show_simulation(summary, as_json)
