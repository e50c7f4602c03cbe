"""`qad detect`, `qad fit`, `qad score` and `qad serve`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qad_app.column_options import CONTEXT, FILE_OPTIONS, READING, with_reading
from qad_app.options import AsJson, Assignments
from qad_app.schedule_command import Cron, Timezone, add_schedule, check_timezone
from qad_core.base.errors import QadError

if TYPE_CHECKING:
    from qad_core.data.reading import Reading
    from qad_core.scoring.summary import Rates, ScoreSummary

Files = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="CSV, JSON lines, gzip, Parquet, Excel, NPZ, MAT, HDF5, or -."
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `qad fit` wrote.")]
Scores = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="FILE",
        help="Write every row and its results: .csv, .parquet, .jsonl or -.",
    ),
]
ReportPage = Annotated[
    Path | None,
    typer.Option(metavar="PAGE.html", help="Write a page of the alerts, their reasons and drift."),
]
FalseAlarms = Annotated[
    float | None,
    typer.Option(metavar="RATE", help="Flag this share of normal rows. A new model's is 0.01."),
]
FalseDiscoveries = Annotated[
    float | None,
    typer.Option(metavar="RATE", help="Flag so that about this share of the alerts is false."),
]
Budget = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Flag only each day's top N incidents.")
]
StateFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Go on from the rows scored before, and save these too."),
]
Anomalies = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Known anomalies to learn from. Other kinds are still found."
    ),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Decides folds and landmarks.")]
Top = Annotated[int, typer.Option(min=0, max=1000, metavar="N", help="How many rows to print.")]


@with_reading(READING | CONTEXT)
def detect(
    file: Files,
    out: Scores = None,
    report: ReportPage = None,
    train: Annotated[
        Path | None,
        typer.Option(
            metavar="NORMAL_FILE", help="Known-good rows. Without, FILE is taken as mostly normal."
        ),
    ] = None,
    anomalies: Anomalies = None,
    reading: Mapping[str, Any] = {},
    false_alarm_rate: FalseAlarms = None,
    false_discovery_rate: FalseDiscoveries = None,
    budget: Budget = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    top: Top = 10,
    as_json: AsJson = False,
) -> None:
    """Rank the unusual rows of a file. With --label, compare with classical detectors."""
    from qad_app.terminal.parts import late_progress
    from qad_core.alert_pages import with_report
    from qad_core.base.trees import parse_overrides
    from qad_core.scoring.detect import detect_file

    with late_progress("Detecting") as progress:
        summary = with_report(
            detect_file,
            report,
            file=file,
            out=out,
            train=train,
            anomalies=anomalies,
            reading=_reading(reading),
            rates=_rates(false_alarm_rate, false_discovery_rate),
            budget=budget,
            seed=seed,
            top=top,
            spec=parse_overrides(assignments or []),
            progress=progress,
        )
    _show(summary, out, as_json)


@with_reading(READING | CONTEXT)
def fit(
    out: Annotated[Path, typer.Option("--out", metavar="MODEL", help="Write the model here.")],
    file: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Normal rows. With --from, by default the run's."),
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="RUN", help="Keep a method of this run: latest, an id or a folder."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="As in raw:knn. By default the run's winner, or the detector."
        ),
    ] = None,
    mostly_normal: Annotated[
        bool, typer.Option("--mostly-normal", help="The rows may hold some unknown anomalies.")
    ] = False,
    anomalies: Anomalies = None,
    confirmed: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Alerts that turned out normal. Their like stops alerting."
        ),
    ] = None,
    reading: Mapping[str, Any] = {},
    false_alarm_rate: FalseAlarms = None,
    false_discovery_rate: FalseDiscoveries = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fit a detector on normal rows, or keep a run's winner, and save it as a model."""
    from qad_app.terminal.parts import late_progress
    from qad_app.terminal.scores import show_fit
    from qad_core.base.trees import parse_overrides
    from qad_core.keeping import FitRequest, fit_model

    request = FitRequest(
        out=out,
        file=file or None,
        run=run,
        method=method,
        spec=parse_overrides(assignments or []),
        reading=_reading(reading),
        rates=_rates(false_alarm_rate, false_discovery_rate),
        confirmed=confirmed,
        anomalies=anomalies,
        known_normal=not mostly_normal,
        seed=seed,
    )
    with late_progress("Fitting") as progress:
        summary = fit_model(request, progress)
    show_fit(summary, as_json)


@with_reading(FILE_OPTIONS)
def score(
    model: Model,
    file: Files,
    out: Scores = None,
    report: ReportPage = None,
    reading: Mapping[str, Any] = {},
    false_alarm_rate: FalseAlarms = None,
    false_discovery_rate: FalseDiscoveries = None,
    budget: Budget = None,
    state: StateFile = None,
    top: Top = 10,
    cron: Cron = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """Score the rows of a file with a saved detector or classifier."""
    from qad_app.terminal.parts import late_progress
    from qad_core.alert_pages import with_report
    from qad_core.scoring.score import score_file

    options, rates = _reading(reading), _rates(false_alarm_rate, false_discovery_rate)
    check_timezone(cron, timezone)
    if cron is not None:
        if out is None or str(out) == "-":
            raise QadError("A schedule needs --out FILE.csv; each run adds its time to that name.")
        if file[1:]:
            raise QadError("A schedule scores one file. Make one for each.")
        files = {"model": model, "file": file[0], "scores": out, "folder": Path.cwd()}
        files |= {"report": report} if report else {}
        files |= {"state": state} if state else {}
        parameters = files | {"budget": budget} | {"reading": dict(reading)} | rates.model_dump()
        folder = out.expanduser().parent
        add_schedule("score", "score", parameters, [model, *file], folder, cron, timezone, as_json)
        return
    with late_progress("Scoring") as progress:
        summary = with_report(
            score_file,
            report,
            model=model,
            file=file,
            out=out,
            reading=options,
            rates=rates,
            budget=budget,
            state=state,
            top=top,
            progress=progress,
        )
    _show(summary, out, as_json)


def serve(
    model: Model,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback makes clients send a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_request_mb: Annotated[
        float, typer.Option(min=0.001, max=1000, metavar="MB", help="Refuse larger requests.")
    ] = 10,
    access_log: Annotated[
        bool, typer.Option(help="Log each request on stderr. Failed ones are always logged.")
    ] = True,
    state: StateFile = None,
) -> None:
    """Score rows over HTTP with a saved detector or classifier."""
    from qad_app.service.server import serve_model

    serve_model(
        model.expanduser(),
        host,
        port,
        round(max_request_mb * 1e6),
        access_log,
        state and state.expanduser(),
    )


def _show(summary: "ScoreSummary", out: Path | None, as_json: bool) -> None:
    """With `--out -`, standard output holds the rows and nothing else."""
    from qad_app.terminal.scores import show_scores

    with redirect_stdout(sys.stderr if str(out) == "-" else sys.stdout):
        show_scores(summary, as_json)


def _reading(given: Mapping[str, Any]) -> "Reading":
    from qad_core.base.trees import validated
    from qad_core.data.reading import Reading

    return validated(Reading, dict(given))


def _rates(false_alarms: float | None, false_discoveries: float | None) -> "Rates":
    from qad_core.base.trees import validated
    from qad_core.scoring.summary import Rates

    rates = {"false_alarm_rate": false_alarms, "false_discovery_rate": false_discoveries}
    return validated(Rates, rates)


COMMANDS = (detect, fit, score, serve)
