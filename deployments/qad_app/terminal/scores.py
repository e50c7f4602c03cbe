"""A fitted model and a scored file, in the terminal."""

from collections import Counter
from pathlib import Path

from qad_app.terminal.parts import new_table, plain_console
from qad_core.base.text import count, printable
from qad_core.data.columns import list_names
from qad_core.detector.incidents import Incident
from qad_core.scoring.summary import Alert, FitSummary, ScoreSummary, worded

_CELL = 30  # characters


def show_fit(summary: FitSummary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    _say(f"Fitted {summary.method} on {count(summary.rows, 'row')} of {_columns(summary.columns)}.")
    _say(*summary.notes)
    if summary.qubits:
        landmarks = f" and {count(summary.landmarks, 'landmark')}" * bool(summary.landmarks)
        _say(f"It has {count(summary.qubits, 'qubit')}{landmarks}.")
    _say(summary.meaning, f"Saved in {summary.out}")


def show_scores(summary: ScoreSummary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    _say(f"Scored {count(summary.rows, 'row')} on {_columns(summary.columns)}.", *summary.notes)
    if unused := [name for name, why in summary.left_out.items() if why == "not in the model"]:
        _say(f"Not in the model: {list_names(unused)}.")
    if summary.classes is not None:
        _say(*(f"{name}: {count(n, 'row')}" for name, n in summary.classes.items()))
    if summary.alerts:
        _show_alerts(summary.alerts, summary.name_column)
    if summary.incidents:
        _say(f"The alerts make {count(summary.n_incidents or 0, 'incident')}. The highest:")
        _show_incidents(summary.incidents)
    if summary.flagged is not None:
        _say(f"Flagged {summary.flagged:,} of {summary.rows:,}. {summary.meaning}")
    if summary.drift:
        _say(summary.drift)
    if summary.comparison:
        _say("", *summary.comparison.lines())
    if summary.out != "-":
        _say(f"Saved in {summary.out}" if summary.out else "Give --out FILE.csv to save every row.")
    if summary.state:
        _say(f"State: {summary.state}")
    if summary.report:
        _say(f"Report: {summary.report}")


def _show_alerts(alerts: list[Alert], name_column: str | None) -> None:
    numbers = "Row", "Score", "p-value"
    named = [] if name_column is None else [printable(name_column[:_CELL])]
    table = new_table("Row", *named, "Score", "p-value", "Flag", "Driven by", numbers=numbers)
    for alert in alerts:
        table.add_row(
            printable(f"{Path(alert.file).name}: " if alert.file else "") + f"{alert.row:,}",
            *([printable(alert.name[:_CELL])] if alert.name is not None else []),
            f"{alert.score:.4g}",
            f"{alert.p_value:.2g}",
            "yes" if alert.flag else "no",
            "\n".join(map(printable, worded(alert.leading, alert.expected, _CELL))),
        )
    plain_console().print(table)


def _show_incidents(incidents: list[Incident]) -> None:
    named = ["Of"] * (incidents[0].entity is not None)
    table = new_table(
        *named, "Start", "End", "Peak row", "Alerts", "Reasons", numbers=("Peak row", "Alerts")
    )
    for each in incidents:
        table.add_row(
            *[printable((each.entity or "(empty)")[:_CELL])] * len(named),
            *each.span,
            f"{each.peak_row:,}",
            f"{each.alerts:,}",
            "\n".join(map(printable, worded(each.cells, each.reasons, _CELL))),
        )
    plain_console().print(table)


def _columns(kinds: dict[str, str]) -> str:
    words = {"number": "numeric", "date": "date", "category": "categorical"}
    counts = Counter(kinds.values())
    parts = [f"{counts[kind]:,} {word}" for kind, word in words.items() if counts[kind]]
    return f"{count(len(kinds), 'column')} ({', '.join(parts)})"


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line))
