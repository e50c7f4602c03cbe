"""What a worker can do. Each handler takes `progress` and a request's parameters."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qad_core.alert_pages import with_report
from qad_core.base.progress import Progress
from qad_core.base.trees import validated
from qad_core.data.datasets import fetch
from qad_core.data.reading import Reading
from qad_core.keeping import FitRequest, fit_model
from qad_core.scoring.detect import detect_file
from qad_core.scoring.score import score_file
from qad_core.scoring.simulate import simulate_model
from qad_core.scoring.simulation_records import SimulationRequest
from qad_core.scoring.summary import Rates
from qad_core.startup import preload
from qad_core.studies import STUDIES
from qad_flows.launcher import do_here

Outcome = dict[str, Any]  # fields of a `records.Job`

_EXPERIMENTS = "run", "sweep", "confirm-search", "discover", *(f"study-{name}" for name in STUDIES)

preload("qad_core.experiments")


def _experiment(work: str, progress: Progress, **given: Any) -> Outcome:
    return {"run_id": do_here(work, given, progress).run_id}


def _fit(progress: Progress, **given: Any) -> Outcome:
    return {
        "fitted": fit_model(
            validated(
                FitRequest, {key: value for key, value in given.items() if value is not None}
            ),
            progress,
        )
    }


def _simulate(progress: Progress, **given: Any) -> Outcome:
    return {"simulated": simulate_model(validated(SimulationRequest, given), progress)}


def _download(progress: Progress, name: str) -> Outcome:
    fetch(name)
    return {}


def _on_file(work: Callable, progress: Progress, report: bool = False, **given: Any) -> Outcome:
    for key, section in (("reading", Reading), ("rates", Rates)):
        if given.get(key) is not None:
            given[key] = section(**given[key])
    if work is score_file:
        given["next_state"] = Path(given["out"]).with_name("state.qad")
    page = Path(given["out"]).with_name("alerts.html") if report else None
    return {"scored": with_report(work, page, **given, progress=progress)}


HANDLERS: dict[str, Callable[..., Outcome]] = {
    **{work: partial(_experiment, work) for work in _EXPERIMENTS},
    "download": _download,
    "detect": partial(_on_file, detect_file),
    "fit": _fit,
    "score": partial(_on_file, score_file),
    "simulate": _simulate,
}
