"""The flows that rank a file's rows, fit a model, score with one, and simulate one."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run
from prefect.states import Completed
from pydantic import BeforeValidator

from qad_core.alert_pages import with_report
from qad_core.base.trees import validated
from qad_core.data.reading import FileOptions, Reading
from qad_core.keeping import FitRequest, fit_model
from qad_core.scoring.detect import detect_file
from qad_core.scoring.score import score_file
from qad_core.scoring.simulate import simulate_model
from qad_core.scoring.simulation_records import SimulationRequest
from qad_core.scoring.summary import Rates, ScoreSummary
from qad_flows.artifacts import ProgressArtifact, markdown_text, publish_report, publish_table
from qad_flows.execution import working_in
from qad_flows.forms import flow

# A schedule that was edited in the UI of 0.1.0 holds None for a rate that was left empty.
Rate = Annotated[float, BeforeValidator(lambda rate: rate or 0)]


@flow(name="qad-detect")
def detect(
    file: str,
    label: str = "",
    train: str = "",
    scores: str = "scores.csv",
    report: str = "",
    reading: Mapping[str, Any] = {},
    spec: Mapping[str, Any] = {},
    anomalies: str = "",
    false_alarm_rate: Rate = 0,
    false_discovery_rate: Rate = 0,
    budget: int = 0,
    seed: int = 0,
    folder: str = ".",
) -> State:
    """Rank the unusual rows of a file. With a label, compare with classical detectors.

    Args:
        file: The rows to score.
        label: The column that marks anomalies, if there is one. It is not scored.
        train: Known-good rows. Without them, the file is taken as mostly normal.
        scores: Where they go. The time is added to the name, so no run replaces another's scores.
        report: Where a page of the alerts goes, such as alerts.html. The time is added here too.
        reading: What the file's columns are, such as {"by": "customer"}.
        spec: Keys of a run's spec that shape the detector, such as {"quantum.reps": 1}.
        anomalies: A file of known anomalies to learn from.
        false_alarm_rate: Flag this share of normal rows. With both rates at 0, it is 0.01.
        false_discovery_rate: Flag so that about this share of the alerts is false.
        budget: Flag only each day's top so many incidents. 0 sets no limit.
        seed: Decides folds and landmarks.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    rule = _rule(false_alarm_rate, false_discovery_rate)
    with working_in(folder):
        summary = with_report(
            detect_file,
            _stamped(report) if report else None,
            file=file,
            out=_stamped(scores),
            train=train or None,
            anomalies=anomalies or None,
            reading=validated(Reading, _with_label(reading, label)),
            rates=validated(Rates, rule),
            budget=budget or None,
            seed=seed,
            spec=dict(spec),
            progress=ProgressArtifact(),
        )
    return _published(summary)


@flow(name="qad-score")
def score(
    model: str,
    file: str,
    scores: str = "scores.csv",
    sheet: str = "",
    false_alarm_rate: Rate = 0,
    false_discovery_rate: Rate = 0,
    folder: str = ".",
    reading: Mapping[str, Any] = {},
    report: str = "",
    budget: int = 0,
    state: str = "",
) -> State:
    """Score the rows of a file with a saved model.

    Args:
        model: A file that `qad fit` wrote.
        file: The rows to score.
        scores: Where they go. The time is added to the name, so no run replaces another's scores.
        sheet: The sheet of a workbook with several tables.
        false_alarm_rate: Flag this share of normal rows. Both rates at 0 keep the model's rule.
        false_discovery_rate: Flag so that about this share of the alerts is false.
        folder: Where relative paths start, on the machine that runs the flow.
        reading: How the file is written, such as {"decimal": ",", "encoding": "cp1252"}.
        report: Where a page of the alerts goes, such as alerts.html. The time is added here too.
        budget: Flag only each day's top so many incidents. 0 sets no limit.
        state: A file in which a model with a window, or one that adapts, goes on from run to run.
    """
    rule = _rule(false_alarm_rate, false_discovery_rate)
    with working_in(folder):
        out = _stamped(scores)
        rates, progress = validated(Rates, rule), ProgressArtifact()
        options = validated(FileOptions, dict(reading))
        summary = with_report(
            score_file,
            _stamped(report) if report else None,
            model=model,
            file=file,
            out=out,
            reading=options,
            sheet=sheet,
            rates=rates,
            budget=budget or None,
            state=state,
            progress=progress,
        )
    return _published(summary)


@flow(name="qad-fit")
def fit(
    file: str = "",
    label: str = "",
    from_run: str = "",
    method: str = "",
    model: str = "model.qad",
    spec: Mapping[str, Any] = {},
    reading: Mapping[str, Any] = {},
    known_normal: bool = True,
    false_alarm_rate: Rate = 0,
    false_discovery_rate: Rate = 0,
    seed: int = 0,
    runs: str = "runs",
    folder: str = ".",
    confirmed: str = "",
    anomalies: str = "",
) -> State:
    """Fit a detector on normal rows, or keep a method that a run compared, and save the model.

    Args:
        file: The rows to fit on. With a run and no file, they are the run's normal rows.
        label: The column that marks anomalies, if there is one. Those rows are left out.
        from_run: A run, a sweep or a study, by its id or folder.
        method: By default the run's winner or, without a run, the detector.
        model: Where it goes. The time is added to the name, so no run replaces another's model.
        spec: Keys of a run's spec that shape the method, such as {"quantum.reps": 1}.
        reading: What the file's columns are, such as {"by": "customer"}.
        known_normal: False if the rows may hold some unknown anomalies.
        false_alarm_rate: Flag this share of normal rows. With both rates at 0, it is 0.01.
        false_discovery_rate: Flag so that about this share of the alerts is false.
        seed: Decides folds and landmarks.
        runs: The folder of runs.
        folder: Where relative paths start, on the machine that runs the flow.
        confirmed: A file of alerts that turned out normal. Their like stops alerting.
        anomalies: A file of known anomalies to learn from.
    """
    rule = _rule(false_alarm_rate, false_discovery_rate)
    fields = {"file": file or None, "run": from_run or None, "method": method or None, "runs": runs}
    reading = _with_label(reading, label)
    options = {"spec": spec, "reading": reading, "known_normal": known_normal, "seed": seed}
    with working_in(folder):
        request = (
            fields
            | options
            | {"confirmed": confirmed or None, "anomalies": anomalies or None}
            | {"rates": rule, "out": _stamped(model)}
        )
        summary = fit_model(validated(FitRequest, request), ProgressArtifact())
    lines = [f"Fitted {summary.method} on {summary.rows:,} rows of {summary.file}.", *summary.notes]
    text = "\n\n".join(map(markdown_text, [*lines, summary.meaning, f"Saved in {summary.out}"]))
    create_markdown_artifact(text, key="model", description="Model")
    return Completed(message=f"{lines[0]} Saved in {summary.out}", data=summary)


@flow(name="qad-simulate")
def simulate(
    model: str,
    file: str,
    label: str = "",
    device: str = "fake_fez",
    shots: int = 4096,
    mitigations: Sequence[str] = ("default",),
    rows: int = 200,
    reading: Mapping[str, Any] = {},
    seed: int = 0,
    folder: str = ".",
) -> State:
    """Say what a saved detector loses on a device, and how much device time a row takes.

    Args:
        model: A file that `qad fit` wrote.
        file: The rows to score.
        label: The column that marks anomalies, if there is one.
        device: A stored calibration. Nothing is sent to a device.
        shots: For each kernel value.
        mitigations: Recipes to compare, such as none, default and bit_flips.
        rows: Draw at most this many rows.
        reading: How the file is written, such as {"decimal": ","}.
        seed: Decides the rows and shots.
        folder: Where relative paths start, on the machine that runs the flow.
    """
    given = {"model": model, "file": file, "device": device, "shots": shots, "rows": rows}
    given |= {
        "mitigations": list(mitigations),
        "reading": _with_label(reading, label),
        "seed": seed,
    }
    with working_in(folder):
        summary = simulate_model(validated(SimulationRequest, given), ProgressArtifact())
    text = "\n\n".join(
        map(markdown_text, [summary.scope, *summary.notes, *summary.answer.splitlines()])
    )
    create_markdown_artifact(text, key="simulation", description="On a device")
    return Completed(message=summary.answer, data=summary)


FLOWS = (detect, fit, score, simulate)


def _rule(false_alarms: float, false_discoveries: float) -> dict[str, float | None]:
    return {
        "false_alarm_rate": false_alarms or None,
        "false_discovery_rate": false_discoveries or None,
    }


def _with_label(reading: Mapping[str, Any], label: str) -> dict[str, Any]:
    return {**reading, "label": label} if label else dict(reading)


def _stamped(name: str) -> Path:
    given, stamp = Path(name), f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{str(flow_run.id)[-6:]}"
    return (given.expanduser().parent / f"{given.stem}-{stamp}{given.suffix}").absolute()


def _published(summary: ScoreSummary) -> State:
    flagged = "" if summary.flagged is None else f", and flagged {summary.flagged:,}"
    flagged += "" if summary.n_incidents is None else f" in {summary.n_incidents:,} incidents"
    lines = [f"Scored {summary.rows:,} rows of {summary.file}{flagged}.", summary.meaning]
    if comparison := summary.comparison:
        lines += [*comparison.figures(), *comparison.conclusion()]
    lines += [summary.drift, *summary.notes, f"Saved in {summary.out}"]
    lines += [summary.report and f"Report: {summary.report}"]
    text = "\n\n".join(map(markdown_text, filter(None, lines)))
    create_markdown_artifact(text, key="scores", description="Scores")
    # The cells stay in the file: whoever reads the server need not be meant to read the data.
    rows = [
        {"Row": alert.row, "Score": alert.score, "p-value": alert.p_value, "Flag": alert.flag}
        | {"Driven by": ", ".join(alert.leading)}
        for alert in summary.alerts
    ]
    if rows:
        publish_table(rows, "alerts", "Top alerts")
    if summary.report:
        publish_report(Path(summary.report))
    if summary.drift:
        get_run_logger().warning(summary.drift)
    name = "Drift" if summary.drift else "Completed"
    said = [lines[0], *(comparison.conclusion() if comparison else []), f"Saved in {summary.out}"]
    return Completed(name=name, message=" ".join(filter(None, said)), data=summary)
