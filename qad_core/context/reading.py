"""Rows to score as typed rows, in which a category keeps its own text."""

from dataclasses import dataclass, field, replace
from typing import Any

from qad_core.base.errors import QadError
from qad_core.data.typed import TypedRows
from qad_core.encoders.columns import ColumnEncoder, InputColumn
from qad_core.encoders.reading import read_values


@dataclass(frozen=True)
class _Collecting(InputColumn):
    texts: dict[str, int] = field(default_factory=dict)

    def place(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))


def rows_as(reader: ColumnEncoder, rows: Any) -> TypedRows:
    """Read the reader's columns, and keep every category's own text."""
    if isinstance(rows, TypedRows):
        if dict(rows.kinds) != reader.kinds:
            raise QadError("These rows do not have the model's columns.")
        return rows
    columns = tuple(_Collecting(column.name, column.kind) for column in reader.columns)
    values = read_values(replace(reader, columns=columns), rows, 0)
    categories = {c.name: tuple(c.texts) for c in columns if c.kind == "category"}
    kinds = {column.name: column.kind for column in columns}
    return TypedRows(values, kinds, categories, reader.inputs, reader.left_out, reader.named)
