"""`qad detect` and `qad score` with a page of their alerts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError
from qad_core.scoring.output import check_output
from qad_core.scoring.overview import PageSample
from qad_core.scoring.summary import ScoreSummary

_ALERTS = 100  # on a page, at least


def with_report(
    work: Callable[..., ScoreSummary], report: Path | str | None, top: int = 10, **given: Any
) -> ScoreSummary:
    """Call `detect_file` or `score_file` with these arguments, and write a page if one is named."""
    if report is None:
        return work(top=top, **given)
    from qad_core.report import scores_page
    from qad_core.report.page import save_page

    report, files = Path(report).expanduser(), given["file"]
    if report.suffix.lower() not in (".html", ".htm"):
        raise QadError(f"--report writes a web page, so name a .html file, not {report.name}.")
    inputs = [
        *([files] if isinstance(files, str | Path) else files),
        *map(given.get, ("train", "anomalies", "model", "state")),
    ]
    check_output(report, *(Path(path).expanduser() for path in inputs if path), option="--report")
    summary = work(top=max(top, _ALERTS), overview=(overview := PageSample()), **given)
    save_page(scores_page.page(summary, overview), report)
    highest = {"alerts": summary.alerts[:top], "incidents": summary.incidents[:top]}
    return summary.model_copy(update=highest | {"report": str(report)})
