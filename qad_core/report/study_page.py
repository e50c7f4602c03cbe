"""The page of a study: its answer, its own sections, and how it came about."""

from collections.abc import Mapping
from importlib import import_module
from math import inf, nan
from typing import TYPE_CHECKING

from qad_core.base.errors import lookup
from qad_core.report import record
from qad_core.report.blocks import Column, Figure, Finding, Page, PageSection, PageTable
from qad_core.report.export import as_csv, as_latex
from qad_core.report.render import slug
from qad_core.runs.store import SavedRun
from qad_core.runs.study_summary import StudySummary
from qad_core.studies import STUDIES

if TYPE_CHECKING:
    from pandas import DataFrame


def finding(summary: StudySummary) -> Finding:
    title = STUDIES[summary.study]
    return Finding(
        summary.run_id,
        title,
        summary.scope,
        summary.answer,
        None,
        "",
        summary.heading,
        summary.keeping(summary.run_id),
    )


def page(run: SavedRun) -> Page:
    summary, manifest = run.study_summary(), run.manifest()
    lookup(STUDIES, summary.study, "study")
    drawn = import_module(f"qad_core.report.studies.{summary.study}")
    sections = drawn.sections(run.tables(), summary.results)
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


def write_tables(run: SavedRun, drawn: Page) -> None:
    """Write each stored table as CSV, and each table of the page as LaTeX."""
    texts = {}
    for key, frame in run.tables().items():
        finite = frame.replace([inf, -inf], nan)
        table = frame_table(key, "", finite, {name: Column(name) for name in frame})
        texts[f"{slug(key)}.csv"] = as_csv(table)
    for block in (block for section in drawn.sections for block in section.blocks):
        if isinstance(block, PageTable):
            texts[f"{slug(block.title)}.tex"] = as_latex(block)
    (run.folder / "tables").mkdir()
    for name, text in texts.items():
        (run.folder / "tables" / name).write_text(text, "utf-8", newline="")
