"""Results for a whole file at once, as folds, an order in time or a budget need them."""

from collections.abc import Mapping

from qad_core.detector.detection import Detection
from qad_core.detector.in_context import ContextModel
from qad_core.detector.incidents import within_budget
from qad_core.detector.model import DetectorModel
from qad_core.scoring.alerts import Alerts
from qad_core.scoring.job import ScoringJob
from qad_core.scoring.output import open_scores
from qad_core.scoring.state import resumed, save_state
from qad_core.scoring.summary import ScoreSummary


def score_whole(model: DetectorModel, job: ScoringJob, unused: dict[str, str]) -> ScoreSummary:
    """The state moves on only once the scores are written, so a failure loses no alert."""
    frame, after = job.table.read_as(kinds := model.columns.kinds), None
    if isinstance(model, ContextModel):
        found, after = (resumed(model, job.state, frame) if job.state else model).advance(frame)
    else:
        found = model.detect(frame)
    found = within_budget(found, job.budget)
    if job.overview:
        job.overview.add(0, frame, found)
    summary = write_found(found, job, kinds, unused, job.table.notes)
    if after is None or job.next_state is None:
        return summary
    save_state(after, job.next_state)
    return summary.model_copy(update={"state": str(job.next_state)})


def write_found(
    found: Detection,
    job: ScoringJob,
    kinds: Mapping[str, str],
    left_out: dict[str, str],
    notes: list[str],
) -> ScoreSummary:
    table, out, top = job.table, job.out, job.top
    incidents = None if found.incident is None else found.incidents
    highest = sorted(incidents or [], key=lambda incident: -incident.score)[:top]
    with open_scores(out, table, kinds) as writer:
        alerts = Alerts(table, writer, top, left_out)
        for rows in table.blocks({}):
            alerts.add(rows, found.part(slice(rows.first_row, rows.first_row + len(rows.frame))))
            for incident in highest:
                if 0 <= (peak := incident.peak_row - 1 - rows.first_row) < len(rows.frame):
                    incident.cells = alerts.cells(rows, peak, list(incident.reasons))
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
        incidents=highest,
        notes=[*notes, *found.notes, *writer.notes],
    )
