"""What a flow run shows in the UI: its progress, verdict, metrics table and picture."""

import base64
import re
from pathlib import Path
from time import monotonic
from typing import cast
from uuid import UUID

from prefect.artifacts import (
    create_image_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)

from qad_core.runs.store import AnySummary

_PROGRESS_SECONDS = 3.0


class ProgressArtifact:
    """A bar that appears once the work proves long, and moves every few seconds."""

    def __init__(self) -> None:
        self._id: UUID | None = None
        self._shown = monotonic()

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


def publish(summary: AnySummary) -> None:
    from qad_core.report.picture import picture

    paragraphs = [f"**{markdown_text(text)}**" for text in summary.conclusions()]
    paragraphs += map(
        markdown_text,
        [f"Saved in {summary.folder}", *summary.details(), *summary.keeping(str(summary.folder))],
    )
    create_markdown_artifact("\n\n".join(paragraphs), key="verdict", description="Verdict")
    create_table_artifact(summary.main_table(), key="metrics", description="Metrics")
    mime_type, image = picture(Path(str(summary.folder)))
    address = f"data:{mime_type};base64,{base64.b64encode(image).decode()}"
    create_image_artifact(address, key="picture", description="Picture")


def markdown_text(plain: str) -> str:
    """Keep paths and column names from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&#|~!$]", r"\\\g<0>", " ".join(plain.split()))
