"""Runs, sweeps and studies as users call them: each saves a folder with its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qad_core.base.trees import Tree
from qad_core.runs.discovery_summary import DiscoverySummary
from qad_core.runs.execution import Execution
from qad_core.runs.pipeline import run_comparison
from qad_core.runs.presets import Source
from qad_core.runs.questions import Asked, read_questions
from qad_core.runs.stages import Stages
from qad_core.runs.study_summary import BenchmarkSummary, StudySummary
from qad_core.runs.summary import Summary
from qad_core.runs.sweep_summary import SweepSummary
from qad_core.sweeps import search
from qad_core.sweeps.grid import Grid


def run(
    spec: Source = "demo",
    *,
    out: str | Path | None = "runs",
    stages: Stages | None = None,
    execution: Execution | None = None,
) -> Summary:
    """Compare a quantum kernel with classical detectors, and save the run in a folder under `out`.

    `spec` may also name a preset, a YAML file or the folder of a run to repeat. `out=None` saves
    nothing. `stages` decides how the stage functions are called.
    """
    how = execution or Execution()
    return run_comparison(spec, out, replace(how, stages=stages or how.stages), _write_pages)


def sweep(
    spec: Source = "demo",
    grid: Grid | None = None,
    *,
    out: str | Path | None = "runs",
    search_id: str | None = None,
    questions: Asked = (),
    execution: Execution | None = None,
) -> SweepSummary:
    """Measure every cell of `grid` on validation rows, then confirm each side's best once.

    `grid` maps dotted keys of the spec to their values. Results that `out` already holds are not
    computed again; `out=None` saves nothing. Under a `search_id` nothing is confirmed: the cells
    join that search's trials, until `confirm_search` ends it. `questions`, such as
    "compare entanglers", are answered in place of the verdict.
    """
    how = execution or Execution()
    return search.run_sweep(
        spec, grid or {}, out, search_id, read_questions(questions), how, _write_pages
    )


def confirm_search(
    search_id: str,
    *,
    questions: Asked = (),
    out: str | Path = "runs",
    execution: Execution | None = None,
) -> SweepSummary:
    """End a search, and confirm the best of all its trials. Asking again gives the same answer."""
    how = execution or Execution()
    return search.end_search(search_id, read_questions(questions), Path(out), how, _write_pages)


def discover(
    spec: Tree | str | Path = "demo",
    overrides: Tree | None = None,
    *,
    out: str | Path | None = "runs",
    execution: Execution | None = None,
) -> DiscoverySummary:
    """Search for a circuit, and as hard for a classical kernel, then confirm their best once.

    `spec` is a dataset's name, a YAML file, a discovery's folder or nested keys; `overrides` takes
    dotted keys, such as `search.seconds`. Rounds that `out` already holds are not computed again;
    `out=None` saves nothing.
    """
    from qad_core.discovery.running import run_discovery
    from qad_core.discovery.spec import discovery_keys

    tree = discovery_keys(spec, overrides, out)
    return run_discovery(tree, out, execution or Execution(), _write_pages)


def study(
    name: str,
    spec: Tree | str | Path = "default",
    overrides: Tree | None = None,
    *,
    out: str | Path = "runs",
    execution: Execution | None = None,
) -> StudySummary:
    """Run a study, and save it in a folder under `out`.

    `spec` is `default`, `reference`, a YAML file, a study's folder or nested keys; `overrides`
    takes dotted keys.
    """
    from qad_core.studies.running import run_study

    return run_study(name, spec, overrides, Path(out), execution or Execution(), _write_pages)


def benchmark(
    paths: str | Path | Sequence[str | Path],
    label: str,
    spec: Tree | None = None,
    *,
    out: str | Path = "runs",
    execution: Execution | None = None,
) -> BenchmarkSummary:
    """Run one comparison on each file, or on each file of a folder, and rank the methods.

    `spec` takes a run's keys. Datasets that `out` already holds are not computed again.
    """
    keys = {"data.path": paths, "data.label": label}
    summary = study("benchmark", spec or {}, keys, out=out, execution=execution)
    return BenchmarkSummary(**dict(summary))


def _write_pages(folder: Path) -> None:
    from qad_core.report.page import write_pages

    write_pages(folder)
