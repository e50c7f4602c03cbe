"""From a file of normal rows to a detector."""

from dataclasses import replace
from pathlib import Path

from qad_core.base.errors import QadError
from qad_core.base.progress import Progress, unheard
from qad_core.data.examples import Examples, read_examples
from qad_core.data.reader import TableFile
from qad_core.data.reading import Reading
from qad_core.detector import conformal
from qad_core.detector.model import DetectorModel
from qad_core.detector.settings import DetectorSettings
from qad_core.scoring.output import check_output
from qad_core.scoring.summary import FitSummary, Rates


def fit_file(
    file: Path | str,
    out: Path | str,
    *,
    reading: Reading | None = None,
    rates: Rates | None = None,
    known_normal: bool = True,
    seed: int = 0,
    progress: Progress = unheard,
) -> FitSummary:
    """Fit a detector on a file's rows, or on those labelled normal, and save it as `out`."""
    out, reading = Path(out).expanduser(), reading or Reading()
    settings = DetectorSettings.of(known_normal=known_normal, random_state=seed)
    settings = (rates or Rates()).applied(settings)
    table = TableFile(file, reading.sheet)
    check_output(out, table.path)
    progress(0, 2)
    examples = normal_examples(table, reading)
    progress(1, 2)
    model = DetectorModel.fit(examples.frame, settings)
    model.save(out)
    progress(2, 2)
    examples = examples.without(model.columns.left_out)
    return FitSummary(
        file=str(table.path),
        out=str(out),
        rows=len(examples.frame),
        columns=model.columns.kinds,
        left_out=examples.left_out,
        qubits=model.n_qubits,
        landmarks=model.n_landmarks,
        meaning=conformal.meaning(len(model.calibration), settings),
        notes=examples.notes,
    )


def normal_examples(table: TableFile, reading: Reading) -> Examples:
    """Read a file, less the rows that its label column, if it has one, calls anomalies."""
    examples = read_examples(table, reading)
    if examples.labels is None or not examples.labels.any():
        return examples
    if examples.labels.all():
        raise QadError(f"No row of {table.path} is labelled normal, so there is nothing to fit on.")
    note = f"Training leaves out the rows labelled as anomalies: {examples.labels.sum():,}."
    frame = examples.frame[examples.labels == 0]
    return replace(examples, frame=frame, labels=None, notes=[*examples.notes, note])
