"""Several verdicts side by side: the domains of a sweep, or runs and sweeps."""

from collections.abc import Sequence

from qad_core.report import charts
from qad_core.report.blocks import (
    Column,
    Figure,
    Finding,
    Json,
    PageSection,
    PageTable,
    Value,
    first,
)
from qad_core.report.methods import GAP_COLUMNS

MAX_DRAWN = 40
MAX_LISTED = 500


def section(findings: Sequence[Finding], labels: Sequence[str]) -> PageSection:
    """`labels` are short names for the figures, which the table ties to each finding."""
    judged = [(label, f.verdict) for label, f in zip(labels, findings, strict=True) if f.verdict]
    drawn = judged[:MAX_DRAWN]
    thinned = first(len(drawn), len(judged), "verdict")
    table = PageTable(
        "Verdicts",
        "The gap is quantum minus classical test ROC-AUC. Each interval holds for its own line, "
        "and is not widened for looking at several.",
        [
            *(Column("Name"), Column("Outcome"), *GAP_COLUMNS),
            *(Column("Quantum", ".3f"), Column("Classical", ".3f")),
            *(Column("Methods"), Column("Id")),
        ],
        list(map(_row, labels[:MAX_LISTED], findings)),
        thinned=first(MAX_LISTED, len(findings), "line"),
    )
    if not drawn:
        return PageSection("Verdicts", [table])
    gaps = Figure(
        "Gaps and their 95% intervals",
        "A bar wholly on one side of zero names a winner. One that holds zero is a tie (green) if "
        "it stays inside the grey band, and inconclusive (grey) if not.",
        {
            "": charts.intervals(
                [
                    charts.Gap(label, v.difference, v.interval, charts.OUTCOME_COLOURS[v.outcome])
                    for label, v in drawn
                ]
            )
        },
        thinned=thinned,
    )
    dots: list[Json] = [
        {
            "mode": "markers",
            "name": side.title(),
            "x": charts.numbers([getattr(verdict, side).roc_auc for _, verdict in drawn]),
            "y": list(range(len(drawn))),
            "text": [charts.text(getattr(verdict, side).method) for _, verdict in drawn],
            "marker": {"color": colour, "size": 12, "symbol": symbol, "opacity": 0.85},
            "hovertemplate": "%{text}: %{x:.3f}<extra></extra>",
        }
        for side, colour, symbol in (
            ("classical", charts.CLASSICAL, "circle"),
            ("quantum", charts.QUANTUM, "diamond"),
        )
    ]
    levels = Figure(
        "Side by side",
        "The test ROC-AUC of each side's chosen method: 1 is perfect and 0.5 is guessing. Compare "
        "the two marks of a line; different data is not equally hard.",
        {"": charts.by_row(dots, [label for label, _ in drawn], charts.axis("Test ROC-AUC"), 34)},
        thinned=thinned,
    )
    return PageSection("Verdicts", [gaps, levels, table])


def _row(label: str, finding: Finding) -> list[Value]:
    if (verdict := finding.verdict) is None:
        return [label, "not confirmed", *[None] * 6, finding.name]
    quantum, classical = verdict.quantum, verdict.classical
    gap = verdict.difference, *(verdict.interval or (None, None))
    methods = f"{quantum.method} against {classical.method}"
    return [label, verdict.outcome, *gap, quantum.roc_auc, classical.roc_auc, methods, finding.name]


def tally(findings: Sequence[Finding]) -> str:
    outcomes = [f.verdict.outcome if f.verdict else None for f in findings]
    words = {
        "quantum": "won by the quantum kernel",
        "classical": "won by a classical method",
        "tie": "tied",
        "inconclusive": "inconclusive",
        None: "not confirmed",
    }
    parts = [f"{outcomes.count(key):,} {text}" for key, text in words.items() if key in outcomes]
    return f"{len(findings):,} comparisons: {', '.join(parts)}."
