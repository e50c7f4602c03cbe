"""Find and read saved runs. Nothing here imports the engine, so looking at results is quick."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zipfile import BadZipFile

import numpy as np

from qad_core.base.errors import QadError, lookup
from qad_core.runs.answer_summary import ANSWER_FILE, Answer
from qad_core.runs.discovery_summary import CONFIRMATION, DiscoverySummary
from qad_core.runs.study_summary import StudySummary
from qad_core.runs.summary import FORMAT_VERSION, Record, Summary
from qad_core.runs.sweep_summary import SweepSummary

if TYPE_CHECKING:
    from pandas import DataFrame

AnySummary = Answer | Summary | SweepSummary | StudySummary | DiscoverySummary
S = TypeVar("S", bound=Record)
_SUMMARIES: dict[str, type[AnySummary]] = {
    "agent": Answer,
    "run": Summary,
    "sweep": SweepSummary,
    "study": StudySummary,
    "discovery": DiscoverySummary,
}
_MARKS = "manifest.json", ANSWER_FILE  # A result's folder has one of these.


@dataclass(frozen=True)
class SavedRun:
    """The folder of a run, a sweep or a study. Each file is read when it is asked for."""

    folder: Path

    def manifest(self) -> dict[str, Any]:
        return self._json("manifest.json")

    def kind(self) -> str:
        """Return `run`, `sweep`, `study` or `discovery`."""
        if (self.folder / ANSWER_FILE).is_file():
            return "agent"
        kind = self.manifest().get("kind", "run")
        lookup(_SUMMARIES, kind, f"kind of result in {self.folder}:")
        return kind

    def is_sweep(self) -> bool:
        return self.kind() == "sweep"

    def summary(self) -> Summary:
        """Return the summary, naming the folder where the run is now."""
        return self._summary(Summary)

    def sweep_summary(self) -> SweepSummary:
        return self._summary(SweepSummary)

    def study_summary(self) -> StudySummary:
        return self._summary(StudySummary)

    def discovery_summary(self) -> DiscoverySummary:
        return self._summary(DiscoverySummary)

    def tables(self) -> dict[str, "DataFrame"]:
        """Return a study's tables."""
        from pandas import DataFrame

        stored = self._json("tables.json")["tables"]
        return {name: DataFrame(columns) for name, columns in stored.items()}

    def answer(self) -> Answer:
        return self._summary(Answer, ANSWER_FILE)

    def confirmed_search(self) -> "SavedRun":
        """Return the search behind an agents' answer. Any other result stands for itself."""
        if self.kind() != "agent":
            return self
        beside = self.folder.absolute().parent / Path(self.answer().run_id).name
        if not beside.is_dir():
            raise QadError(f"{self.folder} needs its confirmed search beside it, as {beside}.")
        return type(self)(beside)

    def any_summary(self) -> AnySummary:
        if self.kind() == "agent":
            return self.answer()
        return self._summary(_SUMMARIES[self.kind()])

    def confirmations(self) -> list["SavedRun"]:
        """Return a sweep's, one per comparison, or a discovery's. Each is an ordinary run."""
        if self.kind() == "discovery":
            return [SavedRun(self.folder / CONFIRMATION)]
        comparisons = self.sweep_summary().comparisons
        return [SavedRun(self.folder / c.folder) for c in comparisons if c.folder]

    def sweep(self) -> "SavedRun | None":
        """Return the sweep or discovery of which this is a confirmation, if it is one."""
        inside = self.folder.absolute().name.startswith("confirmation-")
        return SavedRun(self.folder.absolute().parent) if inside else None

    def _summary(self, model: type[S], name: str = "summary.json") -> S:
        content = self._json(name) | {"folder": str(self.folder.absolute())}
        with self._reading(name):
            return model.model_validate(content)

    def arrays(self) -> dict[str, np.ndarray]:
        with self._reading("scores.npz") as path, np.load(path) as stored:
            return dict(stored)

    def _json(self, name: str) -> dict[str, Any]:
        with self._reading(name) as path:
            content = dict(json.loads(path.read_bytes()))
            version = content["format_version"]
        if version != FORMAT_VERSION:
            raise QadError(
                f"{path} has format version {version}, and this qad reads {FORMAT_VERSION}."
            )
        return content

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / name
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise QadError(
                f"{self.folder / name} is missing or damaged ({type(error).__name__})."
            ) from error


def is_result(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _MARKS)


def list_runs(out: Path | str = "runs") -> list[SavedRun]:
    """Return the runs under `out`, oldest first."""
    # An id starts with its time, to the second; the file's time orders runs within a second.
    manifests = (path for name in _MARKS for path in Path(out).glob(f"[!.]*/{name}"))
    ordered = sorted(manifests, key=lambda path: (path.parent.name[:15], path.stat().st_mtime_ns))
    return [SavedRun(path.parent) for path in ordered]


def find_run(name: str = "latest", out: Path | str = "runs") -> SavedRun:
    """Return the run that `name` means: a folder, `latest`, or a unique part of an id in `out`."""
    if name != "latest" and is_result(Path(name)):
        return SavedRun(Path(name))
    runs = list_runs(out)
    if not runs:
        raise QadError(f"There are no runs in {out}. `qad run` makes one; --out names the folder.")
    found = runs[-1:] if name == "latest" else [run for run in runs if name in run.folder.name]
    if len(found) != 1:
        problem = f"{len(found)} runs in {out} match" if found else f"No run in {out} matches"
        raise QadError(f"{problem} {name!r}. `qad runs` lists their ids.")
    return found[0]


def find_flow_run(flow_run_id: str, out: Path | str = "runs") -> SavedRun:
    """Return what a flow run saved in `out`."""
    for saved in reversed(list_runs(out)):
        with suppress(QadError):  # Another run's damaged folder says nothing about this one.
            if saved.manifest().get("flow_run_id") == flow_run_id:
                return saved
    raise QadError(f"No run in {out} comes from the flow run {flow_run_id}.")


def pool_uses(out: Path, data_hash: str) -> int:
    """Count the searches in a folder of runs that were confirmed on this table's pool."""
    searches = set()
    for path in out.glob("[!.]*/confirmation*/manifest.json"):
        with suppress(OSError, ValueError, KeyError):  # `qad runs` reports a damaged folder.
            if json.loads(path.read_bytes())["data_hash"] == data_hash:
                searches.add(path.parents[1])
    return len(searches)
