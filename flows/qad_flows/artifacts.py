"""What a flow run shows in the UI: its progress, verdict, report, metrics and picture."""

import base64
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from time import monotonic
from typing import Any, cast
from uuid import UUID

from prefect import get_run_logger
from prefect.artifacts import (
    create_image_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.runtime import flow_run
from prefect.settings import get_current_settings

from qad_core.runs.store import AnySummary
from qad_flows.presence import find_server, report_link

_PROGRESS_SECONDS = 3.0
_LOGGED_PERCENT = 10


class ProgressArtifact:
    """A bar that appears once the work proves long, and moves every few seconds.

    Each tenth is logged too, since a flow run's page opens on its log.
    """

    def __init__(self) -> None:
        self._id: UUID | None = None
        self._shown, self._logged = monotonic(), -1
        self._logger = get_run_logger()

    def __call__(self, done: int, total: int) -> None:
        due = monotonic() - self._shown > _PROGRESS_SECONDS
        if self._id is not None and (due or done == total):
            update_progress_artifact(self._id, 100 * done / total)
        elif due and done < total:
            created = create_progress_artifact(100 * done / total, description="Progress")
            self._id = cast(UUID, created)
        else:
            return
        self._shown = monotonic()
        if (tenth := (percent := 100 * done // total) // _LOGGED_PERCENT) != self._logged:
            self._logged = tenth
            self._logger.info("%d%% done", percent)


def publish(summary: AnySummary, report: Path | None = None) -> None:
    """`report` is the page to link to, if not the summary's own."""
    from qad_core.report.picture import picture

    paragraphs = [f"**{markdown_text(text)}**" for text in summary.conclusions()]
    paragraphs += map(
        markdown_text,
        [f"Saved in {summary.folder}", *summary.details(), *summary.keeping(str(summary.folder))],
    )
    create_markdown_artifact("\n\n".join(paragraphs), key="verdict", description="Verdict")
    publish_report(report or Path(str(summary.folder), "report.html"))
    publish_table(summary.main_table(), "metrics", summary.main_table_title)
    mime_type, image = picture(Path(str(summary.folder)))
    address = f"data:{mime_type};base64,{base64.b64encode(image).decode()}"
    create_image_artifact(address, key="picture", description="Picture")


def publish_report(page: Path) -> None:
    """Link to a page. Only the server that `qad up` starts can serve one."""
    server, logger = find_server(), get_run_logger()
    if not (server and server.is_own and server.api_url == get_current_settings().api.url):
        logger.info("Report: %s", page.absolute())
        return
    (link := report_link(str(flow_run.id))).parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)  # A flow run can be retried.
    link.symlink_to(page.absolute())
    # Without a host, the link also holds at the other end of an SSH tunnel.
    text = f"[Open the report](/reports/{link.name})"
    create_markdown_artifact(f"## {text}", key="report", description="The whole result, as a page")
    address = f"{server.ui_url}/reports/{link.name}"
    logger.info("Report: %s (through a tunnel with another port, open it from Artifacts)", address)


def publish_table(rows: Iterable[Mapping[str, Any]], key: str, title: str) -> None:
    shown = [{name: _rounded(cell) for name, cell in row.items()} for row in rows]
    create_table_artifact(shown, key=key, description=title)


def _rounded(cell: Any) -> Any:
    """Keep four significant digits, and all those before the point."""
    if not isinstance(cell, float) or not math.isfinite(cell):
        return cell
    return round(cell) if abs(cell) >= 1000 else float(f"{cell:.4g}")


def markdown_text(plain: str) -> str:
    """Keep paths and column names from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&#|~!$]", r"\\\g<0>", " ".join(plain.split()))
