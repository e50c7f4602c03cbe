"""The page that sets several runs and sweeps side by side."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from qad_core.base.errors import QadError
from qad_core.base.text import assignments, setting
from qad_core.report import discovery_page, record, run_page, sweep_page, trends, verdicts
from qad_core.report.blocks import Column, Finding, Page, PageSection, PageTable, first
from qad_core.runs.store import SavedRun
from qad_core.runs.summary import Summary

MAX_COLUMNS = 20
_DATA = "data hash"
# A run's name says these already, or they do not change what is measured.
_UNNAMED = "data.name", "data.path", "quantum.feature_map", trends.QUBITS, "seeds"


def page(runs: Sequence[SavedRun]) -> Page:
    findings: list[Finding] = []
    names: list[tuple[str, str]] = []
    measured: list[tuple[int, Summary, dict[str, object]]] = []
    points = []
    plain = {run.folder: _settings(run) for run in runs if run.kind() == "run"}

    def add(finding: Finding, data: str, name: str, run: SavedRun | None) -> None:
        if run and len(measured) < MAX_COLUMNS:
            measured.append((len(findings), run.summary(), _settings(run)))
        findings.append(finding)
        names.append((data, name))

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
                add(replace(finding, verdict=verdict), each.label, "sweep", confirmed)
        elif run.kind() == "discovery":
            found = run.discovery_summary()
            data = found.confirmation.data.name
            add(discovery_page.finding(found), data, "discovery", run.confirmations()[0])
        else:
            summary = run.summary()
            name = f"{summary.feature_map}:{summary.simulation.qubits}"
            own = _telling_apart(plain[run.folder], list(plain.values()))
            add(run_page.finding(summary), summary.data.name, _named(name, own), run)
            points.append(_point(summary, run.manifest()["data_hash"], own))

    # A name that all share is said once, which leaves the labels room for what differs.
    shared = len({data for data, _ in names}) == 1
    labels = [f"{n}. {f'{data} ' * (not shared)}{name}" for n, (data, name) in enumerate(names, 1)]
    sections = [verdicts.section(findings, labels)]
    merged = "Each point is a verdict's figure, or the mean of the runs that share it."
    if drawn := trends.figures(points, [trends.QUBITS, trends.N_TRAIN], "Test", fmean, merged):
        intro = "From the runs that share their data. To choose a setting, use a sweep instead."
        sections.append(PageSection("Trends", drawn, intro))
    if measured:
        thinned = first(len(measured), sum(f.verdict is not None for f in findings), "verdict")
        columns = [labels[at] for at, _, _ in measured]
        methods = _methods(columns, [summary for _, summary, _ in measured], thinned)
        settings = _differences(columns, [spec for _, _, spec in measured], thinned)
        sections.append(PageSection("Methods and settings", [methods, settings]))
    title = f"{names[0][0]}: " * shared + f"{len(runs):,} results side by side"
    return Page(title, verdicts.tally(findings), None, sections)


def _settings(run: SavedRun) -> dict[str, object]:
    manifest = run.manifest()
    return dict(record.flatten(manifest["spec"])) | {_DATA: manifest["data_hash"][:12]}


def _telling_apart(own: dict[str, object], every: list[dict[str, object]]) -> dict[str, object]:
    """Return the settings in which a run differs from another of the same dataset or file."""
    alike = [each for each in every if all(each.get(key) == own.get(key) for key in _UNNAMED[:2])]
    return {
        key: value
        for key, value in own.items()
        if key not in _UNNAMED and any(each.get(key, value) != value for each in alike)
    }


def _named(name: str, settings: dict[str, object]) -> str:
    short = {key.removeprefix("quantum."): value for key, value in settings.items()}
    return f"{name} ({assignments(short)})" if settings else name


def _point(summary: Summary, data_hash: str, own: dict[str, object]) -> trends.Point:
    """Runs that differ in more than an axis get lines of their own, and are never averaged."""
    own = {key: value for key, value in own.items() if key not in (trends.N_TRAIN, _DATA)}
    shared = {key: value for key, value in own.items() if not key.startswith("quantum.")}
    verdict, quantum = summary.verdict, _named(summary.feature_map, own)
    variances = trends.concentrations(summary.feature_map, summary.kernels)
    return trends.Point(
        f"{summary.data.name} {data_hash[:6]}",
        {trends.QUBITS: summary.simulation.qubits, trends.N_TRAIN: summary.data.n_train},
        {quantum: verdict.quantum.roc_auc, _named("Classical", shared): verdict.classical.roc_auc},
        {
            quantum: variances[summary.feature_map],
            _named("RBF twin", shared): variances["RBF twin"],
        },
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
    keys = dict.fromkeys(key for spec in specs for key in spec)
    rows = [[key, *(setting(spec.get(key)) for spec in specs)] for key in keys]
    return PageTable(
        "Settings that differ",
        "Every other key of the spec is the same in all. A data hash differs if the rows do, "
        "even in a file of the same name.",
        [Column("Key"), *map(Column, labels)],
        [row for row in rows if len(set(row[1:])) > 1],
        thinned=thinned,
    )
