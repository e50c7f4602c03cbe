"""The page of a scored file: its alerts, its scores in order, its columns and their drift."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from qad_core.base.arrays import Floats
from qad_core.base.text import count
from qad_core.detector.records import DetectorComparison
from qad_core.encoders.columns import InputColumn
from qad_core.report import charts
from qad_core.report.blocks import (
    Chart,
    Column,
    Figure,
    Finding,
    Page,
    PageSection,
    PageTable,
    Value,
)
from qad_core.report.column_charts import shift, spread
from qad_core.runs.trace import RawValue
from qad_core.scoring.overview import PageSample
from qad_core.scoring.summary import ScoreSummary, worded

_TABS, _BARS, _CELL = 6, 15, 60
_LONG = re.compile(r"-?\d+\.\d{7,}(e[+-]?\d+)?")


def page(summary: ScoreSummary, overview: PageSample) -> Page:
    title, scope = (
        f"Alerts in {Path(summary.file).name}",
        f"{count(summary.rows, 'row')} · {count(len(summary.columns), 'column')}",
    )
    sentence = " ".join(filter(None, [summary.drift, summary.meaning]))
    heading = f"{summary.flagged:,} of {count(summary.rows, 'row')} flagged"
    finding = Finding("alerts", title, scope, sentence, None, " ".join(summary.notes), heading)
    sections = [
        PageSection(
            "Alerts", [*_incidents(summary), _alerts(summary), *_in_order(summary, overview)]
        ),
        PageSection("Columns", [*_leading(summary, overview), _drift(overview)]),
    ]
    if summary.comparison:
        sections.append(_comparison(summary.comparison))
    return Page(title, scope, finding, sections)


def _reasons(cells: dict[str, str], expected: dict[str, str]) -> str:
    """Round the cells that a program wrote with all their digits, such as 8.328958485813112."""
    rounded = {
        name: RawValue(column=name, value=float(cell), deviations=0).shown
        for name, cell in cells.items()
        if _LONG.fullmatch(cell)
    }
    return "; ".join(worded(cells | rounded, expected, _CELL))


def _incidents(summary: ScoreSummary) -> list[PageTable]:
    if not summary.incidents:
        return []
    named = ["Entity"] * (summary.incidents[0].entity is not None)
    rows: list[list[Value]] = [
        [
            *[each.entity or ""] * len(named),
            *each.span,
            each.peak_row,
            each.alerts,
            each.score,
            _reasons(each.cells, each.reasons),
        ]
        for each in summary.incidents
    ]
    columns = [
        *map(Column, [*named, "Start", "End"]),
        Column("Peak row", "d"),
        Column("Alerts", "d"),
    ]
    columns += [Column("Score", ".4g"), Column("Reasons")]
    about = "Neighbouring alerts make one incident. Its score and reasons are those of its peak."
    thinned = f"Shows {len(rows):,} of {summary.n_incidents:,}." * (
        len(rows) != summary.n_incidents
    )
    return [PageTable("Incidents", about, columns, rows, thinned=thinned)]


def _alerts(summary: ScoreSummary) -> PageTable:
    named = [summary.name_column] if summary.name_column else []
    named = ["File"] * any(alert.file for alert in summary.alerts) + named
    rows: list[list[Value]] = [
        [
            alert.row,
            *[text for text in (alert.file, alert.name) if text is not None],
            alert.score,
            alert.p_value,
            "yes" if alert.flag else "no",
            _reasons(alert.leading, alert.expected),
        ]
        for alert in summary.alerts
    ]
    columns = [
        Column("Row", "d"),
        *map(Column, named),
        Column("Score", ".4g"),
        Column("p-value", ".2g"),
    ]
    return PageTable(
        "Highest scores",
        "Row counts the file's data rows from 1. The reasons are the cells that raised the score "
        "most, each with the value that was expected there.",
        [*columns, Column("Flag"), Column("Reasons")],
        rows,
        thinned=f"Shows {len(rows):,} of {summary.rows:,} rows." * (len(rows) < summary.rows),
    )


def _in_order(summary: ScoreSummary, overview: PageSample) -> list[Figure]:
    """Draw the scores along each time column and, for one series, the leading columns' values."""
    kept, series = overview.kept, {}
    axes: dict[str, tuple[Floats, str]] = {}
    for column, cells in zip(overview.columns.columns, kept.cells.T, strict=True):
        if column.is_time and len(axes) < _TABS:
            axes[column.name] = 1000 * _plausible_seconds(column, cells), "date"
        elif not column.is_time and column.kind != "category":
            series[column.name] = cells.clip(-1e150, 1e150)
    timed = bool(axes)
    axes["Row"] = kept.rows + 1.0, "linear"

    def chart(along: str, y: Floats, title: str) -> Chart:
        x, kind = axes[along]
        data = [
            charts.dots(label, x[part], [], colour, size=size, opacity=0.75)
            | {"y": charts.numbers(y[part], 9), "customdata": (kept.rows[part] + 1).tolist()}
            | {"hovertemplate": "row %{customdata:,}: %{y:.4~g}<extra></extra>"}
            for label, part, colour, size in (
                ("not flagged", ~kept.flags, charts.NORMAL, 4),
                ("flagged", kept.flags, charts.ANOMALY, 7),
            )
        ]
        xaxis = charts.axis(charts.text(along), type=kind)
        return Chart(data, {"xaxis": xaxis, "yaxis": charts.axis(charts.text(title))})

    scores = Figure(
        "Scores over time" if timed else "Scores in the file's order",
        "Alerts that come together suggest one cause. A rise of all scores suggests drift."
        + " Times that are empty or decades off show only by row." * timed,
        {name: chart(name, kept.scores, "Score") for name in axes},
        wide=True,
        thinned=f"Shows {len(kept.rows):,} rows: the highest, and a sample of the rest."
        * (len(kept.rows) < summary.rows),
    )
    often = Counter(name for each in summary.incidents for name in each.reasons if name in series)
    if not often or summary.incidents[0].entity is not None:
        return [scores]
    first = next(iter(axes))
    values = replace(
        scores,
        title="The series",
        caption="The columns that lead the incidents most often. A flagged row can have an "
        "ordinary value, if it is odd for its time or beside its neighbours.",
        views={name: chart(first, series[name], name) for name, _ in often.most_common(_TABS)},
    )
    return [values, scores]


def _plausible_seconds(column: InputColumn, cells: Floats) -> Floats:
    seconds, (first, last) = column.seconds(cells), column.plausible or (-np.inf, np.inf)
    return np.where((first <= seconds) & (seconds <= last), seconds, np.nan)


def _leading(summary: ScoreSummary, overview: PageSample) -> list[Figure]:
    """Chart the columns that lead the alerts most often."""
    alerts = [alert for alert in summary.alerts if alert.flag] or summary.alerts[:10]
    often = Counter(name for alert in alerts for name in alert.leading)
    kept, views = overview.kept, {}
    top = kept.where(np.argsort(-kept.scores, kind="stable")[: len(alerts)])
    usual = overview.sample.cells if overview.training is None else overview.training
    for name, _ in often.most_common(_TABS):
        i = overview.columns.names.index(name)
        led = np.array([name in alert.leading for alert in alerts[: len(top.rows)]])
        views[name] = spread(
            overview.columns.columns[i], usual[:, i], top.cells[led, i], top.rows[led] + 1
        )
    learned = "the file's rows" if overview.training is None else "the training rows"
    caption = (
        f"The bars are a sample of {learned}, and each dot is a top row that this column leads. A "
        "dot among tall bars has an ordinary value that does not fit the rest of its row."
    )
    return [Figure("Where the top rows lie", caption, views)] if views else []


def _drift(overview: PageSample) -> Figure:
    cells = overview.sample.cells
    before, after, which = overview.training, cells, "the training rows and this file"
    if before is None:
        before, after = np.array_split(cells, 2)
        which = "the first and the second half of the file"
    shifts = {
        column.name: shift(column, before[:, i], after[:, i])
        for i, column in enumerate(overview.columns.columns)
    }
    names = sorted(shifts, key=lambda name: -shifts[name])[:_BARS]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": charts.numbers([shifts[name] for name in names]),
        "y": list(range(len(names))),
        "marker": {"color": charts.NORMAL},
        "hovertemplate": "%{x:.1%}<extra></extra>",
    }
    xaxis = charts.axis("Rows that moved", tickformat=".0%", rangemode="tozero")
    return Figure(
        "Drift by column",
        f"Between {which}: the share of rows that would have to move to another bar for the "
        "column's two histograms to agree. A time counts by its hour of the day. Chance alone "
        f"gives about {0.4 * np.sqrt(12 / max(len(before), 1) + 12 / max(len(after), 1)):.0%}.",
        {"": charts.by_row([bars], names, xaxis, pitch=20)},
        thinned=f"Shows {len(names)} of {len(shifts):,} columns." * (len(names) < len(shifts)),
    )


def _comparison(comparison: DetectorComparison) -> PageSection:
    ranked = sorted(comparison.results.items(), key=lambda item: -item[1])
    table = PageTable(
        "Methods",
        f"On {comparison.compared_rows:,} distinct rows that were not trained on.",
        [Column("Method"), Column("ROC-AUC", ".3f")],
        ranked,
        wide=False,
    )
    intro = " ".join([*comparison.figures(), *comparison.conclusion()])
    return PageSection("Against the labels", [table] if ranked else [], intro)
