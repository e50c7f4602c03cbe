"""The page of a study: its answer, its own sections, and how it came about."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from qad_core.report import record
from qad_core.report.blocks import Column, Figure, Finding, Page, PageSection, PageTable
from qad_core.runs.store import SavedRun
from qad_core.studies import STUDIES, find_study
from qad_core.studies.summary import StudySummary

if TYPE_CHECKING:
    from pandas import DataFrame


def finding(summary: StudySummary) -> Finding:
    title = STUDIES[summary.study]
    return Finding(summary.run_id, title, summary.scope, summary.answer, None, "", summary.heading)


def page(run: SavedRun) -> Page:
    summary, manifest = run.study_summary(), run.manifest()
    sections = find_study(summary.study).sections(run.tables(), summary.results)
    blocks: list[Figure | PageTable] = [
        record.stage_times(manifest["seconds"], "Summed over the whole study."),
        record.settings_table(manifest),
    ]
    found = finding(summary)
    ending = PageSection("The answer", [], summary.answer)
    return Page(found.title, found.scope, found, [*sections, PageSection("Record", blocks), ending])


def frame_table(
    title: str, caption: str, frame: "DataFrame", columns: Mapping[str, Column], wide: bool = True
) -> PageTable:
    """Show the frame's columns that `columns` names, each with its heading and format."""
    cells = frame[list(columns)].astype(object)
    rows = cells.where(cells.notna(), None).to_numpy().tolist()
    return PageTable(title, caption, list(columns.values()), rows, wide)
