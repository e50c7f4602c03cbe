"""Write the report of a run, a sweep or a study, or of several side by side."""

from collections.abc import Sequence
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.base.files import output_file
from qad_core.report import agent_page, comparison, discovery_page, run_page, study_page, sweep_page
from qad_core.report.blocks import Page
from qad_core.report.render import render
from qad_core.report.saved import MappedRun
from qad_core.runs.store import SavedRun

MAX_SIDE_BY_SIDE = 200
# By a folder's kind: the module that has its `page` and its `finding`.
PAGES = {
    "agent": agent_page,
    "run": run_page,
    "sweep": sweep_page,
    "study": study_page,
    "discovery": discovery_page,
}


def write_pages(folder: Path) -> None:
    """Add to a new folder its report and, for a study, its tables as CSV and LaTeX."""
    page, saved = build_page([folder]), SavedRun(folder)
    if saved.kind() == "study":
        study_page.write_tables(saved, page)
    save_page(page, folder / "report.html")


def write_report(folder: Path | str) -> Path:
    """Write `report.html` into a folder, from the files in it alone, and return its path."""
    return write_page([folder], Path(folder, "report.html"))


def write_page(folders: Sequence[Path | str], target: Path | str) -> Path:
    """Write one folder's full report, or several folders side by side, to the file `target`."""
    return save_page(build_page(folders), target)


def save_page(page: Page, target: Path | str) -> Path:
    html = render(page)
    with output_file(target) as temporary:
        temporary.write_bytes(html)
    return Path(target)


def build_page(folders: Sequence[Path | str]) -> Page:
    if not 1 <= len(folders) <= MAX_SIDE_BY_SIDE:
        raise QadError(f"A report takes 1 to {MAX_SIDE_BY_SIDE} runs, got {len(folders):,}.")
    runs = [MappedRun(Path(folder)) for folder in folders]
    try:
        if len(runs) > 1:
            return comparison.page([run.confirmed_search() for run in runs])
        return PAGES[runs[0].kind()].page(runs[0])
    except KeyError as error:
        names = " or ".join(map(str, folders))
        raise QadError(f"{names} is damaged: its records lack {error}.") from error
