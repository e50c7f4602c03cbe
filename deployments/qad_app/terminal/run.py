"""A run: its methods, its verdict and its cost."""

from qad_app.terminal.parts import new_table, plain_console
from qad_core.base.text import count, printable
from qad_core.runs.summary import Simulation, Summary
from qad_core.runs.text import cost_paragraphs, family_title


def show_run(summary: Summary) -> None:
    console, data, verdict = plain_console(), summary.data, summary.verdict
    dropped = f" ({data.duplicate_rows:,} duplicates dropped)" if data.duplicate_rows else ""
    wide = f"({summary.detector_qubits:,} in the detector) " if summary.detector_qubits else ""
    pool = "" if data.anomalies is None else f" {data.anomalies:,} of them anomalous,"
    console.print(
        f"{printable(data.name)}: {data.distinct_rows:,} rows{dropped},{pool} "
        f"{count(data.columns, 'column')}, encoded on {count(summary.simulation.qubits, 'qubit')} "
        f"{wide}with the {summary.feature_map} map.\n"
        f"{count(summary.seeds, 'seed')} of {data.n_train:,} normal training rows and "
        f"{data.n_test:,} test rows, {data.test_anomalies:,} of them anomalies."
    )
    for note in data.notes:
        console.print(printable(note), soft_wrap=not console.is_terminal)

    numbers = "ROC-AUC", "± sd", "Avg precision", "Max SIC"
    table = new_table("Method", *numbers, "", numbers=numbers)
    chosen = {verdict.quantum.method, verdict.classical.method}
    for title, methods in _groups(summary).items():
        table.add_row(title, style="italic")
        for method in methods:
            result = summary.results[method]
            table.add_row(
                f"  {printable(method)}",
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
    console.print(summary.answer, style="bold", soft_wrap=not console.is_terminal)
    for sentence in summary.rejection_sentences():
        console.print(printable(sentence), soft_wrap=not console.is_terminal)
    show_cost(summary.simulation)


def show_cost(simulation: Simulation) -> None:
    console = plain_console()
    for paragraph in cost_paragraphs(simulation):
        console.print()
        console.print(paragraph, soft_wrap=not console.is_terminal)


def _groups(summary: Summary) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for method in summary.results:
        groups.setdefault(family_title(method), []).append(method)
    return groups
