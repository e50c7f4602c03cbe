"""The verdict as a small static image, made with no browser."""

from pathlib import Path
from textwrap import wrap

from qad_core.evaluation.verdict import TIE_MARGIN
from qad_core.report import charts
from qad_core.report.blocks import clipped
from qad_core.report.page import PAGES
from qad_core.report.render import templates
from qad_core.runs.store import SavedRun


def picture(folder: Path | str) -> tuple[str, bytes]:
    """Return the MIME type and the bytes of an image of a saved result's finding."""
    run = SavedRun(Path(folder))
    finding = PAGES[run.kind()].finding(run.any_summary())
    verdict = finding.verdict
    gaps = [charts.Gap("", verdict.difference, verdict.interval, "")] if verdict else []
    drawing = (
        templates()
        .get_template("picture.svg")
        .render(
            finding=finding,
            lines=wrap(clipped(finding.sentence), 88, break_on_hyphens=False),
            reach=charts.reach(gaps) if gaps else None,
            margin=TIE_MARGIN,
        )
    )
    return "image/svg+xml", drawing.encode()
