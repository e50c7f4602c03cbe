"""From a file of normal rows to a detector."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress, unheard
from qad_core.base.trees import Tree
from qad_core.data.columns import column_key, list_names
from qad_core.data.examples import Examples, read_examples
from qad_core.data.kinds import as_typed_rows
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import Files, TableFile
from qad_core.data.reading import ContextOptions, FileOptions, Reading
from qad_core.data.typed import Kind, TypedRows
from qad_core.detector import conformal
from qad_core.detector.choice import MethodChoice
from qad_core.detector.in_context import ContextModel, fit_detector
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows
from qad_core.scoring.known import anomaly_notes, with_anomalies
from qad_core.scoring.output import check_output
from qad_core.scoring.summary import FitSummary, Rates


def fit_file(
    file: Files,
    out: Path | str,
    *,
    reading: Reading | None = None,
    rates: Rates | None = None,
    known_normal: bool = True,
    seed: int = 0,
    spec: Tree | None = None,
    method: str | None = None,
    confirmed: Path | None = None,
    anomalies: Path | None = None,
    progress: Progress = unheard,
) -> FitSummary:
    """Fit a detector on a file's rows, or on those labelled normal, and save it as `out`.

    `spec` holds keys of a run's spec that shape a method. `method` names another than the detector.
    """
    reading, choice = reading or Reading(), MethodChoice.from_keys(spec or {}, method)
    settings = (rates or Rates()).for_fit(known_normal, seed)
    table = TableFile(file, reading)
    check_output(out := Path(out).expanduser(), *table.paths, confirmed, anomalies)
    progress(0, 2)
    examples = normal_examples(table, reading)
    progress(1, 2)
    rows = typed_rows(examples.frame, context=reading)
    examples = examples.without(rows.left_out)
    choice = with_anomalies(choice, anomalies, rows, reading, table.options)
    summary = fit_and_save(
        rows, settings, choice, table.title, table.options, out, reading, confirmed
    )
    progress(2, 2)
    return summary.model_copy(
        update={"left_out": examples.left_out, "notes": [*examples.notes, *summary.notes]}
    )


def fit_and_save(
    rows: TypedRows,
    settings: DetectorSettings,
    choice: MethodChoice,
    source: str,
    reading: FileOptions,
    out: Path,
    context: ContextOptions | None = None,
    confirmed: Path | None = None,
) -> FitSummary:
    cleared = None if confirmed is None else TableFile(confirmed, None, reading).read_as(rows.kinds)
    model = fit_detector(rows, settings, choice, context, cleared).remembering(reading)
    said = [model.context.sentence] if isinstance(model, ContextModel) else []
    if cleared is not None:
        said += [f"Rows like the {len(cleared):,} that were confirmed normal no longer alert."]
    model.save(out)
    exact = "The model computes its kernel exactly, without the shots or noise of the run."
    return FitSummary(
        file=source,
        out=str(out),
        method=model.name,
        rows=len(rows),
        columns=model.columns.kinds,
        left_out=rows.left_out,
        qubits=model.n_qubits,
        landmarks=model.n_landmarks,
        meaning=conformal.meaning(len(model.calibration), settings),
        notes=[
            *filter(None, said),
            *anomaly_notes(choice),
            *[exact] * bool(model.circuit and choice.spec.quantum.measured),
        ],
    )


def normal_examples(table: TableFile, reading: Reading) -> Examples:
    """Read a file, less the rows that its label column, if it has one, calls anomalies."""
    return _only_normal(read_examples(table, reading), table)


def _only_normal(examples: Examples, table: TableFile) -> Examples:
    if examples.labels is None or not examples.labels.any():
        return examples
    if examples.labels.all():
        raise QadError(
            f"No row of {table.title} is labelled normal, so there is nothing to fit on."
        )
    note = f"Training leaves out the rows labelled as anomalies: {examples.labels.sum():,}."
    frame = examples.frame[examples.labels == 0]
    return replace(examples, frame=frame, labels=None, notes=[*examples.notes, note])


def normal_rows_as(
    table: TableFile, kinds: Mapping[str, Kind] | None, reading: Reading, earlier: Reading
) -> tuple[TypedRows, list[str]]:
    """Read a file's normal rows, as the columns that a run had. `earlier` is that run's reading.

    Its label applies if this file has that column too.
    """
    present = set(map(column_key, table.names))
    if reading.label is None and earlier.label and column_key(earlier.label) in present:
        reading = reading.model_copy(update={"label": earlier.label, "normal": earlier.normal})
    if kinds is None:
        examples = normal_examples(table, reading)
        return typed_rows(examples.frame, context=reading), examples.notes
    label = [table.find_one(reading.label)] if reading.label else []
    frame = table.read_as({**kinds, **dict.fromkeys(label, "category")})
    labels = anomaly_labels(frame.pop(label[0]), reading.normal) if label else None
    unused = [name for name in table.names if name not in (*table.find(list(kinds)), *label)]
    notes = [*table.notes, *[f"Not in the run: {list_names(unused)}."] * bool(unused)]
    examples = _only_normal(Examples(frame, labels, None, {}, notes), table)
    rows = as_typed_rows({name: examples.frame[name] for name in kinds})
    return replace(rows, left_out=dict.fromkeys(unused, "not in the run")), examples.notes
