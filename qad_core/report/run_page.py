"""The page of one run."""

from pathlib import Path

from qad_core.base.text import count
from qad_core.report import alerts, circuit, curves, diagnostics, kernels, methods, noise, record
from qad_core.report.blocks import Figure, Finding, Page, PageSection, PageTable
from qad_core.runs.store import SavedRun
from qad_core.runs.summary import Summary
from qad_core.runs.text import cost_sentence


def scope(summary: Summary) -> str:
    data = summary.data
    return (
        f"{count(summary.seeds, 'seed')} of {data.n_train:,} normal training rows and "
        f"{data.n_test:,} test rows ({data.test_anomalies:,} anomalous). The data has "
        f"{data.distinct_rows:,} distinct rows of {count(data.columns, 'column')}"
        + ("." if data.anomalies is None else f", {data.anomalies:,} of them anomalous.")
    ) + "".join(f" {note}" for note in data.notes)


def _other_width(summary: Summary) -> int | None:
    width = summary.detector_qubits
    return None if width == summary.simulation.qubits else width


def describe(summary: Summary) -> str:
    qubits = count(summary.simulation.qubits, "qubit")
    projected = ", projected" * (summary.simulation.kernel == "projected")
    where = f", {noise.conditions(measured)}" if (measured := summary.simulation.measured) else ""
    wide = f" ({width:,} in the detector)" if (width := _other_width(summary)) else ""
    return f"{summary.data.name}: the {summary.feature_map} map on {qubits}{wide}{projected}{where}"


def finding(summary: Summary) -> Finding:
    verdict, answer = summary.verdict, summary.answer
    cost = cost_sentence(summary.simulation)
    name = Path(summary.folder or "").name
    # A confirmation's folder has a name like confirmation-1, and its sweep says how to keep it.
    keeping = summary.keeping(name) if name == summary.run_id else ()
    return Finding(name, describe(summary), scope(summary), answer, verdict, cost, keeping=keeping)


def evidence(run: SavedRun) -> list[PageSection]:
    """Return the sections that explain a run's verdict."""
    summary, arrays = run.summary(), run.arrays()
    traced = curves.seed_curves(arrays)
    per_seed = {method: [one.roc_auc() for one in each] for method, each in traced.items()}
    inside: list[Figure | PageTable] = [
        kernels.latent_scatter(arrays),
        kernels.gram_heat_map(summary, arrays),
        kernels.kernel_table(summary),
        circuit.diagram(run.manifest()["circuit"], summary.simulation.kernel),
    ]
    which = (
        f"The figures here and under Diagnostics are of the kernel quantum:{summary.feature_map}. "
        "The detector has its own encoding and kernel, which the table of kernels lists."
    ) * bool(summary.detector_qubits)
    return [
        PageSection(
            "Methods", [methods.ranking(summary, per_seed), methods.results_table(summary)]
        ),
        curves.section(summary, arrays, traced),
        methods.twins(summary),
        PageSection("Kernel", inside, which),
        diagnostics.section(summary.diagnostics, arrays["spectra"]),
        *noise.sections(summary, arrays),
        alerts.section(run, summary),
    ]


def page(run: SavedRun) -> Page:
    found, manifest = finding(run.summary()), run.manifest()
    times = record.stage_times(
        manifest["seconds"],
        "Summed over seeds. The kernel stage includes the twins, and a stage's first call includes "
        "loading its code. Writing this page comes after.",
    )
    closing = PageSection("Time and settings", [times, record.settings_table(manifest)])
    return Page(found.title, found.scope, found, [*evidence(run), closing])
