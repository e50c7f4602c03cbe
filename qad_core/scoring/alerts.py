"""A detector's results on their way out: into the file of scores, and into the top alerts."""

import re
from collections.abc import Collection

import numpy as np

from qad_core.data.kinds import named_as_identifier
from qad_core.data.reader import RowBlock, TableFile
from qad_core.detector.detection import RowResults
from qad_core.scoring.output import ScoreWriter
from qad_core.scoring.summary import Alert

_OVERLONG = re.compile(r"-?\d+\.\d{16,}(e[-+]\d\d)?")  # 0.20199999999999999 is 0.202.


class Alerts:
    """Takes a file's blocks in order, and keeps only what a summary needs."""

    def __init__(
        self, file: TableFile, writer: ScoreWriter, top: int, unused: Collection[str]
    ) -> None:
        self._file, self._writer, self._most, self._unused = file, writer, top, unused
        self.name_column: str | None = None
        self.top: list[Alert] = []
        self.rows = self.flagged = 0

    def add(self, rows: RowBlock, scored: RowResults) -> None:
        if not self.rows:
            self.name_column = self._naming(rows)
        self._writer.write(rows, scored.by_name() | {"flag": scored.flags * 1})
        highest = np.argsort(-scored.scores, kind="stable")[: self._most]
        merged = [*self.top, *(self._alert(rows, scored, int(i)) for i in highest)]
        self.top = sorted(merged, key=lambda alert: -alert.score)[: self._most]
        self.rows += len(scored.scores)
        self.flagged += int(scored.flags.sum())

    def cells(self, rows: RowBlock, i: int, names: list[str]) -> dict[str, str]:
        """Return these cells of a block's row, under the model's names for their columns."""
        spelt = zip(names, self._file.find(names), strict=True)
        return {name: self._cell(rows, i, in_file) for name, in_file in spelt}

    def _cell(self, rows: RowBlock, i: int, name: str) -> str:
        value = rows.stored[self._file.names.index(name)][i].as_py()
        text = "" if value is None else str(value).strip()[:200]
        return f"{float(text):.15g}" if _OVERLONG.fullmatch(text) else text

    def _naming(self, rows: RowBlock) -> str | None:
        """Prefer an identifier that never repeats. A first column need not be named as one."""
        unused = [name for name in self._file.names if name in self._unused]
        named = list(filter(named_as_identifier, unused))
        for name in [*named, *{self._file.names[0]} & set(unused)]:
            cells = rows.stored[self._file.names.index(name)]
            if len(cells.unique()) == len(cells):
                return name
        return named[0] if named else None

    def _alert(self, rows: RowBlock, scored: RowResults, i: int) -> Alert:
        names = [str(name) for name in scored.leading[i] if name]
        return Alert(
            file=str(rows.path) if self._file.paths[1:] else None,
            row=rows.row_in_file + i + 1,
            name=None if self.name_column is None else self._cell(rows, i, self.name_column),
            score=scored.scores[i],
            p_value=scored.p_values[i],
            flag=bool(scored.flags[i]),
            leading=self.cells(rows, i, names),
            expected={n: str(e) for n, e in zip(names, scored.expected[i], strict=False) if e},
        )
