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
from qad_core.runs.summary import Summary
from qad_core.studies.summary import StudySummary
from qad_core.sweeps.summary import SweepSummary
from qad_core.sweeps.text import cell_table, choice_sentences, failures

MOST_CELLS = 100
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

    if isinstance(summary, StudySummary):
        paragraphs, rows = _study(summary)
    else:
        paragraphs, rows = _run(summary) if isinstance(summary, Summary) else _sweep(summary)
    paragraphs.append(markdown_text(f"Saved in {summary.folder}"))
    create_markdown_artifact("\n\n".join(paragraphs), key="verdict", description="Verdict")
    create_table_artifact(rows, key="metrics", description="Metrics")
    mime_type, image = picture(Path(str(summary.folder)))
    address = f"data:{mime_type};base64,{base64.b64encode(image).decode()}"
    create_image_artifact(address, key="picture", description="Picture")


def _run(summary: Summary) -> tuple[list[str], list[dict]]:
    rows = [
        {"Method": method, "ROC-AUC": round(result.roc_auc, 4)}
        | {"Average precision": round(result.average_precision, 4)}
        | {"Validation ROC-AUC": round(result.val_roc_auc, 4)}
        for method, result in summary.results.items()
    ]
    return [f"**{markdown_text(summary.verdict.sentence)}**"], rows


def _sweep(summary: SweepSummary) -> tuple[list[str], list[dict]]:
    paragraphs, rows = [], []
    for comparison in summary.comparisons:
        headers, cells = cell_table(summary, comparison, MOST_CELLS)
        rows += [dict(zip(headers, cell, strict=True)) for cell in cells]
        if comparison.confirmation:
            paragraphs.append(f"**{markdown_text(comparison.confirmation.verdict.sentence)}**")
        paragraphs.append(markdown_text(" ".join(choice_sentences(comparison, len(cells)))))
    return paragraphs + [markdown_text(line) for line in failures(summary)], rows


def _study(summary: StudySummary) -> tuple[list[str], list[dict]]:
    paragraphs = [f"**{markdown_text(summary.heading)}**", markdown_text(summary.answer)]
    return paragraphs, next(iter(summary.tables.values()), [])


def markdown_text(plain: str) -> str:
    """Keep paths and column names from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&#|~!$]", r"\\\g<0>", " ".join(plain.split()))
