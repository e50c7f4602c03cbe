"""Score a file with a fitted model, a block at a time, in memory that does not grow with it."""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import numpy as np

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress
from qad_core.data.reader import Files, RowBlock, TableFile
from qad_core.data.reading import FileOptions
from qad_core.detector import conformal
from qad_core.detector.detection import RowResults
from qad_core.detector.in_context import ContextModel
from qad_core.detector.model import DetectorModel
from qad_core.encoders.columns import ColumnEncoder
from qad_core.scoring.alerts import Alerts
from qad_core.scoring.job import ScoringJob
from qad_core.scoring.models import classify, load_any
from qad_core.scoring.output import check_output, check_scores_output, open_scores
from qad_core.scoring.overview import PageSample
from qad_core.scoring.summary import Rates, ScoreSummary
from qad_core.scoring.whole import score_whole

if TYPE_CHECKING:
    from qad_core.variational.model import ClassifierModel


def score_file(
    model: Path | str,
    file: Files,
    out: Path | str | None,
    *,
    reading: FileOptions | None = None,
    sheet: str | None = None,
    rates: Rates | None = None,
    top: int = 10,
    progress: Progress | None = None,
    overview: PageSample | None = None,
    budget: int | None = None,
    state: Path | str | None = None,
    next_state: Path | None = None,
) -> ScoreSummary:
    """Write every row of `file` to `out`, with a saved detector's or classifier's results.

    A model that remembers rows goes on from the file `state`, and then rewrites it or `next_state`.
    """
    model, rates = Path(model).expanduser(), rates or Rates()
    reading = (reading or FileOptions()).model_copy(update={"sheet": sheet} if sheet else {})
    fitted = load_any(model)
    table = TableFile(file, reading, fitted.columns.reading)
    target = check_scores_output(out, model, *table.paths)
    remembers = isinstance(fitted, ContextModel) and fitted.remembers
    state = Path(state).expanduser() if state else None
    if state:
        if not remembers:
            raise QadError(f"{model} was fitted without --window or --adapt, so it has no --state.")
        check_output(state, model, *table.paths, option="--state")
        if target and state.resolve() == target.resolve():
            raise QadError("--state and --out name the same file. Give each its own.")
    if isinstance(fitted, DetectorModel):
        next_state = next_state or state if remembers else None
        job = ScoringJob(table, target, top, overview, budget, state, next_state)
        summary = score_rows(
            replace(fitted, settings=rates.applied(fitted.settings)), job, progress
        )
        lost = "To go on from these rows with the next file, give --state FILE."
        return summary.model_copy(
            update={"notes": summary.notes + [lost] * (remembers and not next_state)}
        )
    if overview:
        raise QadError(f"{model} is a classifier, which raises no alerts, so it takes no --report.")
    if rates != Rates() or budget:
        raise QadError(f"{model} is a classifier, which flags nothing, so it takes no rate.")
    return _classify_rows(fitted, table, target, progress)


def score_rows(model: DetectorModel, job: ScoringJob, progress: Progress | None) -> ScoreSummary:
    table, out, overview = job.table, job.out, job.overview
    unused = unused_columns(model.columns, table)
    counts: Counter[float] = Counter()  # Few p-values are possible: one per calibration row.
    leaders: Counter[str] = Counter()
    m = len(model.calibration)
    if overview:
        overview.start(model.columns, model.training_cells)
    if job.budget is not None or isinstance(model, ContextModel):
        return score_whole(model, job, unused)

    def tally() -> tuple[np.ndarray, np.ndarray]:
        return np.array(list(counts)), np.array(list(counts.values()))

    def scored() -> Iterator[tuple[RowBlock, RowResults]]:
        for rows in table.blocks(model.columns.kinds, progress):
            found = model.detect(rows.frame)
            leaders.update(conformal.leaders(found.p_values, found.leading, m, model.settings))
            counts.update(dict(zip(*np.unique(found.p_values, return_counts=True), strict=True)))
            yield rows, found

    def by_discovery_rate() -> Iterator[tuple[RowBlock, RowResults]]:
        """The cutoff depends on every row, so the results wait on disk for a second reading."""
        with TemporaryFile() as spool:
            for _, found in scored():
                pickle.dump(found.part(slice(None)), spool)
            p, n = tally()
            cutoff = conformal.cutoff(p, model.settings, n)
            spool.seek(0)
            for rows in table.blocks(model.columns.kinds if overview else {}):
                found = pickle.load(spool)
                yield rows, replace(found, flags=found.p_values <= cutoff)

    with open_scores(out, table, model.columns.kinds) as writer:
        alerts = Alerts(table, writer, job.top, unused)
        for rows, found in by_discovery_rate() if model.settings.false_discovery_rate else scored():
            alerts.add(rows, found)
            if overview:
                overview.add(rows.first_row, rows.frame, found)
    p, n = tally()
    drift = conformal.drift(p, m, model.settings, n, leaders)
    silent = "This model is from qad 0.1.0. Fit it again to get the values that it expected."
    return ScoreSummary(
        file=table.title,
        out=str(out) if out else None,
        rows=alerts.rows,
        flagged=alerts.flagged,
        columns=model.columns.kinds,
        left_out=unused,
        meaning=conformal.meaning(m, model.settings, drifted=bool(drift)),
        drift=drift,
        name_column=alerts.name_column,
        alerts=alerts.top,
        notes=[*table.notes, *writer.notes, *[silent] * (model.reference is None)],
    )


def unused_columns(columns: ColumnEncoder, table: TableFile) -> dict[str, str]:
    used = table.find(columns.names)
    return {name: "not in the model" for name in table.names if name not in used}


def _classify_rows(
    model: "ClassifierModel", table: TableFile, out: Path | None, progress: Progress | None
) -> ScoreSummary:
    counts, unused = Counter(dict.fromkeys(model.classes, 0)), unused_columns(model.columns, table)
    names = [f"probability_{name}" for name in model.classes]
    with open_scores(out, table, model.columns.kinds) as writer:
        for rows in table.blocks(model.columns.kinds, progress):
            labels, probabilities = classify(model, rows.frame)
            results = {"label": labels} | dict(zip(names, probabilities.T, strict=True))
            writer.write(rows, results)
            counts.update(labels)
    return ScoreSummary(
        file=table.title,
        out=str(out) if out else None,
        rows=counts.total(),
        classes={str(name): count for name, count in counts.items()},
        columns=model.columns.kinds,
        left_out=unused,
        notes=[*table.notes, *writer.notes],
    )
