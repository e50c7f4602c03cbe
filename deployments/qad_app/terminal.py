"""How results look in a terminal. Markup is off, so that a user's text stays text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic

from rich import box
from rich.console import Console
from rich.table import Table

from qad_core.data.progress import progress
from qad_core.runs.summary import Simulation, Summary
from qad_core.runs.trace import RawValue, Trace

_QUIET_SECONDS = 3.0


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _table(*headers: str, numbers: Sequence[str] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, justify="right" if header in numbers else "left", overflow="fold")
    return table


@contextmanager
def seed_progress(n_seeds: int) -> Iterator[Callable[[], None]]:
    """Yield the function to call after each seed. A bar appears once the run proves long."""
    start, done = monotonic(), 0
    advance: Callable[[int], None] | None = None
    with ExitStack() as stack:

        def on_seed() -> None:
            nonlocal advance, done
            done += 1
            if advance:
                advance(1)
            elif done < n_seeds and monotonic() - start > _QUIET_SECONDS:
                advance = stack.enter_context(progress(f"Running {n_seeds} seeds", n_seeds))
                advance(done)

        yield on_seed


def show_summary(summary: Summary) -> None:
    console, data, verdict = _console(), summary.data, summary.verdict
    dropped = f" ({data.duplicate_rows:,} duplicates dropped)" if data.duplicate_rows else ""
    console.print(
        f"{data.name}: {data.distinct_rows:,} rows{dropped}, {data.columns} columns, encoded on "
        f"{summary.simulation.qubits} qubits with the {summary.feature_map} map.\n"
        f"{_count(summary.seeds, 'seed')} of {data.n_train:,} normal training rows and "
        f"{data.n_test:,} test rows, {data.test_anomalies:,} of them anomalies."
    )

    numbers = "ROC-AUC", "± sd", "Avg precision", "Max SIC"
    table = _table("Method", *numbers, "", numbers=numbers)
    chosen = {verdict.quantum.method, verdict.classical.method}
    for title, methods in _groups(summary).items():
        table.add_row(title, style="italic")
        for method in methods:
            result = summary.results[method]
            table.add_row(
                f"  {method}",
                f"{result.roc_auc:.3f}",
                "–" if result.roc_auc_std is None else f"{result.roc_auc_std:.3f}",
                f"{result.average_precision:.3f}",
                "–" if result.max_sic is None else f"{result.max_sic:.2f}",
                "chosen" if method in chosen else "",
                style="bold" if method in chosen else None,
            )
    table.caption = "Means on test rows. Each side's method is chosen on validation rows."
    table.caption_justify = "left"
    console.print(table)
    console.print()
    # A terminal wraps at words; a pipe gets each sentence on one line.
    console.print(verdict.sentence, style="bold", soft_wrap=not console.is_terminal)
    console.print()
    console.print(_cost(summary.simulation), soft_wrap=not console.is_terminal)
    if summary.folder:
        console.print(f"Saved in {_short(Path(summary.folder))}", soft_wrap=True)


def _groups(summary: Summary) -> dict[str, list[str]]:
    titles = {
        "quantum:": "Quantum kernel",
        "twin:product:": "Same map, no entanglers",
        "twin:": "RBF kernel, same scorers",
        "raw:": "Classical, raw columns",
        "": "Classical, encoded rows",
    }
    groups: dict[str, list[str]] = {}
    for method in summary.results:
        title = next(title for prefix, title in titles.items() if method.startswith(prefix))
        groups.setdefault(title, []).append(method)
    return groups


def _cost(cost: Simulation) -> str:
    how = f"matrix product states of bond {cost.bond}" if cost.method == "mps" else "statevectors"
    return (
        f"Simulating the circuit exactly took {_duration(cost.seconds)} for "
        f"{cost.kernel_values:,} kernel values ({how}, {cost.precision}, {cost.device}), so it "
        "shows no computational advantage, whoever wins."
    )


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def show_runs(summaries: Sequence[Summary], out: Path) -> None:
    if not summaries:
        _console().print(f"There are no runs in {out}. `qad run` makes one.")
        return
    numbers = "Quantum", "Classical"
    table = _table("Run", "Map:qubits", *numbers, "Verdict", numbers=numbers)
    table.columns[0].no_wrap = True
    for summary in summaries:
        table.add_row(
            Path(summary.folder or "").name,
            f"{summary.feature_map}:{summary.simulation.qubits}",
            f"{summary.verdict.quantum.roc_auc:.3f}",
            f"{summary.verdict.classical.roc_auc:.3f}",
            summary.verdict.outcome,
        )
    _console().print(table)


def show_datasets(descriptions: Mapping[str, str]) -> None:
    table = _table("Dataset", "What it is")
    for name, description in descriptions.items():
        table.add_row(name, description)
    _console().print(table)


def show_alerts(trace: Trace) -> None:
    numbers = "Rank", "Row", "Score"
    table = _table(*numbers, "Outcome", "Most unusual value", numbers=numbers)
    for row in trace.rows:
        cells = str(row.rank), str(row.row), f"{row.score:.5g}", row.outcome
        table.add_row(*cells, _raw(row.unusual[0]), style=None if row.label else "dim")
    console = _console()
    console.print(f"{trace.run_id}, {trace.method}, seed {trace.seed}")
    console.print(table)
    console.print(
        f"A budget of {_count(trace.budget, 'alert')} in {trace.test_rows:,} test rows: "
        f"{trace.caught} caught, {trace.missed} missed, "
        f"{_count(trace.false_alarms, 'false alarm')}.",
        style="bold",
    )


def show_rows(trace: Trace) -> None:
    console = _console()
    console.print(f"{trace.run_id}, {trace.method}, seed {trace.seed}")
    for row in trace.rows:
        truth = "an anomaly" if row.label else "normal"
        console.print(
            f"\nRow {row.row} is {truth}: {row.outcome} at a budget of "
            f"{_count(trace.budget, 'alert')}.",
            style="bold",
        )
        details = Table.grid(padding=(0, 2))
        details.add_row("Score", f"{row.score:.5g}, rank {row.rank} of {trace.test_rows:,}")
        details.add_row("Unusual", "\n".join(map(_raw, row.unusual)))
        details.add_row("Latent", " ".join(f"{value:+.2f}" for value in row.latent))
        console.print(details)


def _raw(raw: RawValue) -> str:
    value = raw.value if isinstance(raw.value, str) else f"{raw.value:.6g}"
    text = f"{raw.column} = {value} ({raw.deviations:+,.1f} sd)"
    # A cell's control characters would otherwise reach the terminal as commands.
    return text if text.isprintable() else repr(text)[1:-1]
