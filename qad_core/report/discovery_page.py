"""The page of a discovery: its verdict, what each side found, and the confirmation."""

from dataclasses import replace
from pathlib import Path

from qad_core.base.text import count
from qad_core.report import charts, circuit, record, run_page
from qad_core.report.blocks import Chart, Column, Figure, Finding, Page, PageSection, PageTable
from qad_core.report.saved import MappedRun
from qad_core.runs.discovery_summary import DiscoverySummary
from qad_core.runs.store import SavedRun


def finding(summary: DiscoverySummary) -> Finding:
    one, name = run_page.finding(summary.confirmation), Path(summary.folder or "").name
    tried = count(summary.candidates, "circuit")
    return replace(
        one,
        name=name,
        title=f"{summary.confirmation.data.name}: the best of {tried}",
        scope=" ".join(summary.details()),
        cost=f"On the confirmation pool: {one.cost}",
        keeping=summary.confirmation.keeping(name),
    )


def page(run: SavedRun) -> Page:
    summary, manifest = run.discovery_summary(), run.manifest()
    found, confirmed = finding(summary), MappedRun(run.confirmations()[0].folder)
    # The confirmation's circuit numbers its values as the figures of latent values do.
    kernel = summary.confirmation.simulation.kernel
    diagram = circuit.diagram(confirmed.manifest()["circuit"], kernel)
    search = PageSection(
        "Search",
        [_front(summary), _history(summary), _front_table(summary)],
        "These figures are on the rows where the winners were chosen, so they flatter both sides. "
        "Quote the confirmed verdict.",
    )
    winners = PageSection("What was found", [diagram, _columns(summary), _sums(summary)])
    opening, *rest = run_page.evidence(confirmed)
    rest = [replace(s, blocks=[b for b in s.blocks if b.title != diagram.title]) for s in rest]
    intro = (
        "From here to the section on rows, the figures are those of the confirmation pool: "
        + run_page.scope(summary.confirmation)
    )
    times = record.stage_times(manifest["seconds"], "The search counts both sides.")
    sections = [
        search,
        winners,
        replace(opening, title="Confirmation", intro=intro),
        *rest,
        PageSection("Time and settings", [times, record.settings_table(manifest)]),
    ]
    return Page(found.title, found.scope, found, sections)


def _front(summary: DiscoverySummary) -> Figure:
    sizes, best = [each.two_qubit_gates for each in summary.front], summary.quantum
    figures, level = [each.val_roc_auc for each in summary.front], summary.classical.val_roc_auc
    span = [-0.3, max(sizes[-1], 1) + 0.3]
    data = [
        charts.marked_line("Best circuit", sizes, figures, charts.QUANTUM),
        charts.line("Best classical kernel", span, [level] * 2, charts.CLASSICAL, dash="dash"),
        charts.dots("Chosen", [best.two_qubit_gates], [best.val_roc_auc], charts.QUANTUM, size=14),
    ]
    axes = {
        "xaxis": charts.axis("Two-qubit gates", dtick=1 + sizes[-1] // 15),
        "yaxis": charts.axis("Validation ROC-AUC"),
    }
    return Figure(
        "Quality against two-qubit gates",
        "The best circuit that was found with each number. A circuit with none is a classical "
        "formula. A larger one is chosen only if it earns its further gates.",
        {"": Chart(data, axes)},
    )


def _history(summary: DiscoverySummary) -> Figure:
    tried = [point.candidates for point in summary.history]
    data = [
        charts.marked_line(name, tried, [getattr(p, name.lower()) for p in summary.history], colour)
        for name, colour in (("Quantum", charts.QUANTUM), ("Classical", charts.CLASSICAL))
    ]
    axes = {
        "xaxis": charts.count_axis("Candidates on each side", summary.candidates)
        | {"rangemode": "tozero"},
        "yaxis": charts.axis("ROC-AUC"),
    }
    return Figure(
        "Progress",
        "Each side's best after each round, on the next round's draw of rows. If a line still "
        "rises at the end, a larger budget may find more.",
        {"": Chart(data, axes)},
    )


def _front_table(summary: DiscoverySummary) -> PageTable:
    sizes = [each.two_qubit_gates for each in summary.front]
    return PageTable(
        "Circuits",
        "The chosen one is bold, and is also saved as circuit.json.",
        [
            *(Column(name, "d") for name in ("Two-qubit gates", "Qubits", "Gates")),
            Column("Validation ROC-AUC", ".3f"),
            *map(Column, ("Scorer", "File", "Columns")),
        ],
        [
            [
                *(each.two_qubit_gates, each.qubits, each.gates, each.val_roc_auc),
                *(each.scorer, each.file, ", ".join(each.columns)),
            ]
            for each in summary.front
        ],
        bold={sizes.index(summary.quantum.two_qubit_gates)},
    )


def _columns(summary: DiscoverySummary) -> PageTable:
    read = sorted(map(summary.columns.index, summary.quantum.columns))
    rows = [[summary.columns[at], f"x{n}", f"x{at}"] for n, at in enumerate(read)]
    limit = summary.settings["quantum.max_angle"]
    return PageTable(
        "The circuit's columns",
        f"Each is standardised, and then squeezed into ±{limit:g} by tanh.",
        [*map(Column, ("Column", "On this page", "In circuit.json"))],
        rows,
        wide=False,
    )


def _sums(summary: DiscoverySummary) -> PageTable:
    return PageTable(
        "The classical kernel",
        f"The kernel {summary.classical.shape} on these sums of standardised, squeezed columns.",
        [Column("Sum")],
        [[text] for text in summary.classical.sums],
        wide=False,
    )
