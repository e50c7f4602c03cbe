"""A sweep in plain words, for a terminal and for a flow's artifacts alike."""

import json

from qad_core.sweeps.summary import Comparison, SweepSummary


def cell_table(
    summary: SweepSummary, comparison: Comparison, most: int
) -> tuple[list[str], list[list[str]]]:
    """Return headers, and each side's best validation ROC-AUC in the `most` best cells."""
    members = set(comparison.cells)
    best = {cell.cell: cell.best_per_side() for cell in summary.cells if cell.cell in members}
    shown = set(sorted(best, key=lambda number: -best[number][0])[:most])
    errors = {cell.cell: cell.kernel_error() for cell in summary.cells if cell.cell in shown}
    measured = any(error is not None for error in errors.values())
    rows = [
        [
            str(cell.cell),
            *map(_text, cell.settings.values()),
            *(f"{x:.3f}" for x in best[cell.cell]),
            *[f"{errors[cell.cell] or 0:.1%}"] * measured,
        ]
        for cell in summary.cells
        if cell.cell in shown
    ]
    keys = [key.replace("noise.error", "noise").rpartition(".")[2] for key in summary.grid]
    return ["Cell", *keys, "Quantum", "Classical", "Product", *["Kernel error"] * measured], rows


def choice_sentences(comparison: Comparison, n_shown: int) -> list[str]:
    """Say what the table of `n_shown` cells holds, what was chosen, and where it was confirmed."""
    n_cells = len(comparison.cells)
    cut = f", in the best {n_shown} of {n_cells:,} cells" if n_shown < n_cells else ""
    sentences = [f"{comparison.label}: each side's best ROC-AUC on validation rows{cut}."]
    sentences += comparison.notes
    for side, choice in (("quantum", comparison.quantum), ("classical", comparison.classical)):
        sentences.append(
            f"Best {side} of {choice.trials:,} tried: {choice.method} in cell {choice.cell}."
        )
    if comparison.confirmation is None:
        return [*sentences, "Nothing is confirmed yet, so there is no verdict."]
    n_test = comparison.confirmation.data.n_test
    fewer = f" (it cannot supply {comparison.n_test:,})" if n_test < comparison.n_test else ""
    return [
        *sentences,
        f"Confirmed on a pool of {comparison.pool_rows:,} rows that the search never saw, with "
        f"{n_test:,} of them per seed{fewer}.",
    ]


def failures(summary: SweepSummary) -> list[str]:
    """Return one line per cause of failure, naming its cells."""
    causes: dict[str, list[str]] = {}
    for cell in summary.cells:
        if cell.error is not None:
            causes.setdefault(cell.error, []).append(str(cell.cell))
    return [
        f"{'Cells' if len(cells) > 1 else 'Cell'} {', '.join(cells)} failed: {cause}"
        for cause, cells in causes.items()
    ]


def _text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value)
