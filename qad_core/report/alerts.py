"""The row trace: what an alert budget catches, and the rows behind it."""

import numpy as np

from qad_core.base.text import count
from qad_core.report import charts
from qad_core.report.blocks import Chart, Column, Figure, Json, PageSection, PageTable, clipped
from qad_core.report.methods import chosen, family
from qad_core.runs.store import SavedRun
from qad_core.runs.summary import Summary
from qad_core.runs.trace import RawValue, Trace, trace

MAX_ROWS = 50  # per outcome and side
_BUDGETS = 500
_LATENTS = 8


def section(run: SavedRun, summary: Summary) -> PageSection:
    quantum, classical = (trace(run, method=name, limit=MAX_ROWS) for name in chosen(summary))
    intro = (
        f"With {count(quantum.budget, 'alert')} to spend on the {quantum.test_rows:,} test rows of "
        f"seed {quantum.seed}, {quantum.method} catches {quantum.caught:,}, misses "
        f"{quantum.missed:,} and raises {count(quantum.false_alarms, 'false alarm')}; "
        f"{classical.method} catches {classical.caught:,}."
    )
    tables = _rows("Row trace", quantum), _rows("Row trace of the classical method", classical)
    return PageSection("Rows", [_budgets(run, summary), *tables], intro)


def _budgets(run: SavedRun, summary: Summary) -> Figure:
    arrays, anomalies = run.arrays(), summary.data.test_anomalies
    most = min(summary.data.n_test, 4 * anomalies)
    budgets = np.union1d(np.linspace(1, most, _BUDGETS).astype(int), [anomalies])
    data: list[Json] = [charts.guide([0, anomalies, most], [0, anomalies, anomalies])]
    for method in chosen(summary):
        scores = arrays["test_scores"][0, arrays["methods"].tolist().index(method)]
        order = np.argsort(-scores, kind="stable")
        caught = np.cumsum(arrays["test_labels"][0, order], dtype=np.int64)[budgets - 1]
        hover = {
            "customdata": np.column_stack([anomalies - caught, budgets - caught]).tolist(),
            "hovertemplate": "caught %{y:,}, missed %{customdata[0]:,}, "
            "false alarms %{customdata[1]:,}<extra></extra>",
        }
        data.append(charts.line(method, budgets, caught, family(method).colour) | hover)
    layout = {
        "xaxis": charts.axis("Alerts (the highest-scoring rows)"),
        "yaxis": charts.axis("Anomalies caught"),
        "hovermode": "x unified",
        "height": 300,
    }
    return Figure(
        "What a budget of alerts catches",
        "Point at a budget for its catches, misses and false alarms. The dotted line is a perfect "
        "detector. This is one seed, so it illustrates the verdict and does not decide it.",
        {"": Chart(data, layout)},
        wide=True,
        thinned=f"Shows {len(budgets)} of the budgets up to {most:,}."
        if len(budgets) < most
        else "",
    )


def _rows(title: str, traced: Trace) -> PageTable:
    total, width = traced.budget + traced.missed, len(traced.rows[0].latent)
    thinned = f"Shows {_LATENTS} of {width:,} latent values. " if width > _LATENTS else ""
    if len(traced.rows) < total:
        thinned += (
            f"Shows {len(traced.rows)} of {total:,} rows: the top {MAX_ROWS} of each outcome."
        )
    return PageTable(
        title,
        f"The alerts and the missed anomalies of {traced.method}. Row counts the source's data "
        "rows from 1, and sd is the distance from the training mean in standard deviations. The "
        "command qad trace gives any other row, seed, method or budget.",
        [
            *(Column("Rank", ","), Column("Row", "d"), Column("Outcome"), Column("Score", ".5g")),
            *(Column("Most unusual raw values"), Column("Latent values")),
        ],
        [
            [
                *(row.rank, row.row, row.outcome, row.score),
                ", ".join(map(_raw, row.unusual)),
                "(" + ", ".join(f"{value:z.2f}" for value in row.latent[:_LATENTS]) + ")",
            ]
            for row in traced.rows
        ],
        thinned=thinned,
    )


def _raw(raw: RawValue) -> str:
    return f"{clipped(raw.column, 60)} = {clipped(raw.shown, 60)} ({raw.deviations:+z,.1f} sd)"
