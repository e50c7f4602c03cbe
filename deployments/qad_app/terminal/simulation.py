"""A saved detector on a simulated device, in the terminal."""

from qad_app.terminal.parts import show_table
from qad_core.base.text import count, duration, printable
from qad_core.scoring.simulation_records import SimulationSummary


def show_simulation(summary: SimulationSummary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return
    for line in (summary.scope, *summary.notes):
        print(printable(line))
    lines = [["exact", _shown(summary.exact_roc_auc), "", "", f"{summary.exact_flagged:,}", ""]]
    lines += [
        [
            result.mitigation + f" ({count(result.bit_flips, 'bit')})" * bool(result.bit_flips),
            _shown(result.roc_auc),
            _shown(result.top_kept, ".0%"),
            _shown(result.rank_correlation),
            _shown(result.flagged, ","),
            duration(result.seconds_per_row),
        ]
        for result in summary.results
    ]
    headers = "Mitigation", "ROC-AUC", "Top tenth kept", "Correlation", "Flagged", "Time a row"
    show_table(headers, lines)
    print(printable(summary.answer, keep="\n"))


def _shown(value: float | None, style: str = ".3f") -> str:
    return "–" if value is None else format(value, style)
