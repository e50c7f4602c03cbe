"""A page as one HTML file that holds its own styles, scripts and data."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from qad_core.base.text import percent
from qad_core.evaluation.verdict import HEADINGS
from qad_core.report import charts
from qad_core.report.blocks import Figure, Finding, Page, PageTable, clipped
from qad_core.report.export import csv_export, latex_export

_PLOTLY = b"<script>plotly</script>"


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("qad_core.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"slug": slug, "clipped": clipped}
    environment.tests["sentence"] = lambda text: len(text) > 32 and " " in text
    environment.globals |= {
        "outcomes": {key: (HEADINGS[key], colour) for key, colour in charts.OUTCOME_COLOURS.items()}
    }
    return environment


def slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower()))


def render(page: Page) -> bytes:
    blocks = [block for section in page.sections for block in section.blocks]
    findings = [(each, _figure(each)) for each in (page.finding, *page.more) if each]
    blocks += (figure for _, figure in findings if figure)
    content = {slug(block.title): _content(block) for block in blocks}
    html = (
        templates()
        .get_template("page.html")
        .render(page=page, findings=findings, content=charts.COLOURS | {"blocks": content})
    )
    # Plotly's megabytes stay bytes: as text, copying them took longer than the rest of the page.
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    before, after = html.encode().split(_PLOTLY)
    return b"".join([before, b"<script>", plotly, b"</script>", after])


def _content(block: Figure | PageTable) -> dict[str, Any]:
    """Return what the page's script needs to draw or export a block."""
    if isinstance(block, PageTable):
        return {"csv": csv_export(block)._asdict(), "tex": latex_export(block)._asdict()}
    views = [chart._asdict() for chart in block.views.values()]
    titles = [f"{block.title}: {tab}" if tab else block.title for tab in block.views]
    names = [{"title": charts.text(title), "file": slug(title)} for title in titles]
    return {"names": names, "views": views}


def _figure(finding: Finding) -> Figure | None:
    if (verdict := finding.verdict) is None:
        return finding.figure
    gap = charts.Gap(
        "", verdict.difference, verdict.interval, charts.OUTCOME_COLOURS[verdict.outcome]
    )
    chart = charts.intervals([gap])
    chart.layout["yaxis"]["visible"] = False
    return Figure(
        f"The gap and its {percent(verdict.level)} interval",
        "A bar wholly on one side of zero names a winner. One that holds zero is a tie if it stays "
        "inside the grey band, and inconclusive if not.",
        {"": chart},
    )
