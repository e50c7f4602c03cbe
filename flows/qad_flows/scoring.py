"""The flow that scores a file with a saved model."""

from datetime import UTC, datetime
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from qad_core.base.errors import QadError
from qad_core.base.trees import validated
from qad_core.scoring.score import score_file
from qad_core.scoring.summary import Rates, ScoreSummary
from qad_flows.artifacts import ProgressArtifact, markdown_text
from qad_flows.execution import working_in


@flow(name="qad-score")
def score(
    model: str,
    file: str,
    scores: str = "scores.csv",
    sheet: str = "",
    false_alarm_rate: float | None = None,
    false_discovery_rate: float | None = None,
    folder: str = ".",
) -> State:
    """Score the rows of a file with a saved model.

    Args:
        model: A file that `qad fit` wrote.
        file: The rows to score.
        scores: Where they go. The time is added to the name, so no run replaces another's scores.
        sheet: The sheet of a workbook with several tables.
        false_alarm_rate: Flag this share of normal rows, in place of the model's own rule.
        false_discovery_rate: Flag so that about this share of the alerts is false.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    rule = {"false_alarm_rate": false_alarm_rate, "false_discovery_rate": false_discovery_rate}
    given, stamp = Path(scores), f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{str(flow_run.id)[-6:]}"
    try:
        with working_in(folder):
            out = (given.expanduser().parent / f"{given.stem}-{stamp}{given.suffix}").absolute()
            rates, progress = validated(Rates, rule), ProgressArtifact()
            summary = score_file(
                model, file, out, sheet=sheet or None, rates=rates, progress=progress
            )
    except QadError as error:
        return Failed(message=str(error))
    _publish(summary)
    if summary.drift:
        get_run_logger().warning(summary.drift)
    name = "Drift" if summary.drift else "Completed"
    return Completed(name=name, message=f"Saved in {summary.out}", data=summary)


def _publish(summary: ScoreSummary) -> None:
    flagged = "" if summary.flagged is None else f", and flagged {summary.flagged:,}"
    lines = [f"Scored {summary.rows:,} rows of {summary.file}{flagged}.", summary.meaning]
    lines += [summary.drift, *summary.notes, f"Saved in {summary.out}"]
    text = "\n\n".join(map(markdown_text, filter(None, lines)))
    create_markdown_artifact(text, key="scores", description="Scores")
    # The cells stay in the file: whoever reads the server need not be meant to read the data.
    rows = [
        {"Row": alert.row, "Score": alert.score, "p-value": alert.p_value, "Flag": alert.flag}
        | {"Driven by": ", ".join(alert.leading)}
        for alert in summary.alerts
    ]
    if rows:
        create_table_artifact(rows, key="alerts", description="Top alerts")
