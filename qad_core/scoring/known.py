"""Read the file of `--anomalies`."""

from pathlib import Path
from typing import Any

from qad_core.base.errors import QadError
from qad_core.data.columns import column_key
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TableFile
from qad_core.data.reading import FileOptions, Reading
from qad_core.detector.choice import MethodChoice
from qad_core.encoders.reading import typed_rows


def with_anomalies(
    choice: MethodChoice, file: Path | str | None, normal: Any, reading: Reading, usual: FileOptions
) -> MethodChoice:
    """Read the columns of the `normal` rows. Of a file with the label, take the anomalies."""
    if file is None:
        return choice
    table, rows = TableFile(file, None, usual), typed_rows(normal)
    settled, steps = choice.settled(rows, known_normal=True)
    if not steps.uses_anomalies:
        raise QadError(f"{settled.name} does not learn from anomalies. Leave out --anomalies.")
    labelled = reading.label and column_key(reading.label) in map(column_key, table.names)
    label = [table.find_one(str(reading.label))] if labelled else []
    frame = table.read_as({**rows.kinds, **dict.fromkeys(label, "category")})
    # A file of anomalies alone may well have one label in every row.
    if label and (labels := frame.pop(label[0])).nunique() > 1:
        frame = frame[anomaly_labels(labels, reading.normal) == 1]
    return choice.knowing(frame, reading)


def anomaly_notes(choice: MethodChoice) -> list[str]:
    if choice.anomalies is None:
        return []
    return [f"Labelled anomalies that it also learns from: {len(choice.anomalies):,}."]
