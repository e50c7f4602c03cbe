"""Find the unusual rows of a file in one step."""

from functools import partial
from pathlib import Path

from qad_core.base.progress import Progress, unheard
from qad_core.base.trees import Tree
from qad_core.data.columns import column_key, find_named
from qad_core.data.examples import Examples, read_examples
from qad_core.data.kinds import kind_of
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import Files, TableFile
from qad_core.data.reading import Reading
from qad_core.data.table import check_labels
from qad_core.detector.choice import MethodChoice
from qad_core.detector.comparison import compare
from qad_core.detector.context_comparison import compare_in_context
from qad_core.detector.context_folds import detect_in_context
from qad_core.detector.folds import detect_out_of_fold
from qad_core.detector.in_context import fit_detector
from qad_core.detector.incidents import within_budget
from qad_core.detector.model import DetectorModel
from qad_core.encoders.columns import ColumnEncoder
from qad_core.encoders.reading import typed_rows
from qad_core.scoring.fit import normal_examples
from qad_core.scoring.job import ScoringJob
from qad_core.scoring.known import anomaly_notes, with_anomalies
from qad_core.scoring.output import check_scores_output
from qad_core.scoring.overview import PageSample
from qad_core.scoring.score import score_rows, unused_columns
from qad_core.scoring.summary import Rates, ScoreSummary
from qad_core.scoring.whole import write_found


def detect_file(
    file: Files,
    out: Path | str | None,
    *,
    train: Path | str | None = None,
    reading: Reading | None = None,
    rates: Rates | None = None,
    seed: int = 0,
    top: int = 10,
    spec: Tree | None = None,
    progress: Progress = unheard,
    overview: PageSample | None = None,
    budget: int | None = None,
    anomalies: Path | str | None = None,
) -> ScoreSummary:
    """Score every row against the known-good rows of `train` or, without them, out of fold.

    With a label column, the summary also compares this detector with classical ones.
    `spec` holds keys of a run's spec that shape the detector or name its rivals.
    """
    reading, rates = reading or Reading(), rates or Rates()
    settings, choice = rates.for_fit(True, seed), MethodChoice.from_keys(spec or {})
    table = TableFile(file, reading)
    known = None if train is None else TableFile(train, reading)
    others = [Path(path).expanduser() for path in (anomalies,) if path]
    target = check_scores_output(out, *table.paths, *(known.paths if known else ()), *others)
    job = ScoringJob(table, target, top, overview, budget)
    progress(0, 100)

    if known is None:
        normal, examples = None, read_examples(table, reading)
        if examples.labels is not None:
            check_labels(examples.labels)
        choice = with_anomalies(choice, anomalies, examples.frame, reading, table.options)
        if reading.context:
            found = detect_in_context(examples.frame, reading, settings, choice)
        else:
            found = detect_out_of_fold(examples.frame, settings, choice)
        examples = examples.without(found.left_out)
        if overview:
            overview.start(ColumnEncoder.fit(typed_rows(examples.frame, context=reading)), None)
    else:
        normal = normal_examples(known, _as_far_as_it_goes(reading, known, table))
        table.usual = known.options
        choice = with_anomalies(choice, anomalies, normal.frame, reading, known.options)
        model = fit_detector(normal.frame, settings, choice, reading)
        normal = normal.without(model.columns.left_out)
        if not _has_label(table, reading):
            summary = score_rows(model, job, progress)
            notes = _once(normal.notes, anomaly_notes(choice), summary.notes)
            return summary.model_copy(update={"notes": notes})
        examples = _labelled(table, reading, model, normal)
        found = model.detect(examples.frame)
        if overview:
            overview.start(model.columns, model.training_cells)
    found = within_budget(found, budget)
    if overview:
        overview.add(0, examples.frame, found)

    comparison = None
    if examples.labels is not None:
        progress(30, 100)
        training = None if normal is None else normal.frame
        judge = partial(compare_in_context, options=reading) if reading.context else compare
        comparison = judge(examples.frame, examples.labels, found, settings, training, choice)
    progress(90, 100)
    kinds: dict[str, str] = {name: kind_of(column) for name, column in examples.frame.items()}
    notes = [*examples.notes, *anomaly_notes(choice)]
    summary = write_found(found, job, kinds, examples.left_out, notes)
    progress(100, 100)
    return summary.model_copy(update={"comparison": comparison})


def _labelled(
    table: TableFile, reading: Reading, model: DetectorModel, normal: Examples
) -> Examples:
    """Read the whole file as the model reads it, and its labels."""
    label = table.find_one(str(reading.label))
    frame = table.read_as(model.columns.kinds | {label: "category"})
    labels = anomaly_labels(frame.pop(label), reading.normal)
    check_labels(labels)
    left_out = unused_columns(model.columns, table) | {label: "the label"}
    return Examples(frame, labels, None, left_out, _once(normal.notes, table.notes))


def _as_far_as_it_goes(reading: Reading, known: TableFile, table: TableFile) -> Reading:
    """Either file may lack the label, or a column that is ignored anyway."""
    present = set(map(column_key, known.names))
    either = [name for name in table.names if column_key(name) not in present] + known.names
    ignore = [name for name in find_named(either, reading.ignore) if column_key(name) in present]
    only_scored_file = _has_label(table, reading) and not _has_label(known, reading)
    unlabelled = {"label": None, "normal": None} if only_scored_file else {}
    return reading.model_copy(update={"ignore": tuple(ignore), **unlabelled})


def _has_label(table: TableFile, reading: Reading) -> bool:
    return reading.label is not None and column_key(reading.label) in map(column_key, table.names)


def _once(*notes: list[str]) -> list[str]:
    return list(dict.fromkeys(note for some in notes for note in some))
