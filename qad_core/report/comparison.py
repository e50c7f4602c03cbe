"""The page that sets several runs and sweeps side by side."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from qad_core.base.errors import QadError
from qad_core.base.text import setting
from qad_core.report import discovery_page, record, run_page, sweep_page, trends, verdicts
from qad_core.report.blocks import Column, Finding, Page, PageSection, PageTable, first
from qad_core.runs.store import SavedRun
from qad_core.runs.summary import Summary

MAX_COLUMNS = 20


def page(runs: Sequence[SavedRun]) -> Page:
    findings: list[Finding] = []
    labels: list[str] = []
    measured: list[tuple[str, Summary, dict[str, object]]] = []
    points = []

    def add(finding: Finding, name: str, run: SavedRun | None) -> None:
        findings.append(finding)
        labels.append(f"{len(findings)}. {name}")
        if run and len(measured) < MAX_COLUMNS:
            measured.append(
                (labels[-1], run.summary(), dict(record.flatten(run.manifest()["spec"])))
            )

    for run in runs:
        if run.kind() == "study":
            raise QadError(f"{run.folder.name} is a study, whose report stands alone.")
        if run.is_sweep():
            sweep = run.sweep_summary()
            if any(answer.kind != "best" for answer in sweep.questions):
                raise QadError(
                    f"{run.folder.name} does not ask who wins, so its report stands alone."
                )
            for finding, each in zip(sweep_page.findings(sweep), sweep.comparisons, strict=True):
                confirmed = SavedRun(run.folder / each.folder) if each.folder else None
                verdict = each.confirmation.verdict if each.confirmation else None
                add(replace(finding, verdict=verdict), f"{each.label} sweep", confirmed)
        elif run.kind() == "discovery":
            found = run.discovery_summary()
            name = f"{found.confirmation.data.name} discovery"
            add(discovery_page.finding(found), name, run.confirmations()[0])
        else:
            summary = run.summary()
            name = f"{summary.data.name} {summary.feature_map}:{summary.simulation.qubits}"
            add(run_page.finding(summary), name, run)
            points.append(_point(summary, run.manifest()["data_hash"]))

    sections = [verdicts.section(findings, labels)]
    merged = "Each point is a verdict's figure, or the mean of the runs that share it."
    if drawn := trends.figures(points, [trends.QUBITS, trends.N_TRAIN], "Test", fmean, merged):
        intro = "From the runs that share their data. To choose a setting, use a sweep instead."
        sections.append(PageSection("Trends", drawn, intro))
    if measured:
        thinned = first(len(measured), sum(f.verdict is not None for f in findings), "verdict")
        columns = [label for label, _, _ in measured]
        methods = _methods(columns, [summary for _, summary, _ in measured], thinned)
        settings = _differences(columns, [spec for _, _, spec in measured], thinned)
        sections.append(PageSection("Methods and settings", [methods, settings]))
    return Page(f"{len(runs):,} results side by side", verdicts.tally(findings), None, sections)


def _point(summary: Summary, data_hash: str) -> trends.Point:
    verdict = summary.verdict
    return trends.Point(
        f"{summary.data.name} {data_hash[:6]}",
        {trends.QUBITS: summary.simulation.qubits, trends.N_TRAIN: summary.data.n_train},
        {summary.feature_map: verdict.quantum.roc_auc, "Classical": verdict.classical.roc_auc},
        trends.concentrations(summary.feature_map, summary.kernels),
    )


def _methods(labels: list[str], summaries: list[Summary], thinned: str) -> PageTable:
    names = dict.fromkeys(method for summary in summaries for method in summary.results)
    return PageTable(
        "Test ROC-AUC of every method",
        "Means over seeds; a dash is a method that was not run. A sweep's column is its "
        "confirmation.",
        [Column("Method"), *(Column(label, ".3f") for label in labels)],
        [
            [name, *(s.results[name].roc_auc if name in s.results else None for s in summaries)]
            for name in sorted(names, key=lambda name: (not name.startswith("quantum:"), name))
        ],
        thinned=thinned,
    )


def _differences(labels: list[str], specs: list[dict[str, object]], thinned: str) -> PageTable:
    rows = [[key, *(setting(spec.get(key)) for spec in specs)] for key in specs[0]]
    return PageTable(
        "Settings that differ",
        "Every other key of the spec is the same in all.",
        [Column("Key"), *map(Column, labels)],
        [row for row in rows if len(set(row[1:])) > 1],
        thinned=thinned,
    )
