"""A trace: an alert budget's rows, or single rows in detail."""

from rich.table import Table

from qad_app.terminal.parts import new_table, plain_console
from qad_core.base.text import count, printable
from qad_core.runs.trace import RawValue, Trace


def show_alerts(trace: Trace) -> None:
    numbers = "Rank", "Row", "Score"
    table = new_table(*numbers, "Outcome", "Most unusual value", numbers=numbers)
    for row in trace.rows:
        cells = str(row.rank), str(row.row), f"{row.score:.5g}", row.outcome
        table.add_row(*cells, _raw(row.unusual[0]), style=None if row.label else "dim")
    console = plain_console()
    console.print(f"{trace.run_id}, {trace.method}, seed {trace.seed}")
    console.print(table)
    console.print(
        f"A budget of {count(trace.budget, 'alert')} in {trace.test_rows:,} test rows: "
        f"{trace.caught} caught, {trace.missed} missed, "
        f"{count(trace.false_alarms, 'false alarm')}.",
        style="bold",
    )


def show_rows(trace: Trace) -> None:
    console = plain_console()
    console.print(f"{trace.run_id}, {trace.method}, seed {trace.seed}")
    for row in trace.rows:
        truth = "an anomaly" if row.label else "normal"
        console.print(
            f"\nRow {row.row} is {truth}: {row.outcome} at a budget of "
            f"{count(trace.budget, 'alert')}.",
            style="bold",
        )
        details = Table.grid(padding=(0, 2))
        details.add_row("Score", f"{row.score:.5g}, rank {row.rank} of {trace.test_rows:,}")
        details.add_row("Unusual", "\n".join(map(_raw, row.unusual)))
        details.add_row("Latent", " ".join(f"{value:+.2f}" for value in row.latent))
        console.print(details)


def _raw(raw: RawValue) -> str:
    return printable(f"{raw.column} = {raw.shown} ({raw.deviations:+,.1f} sd)")
