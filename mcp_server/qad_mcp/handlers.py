"""What a worker can do. Each work takes `progress` and a request's parameters."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qad_core import experiments
from qad_core.base.progress import Progress
from qad_core.data.datasets import fetch
from qad_core.data.reading import Reading
from qad_core.runs.execution import Execution
from qad_core.scoring.detect import detect_file
from qad_core.scoring.fit import fit_file
from qad_core.scoring.score import score_file
from qad_core.scoring.summary import Rates
from qad_core.startup import preload
from qad_core.studies import STUDIES

Outcome = dict[str, Any]  # fields of a `records.Job`

preload()


def _experiment(work: Callable, progress: Progress, **given: Any) -> Outcome:
    return {"run_id": work(**given, execution=Execution(progress=progress)).run_id}


def _download(progress: Progress, name: str) -> Outcome:
    fetch(name)
    return {}


def _on_file(work: Callable, field: str, progress: Progress, **given: Any) -> Outcome:
    for key, section in (("reading", Reading), ("rates", Rates)):
        if given.get(key) is not None:
            given[key] = section(**given[key])
    return {field: work(**given, progress=progress)}


HANDLERS: dict[str, Callable[..., Outcome]] = {
    "run": partial(_experiment, experiments.run),
    "sweep": partial(_experiment, experiments.sweep),
    "confirm-search": partial(_experiment, experiments.confirm_search),
    **{f"study-{name}": partial(_experiment, partial(experiments.study, name)) for name in STUDIES},
    "download": _download,
    "detect": partial(_on_file, detect_file, "scored"),
    "fit": partial(_on_file, fit_file, "fitted"),
    "score": partial(_on_file, score_file, "scored"),
}
