"""The page of a sweep: its confirmed verdict, the search behind it, and the confirmation."""

from dataclasses import replace
from pathlib import Path

from qad_core.base.text import assignments, count
from qad_core.report import answers, charts, record, run_page, trends, verdicts
from qad_core.report.blocks import Column, Figure, Finding, Page, PageSection, PageTable, first
from qad_core.report.saved import MappedRun
from qad_core.runs.store import SavedRun
from qad_core.runs.sweep_summary import CellResult, SweepSummary

MAX_CELLS = 500


def findings(summary: SweepSummary) -> list[Finding]:
    """Return one finding per comparison, or per question."""
    if summary.questions:
        first_one = summary.comparisons[0]
        title = f"{first_one.label}: a search of {count(len(summary.cells), 'cell')}"
        scope = first_one.choice_sentences(len(first_one.cells), summary.cells)[-1]
        return answers.findings(summary.questions, _name(summary), title, scope, _name(summary))
    found = []
    for comparison in summary.comparisons:
        title = f"{comparison.label}: best of {count(len(comparison.cells), 'cell')}"
        search = " ".join(comparison.choice_sentences(len(comparison.cells), summary.cells)[1:])
        if comparison.confirmation:
            one = run_page.finding(comparison.confirmation)
            cost = f"On the confirmation pool: {one.cost}"
            found.append(replace(one, name=_name(summary), title=title, scope=search, cost=cost))
        else:
            sentence = "These are validation results of an open search. Confirm it for a verdict."
            found.append(Finding(_name(summary), title, search, sentence, None))
    return found


def finding(summary: SweepSummary) -> Finding:
    """Return the only finding, or else a tally of them."""
    found, keeping = findings(summary), summary.keeping(_name(summary))
    if summary.questions:
        return found[0]
    if len(found) == 1:
        return replace(found[0], keeping=keeping)
    title = f"A sweep of {count(len(summary.cells), 'cell')}"
    return Finding(
        _name(summary), title, "", verdicts.tally(found), None, heading="Verdicts", keeping=keeping
    )


def page(run: SavedRun) -> Page:
    summary, manifest = run.sweep_summary(), run.manifest()
    found, headline = findings(summary), finding(summary)
    sections = [*answers.sections(summary.questions), _search(summary)]
    if confirmations := run.confirmations():
        confirmed = MappedRun(confirmations[0].folder)
        winner = confirmed.summary()
        intro = (
            "From here to the section on rows, the figures are those of the chosen setting on the "
            f"confirmation pool. {run_page.describe(winner)}. {run_page.scope(winner)}"
        )
        if len(confirmations) > 1:
            intro += (
                f" It is the first of {len(confirmations):,} confirmations; for another, give its "
                "folder, such as confirmation-2, to qad report."
            )
        opening, *rest = run_page.evidence(confirmed)
        sections += [replace(opening, title="Confirmation", intro=intro), *rest]
        settings = replace(
            record.settings_table(confirmed.manifest()), caption="Those of the confirmed cell."
        )
    else:
        settings = record.settings_table(manifest | {"spec": {"grid": summary.grid}})
    times = record.stage_times(
        manifest["seconds"],
        f"Of {count(summary.computed, 'new result')} of the search"
        + " and the confirmation" * bool(confirmations)
        + "."
        + f" Earlier work gave {count(summary.reused, 'result')}, whose time is not counted."
        * bool(summary.reused)
        + " A stage's first call includes loading its code.",
    )
    sections.append(PageSection("Time and settings", [times, settings]))
    if len(found) == 1 or summary.questions:
        return Page(headline.title, headline.scope, headline, sections, found[1:])
    side_by_side = verdicts.section(found, [comparison.label for comparison in summary.comparisons])
    return Page(headline.title, headline.sentence, None, [side_by_side, *sections])


def _name(summary: SweepSummary) -> str:
    return Path(summary.folder or "").name


def _search(summary: SweepSummary) -> PageSection:
    groups = {cell: each.label for each in summary.comparisons for cell in each.cells}
    cells = [cell for cell in summary.cells if cell.cell in groups]
    best = {cell.cell: cell.best_per_side() for cell in cells}
    points = [_point(cell, groups[cell.cell], best[cell.cell]) for cell in cells]
    # The rounds of a search sweep different keys, and a cell names only those that it was given.
    keys = [key for key in summary.grid if all(key in cell.settings for cell in cells)]
    blocks: list[Figure | PageTable] = [
        *trends.figures(
            points,
            dict.fromkeys([trends.QUBITS, trends.N_TRAIN, *keys]),
            "Validation",
            max,
            "Each point is the best over the other settings and the scorers.",
        ),
        _ablation(cells, best),
        _cell_table(summary, cells, best),
    ]
    intro = (
        "These figures are on validation rows, where the winner was chosen, so they flatter the "
        "best cell. Quote the confirmed verdict."
    )
    if failed := [cell for cell in summary.cells if cell.error is not None]:
        intro += f" {count(len(failed), 'cell')} failed and took no part."
        blocks.append(
            PageTable(
                "Failed cells",
                "Running the sweep again tries these again.",
                [Column("Cell", "d"), Column("Settings"), Column("Cause")],
                [[c.cell, assignments(c.settings), c.error] for c in failed[:MAX_CELLS]],
                thinned=first(MAX_CELLS, len(failed), "failed cell"),
            )
        )
    return PageSection("Search", blocks, intro)


def _point(cell: CellResult, group: str, best: list[float]) -> trends.Point:
    return trends.Point(
        group,
        cell.settings | {trends.QUBITS: cell.qubits, trends.N_TRAIN: cell.n_train},
        dict(zip((cell.feature_map, "Classical", "No entanglers"), best, strict=True)),
        trends.concentrations(cell.feature_map, cell.kernels),
    )


def _ablation(cells: list[CellResult], best: dict[int, list[float]]) -> Figure:
    names = [
        f"{cell.feature_map}, {pattern}"
        if (pattern := cell.settings.get("quantum.entanglement"))
        else cell.feature_map
        for cell in cells
    ]
    labels = list(dict.fromkeys(names))
    dots = {
        "mode": "markers",
        "x": charts.numbers([best[cell.cell][0] - best[cell.cell][2] for cell in cells]),
        "y": list(map(labels.index, names)),
        "customdata": [cell.cell for cell in cells],
        "marker": {"color": charts.QUANTUM, "size": 10, "opacity": 0.5},
        "hovertemplate": "Cell %{customdata}: %{x:+.4f}<extra></extra>",
    }
    zero = {"zeroline": True, "zerolinecolor": charts.MUTED, "rangemode": "tozero"}
    return Figure(
        "Entanglement in every cell",
        "Each dot is a cell's best quantum method minus the best of the same map without "
        "entanglers. Right of zero, entanglement helped. The twin always takes automatic angles, "
        "so angles set by hand move a dot too, even for a map with no entanglers.",
        {"": charts.by_row([dots], labels, charts.axis("Gap in validation ROC-AUC", **zero), 50)},
    )


def _cell_table(
    summary: SweepSummary, cells: list[CellResult], best: dict[int, list[float]]
) -> PageTable:
    winners = {comparison.quantum.cell for comparison in summary.comparisons}
    shown = sorted(cells, key=lambda cell: -best[cell.cell][0])[:MAX_CELLS]
    return PageTable(
        "Cells",
        "Each side's best mean validation ROC-AUC in each cell, best first. A cell is bold if its "
        "quantum method was chosen.",
        [
            Column("Cell", "d"),
            *(Column(key.removeprefix("quantum.")) for key in summary.grid),
            *(Column(name, ".3f") for name in ("Quantum", "Classical", "No entanglers")),
            Column("Concentration", ".3g"),
        ],
        [
            [
                cell.cell,
                *(trends.value_label(cell.settings.get(key)) for key in summary.grid),
                *best[cell.cell],
                cell.kernels[f"quantum:{cell.feature_map}"].concentration,
            ]
            for cell in shown
        ],
        thinned=f"Shows the best {len(shown)} of {len(cells):,} cells; metrics.csv holds them all."
        if len(shown) < len(cells)
        else "",
        bold={at for at, cell in enumerate(shown) if cell.cell in winners},
    )
