"""Results for a whole file at once, as folds, an order in time or a budget need them."""

from collections.abc import Mapping
from pathlib import Path

from qad_core.data.reader import TableFile
from qad_core.detector.detection import Detection
from qad_core.detector.in_context import ContextModel
from qad_core.detector.incidents import within_budget
from qad_core.detector.model import DetectorModel
from qad_core.scoring.alerts import Alerts
from qad_core.scoring.output import open_scores
from qad_core.scoring.overview import PageSample
from qad_core.scoring.state import resumed, save_state
from qad_core.scoring.summary import ScoreSummary


def score_whole(
    model: DetectorModel,
    table: TableFile,
    out: Path | None,
    unused: dict[str, str],
    top: int,
    overview: PageSample | None,
    budget: int | None,
    state: Path | None,
    next_state: Path | None,
) -> ScoreSummary:
    """The state moves on only once the scores are written, so a failure loses no alert."""
    frame, after = table.read_as(kinds := model.columns.kinds), None
    if isinstance(model, ContextModel):
        found, after = (resumed(model, state, frame) if state else model).advance(frame)
    else:
        found = model.detect(frame)
    found = within_budget(found, budget)
    if overview:
        overview.add(0, frame, found)
    summary = write_found(found, table, out, kinds, unused, top, table.notes)
    if after is None or next_state is None:
        return summary
    save_state(after, next_state)
    return summary.model_copy(update={"state": str(next_state)})


def write_found(
    found: Detection,
    table: TableFile,
    out: Path | None,
    kinds: Mapping[str, str],
    left_out: dict[str, str],
    top: int,
    notes: list[str],
) -> ScoreSummary:
    with open_scores(out, table, kinds) as writer:
        alerts = Alerts(table, writer, top, left_out)
        for rows in table.blocks({}):
            alerts.add(rows, found.part(slice(rows.first_row, rows.first_row + len(rows.frame))))
    incidents = None if found.incident is None else found.incidents
    return ScoreSummary(
        file=table.title,
        out=str(out) if out else None,
        rows=alerts.rows,
        flagged=alerts.flagged,
        columns=dict(kinds),
        left_out=left_out,
        meaning=found.meaning,
        drift=found.drift,
        name_column=alerts.name_column,
        alerts=alerts.top,
        n_incidents=None if incidents is None else len(incidents),
        incidents=sorted(incidents or [], key=lambda incident: -incident.score)[:top],
        notes=[*notes, *found.notes, *writer.notes],
    )
