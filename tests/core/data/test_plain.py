import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.data import plain, text

CELLS = ["", " ", "1", " 2.5", "x y ", "é", "NA", "null", "'a", "\\", "#", "\xa0z", "\x0c", "\t"]
ODD_LINES = ["", " ", "\t", "{0}{0}", "1{0}2", "1{0}2{0}3{0}", "1{0}2{0}3{0}4", '"a{0}b"{0}2{0}3']


def cells_or_error(path, separator):
    try:
        with path.open(encoding="utf-8") as stream:
            blocks = list(text.TextTable(stream, separator).blocks())
    except QadError as error:
        return str(error)
    return [row for block in blocks for row in zip(*(c.to_pylist() for c in block), strict=True)]


@pytest.mark.parametrize("separator", ",;\t|")
def test_plain_lines_give_what_pandas_gives(separator, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_CELLS", 40)
    monkeypatch.setattr(text, "_HEAD_LINES", 4)
    rng, path = np.random.default_rng(0), tmp_path / "rows.csv"
    cells = [cell for cell in CELLS if cell != separator]
    for odd in ODD_LINES:
        lines = [separator.join(row) for row in ["abc", *["123"] * 3, *rng.choice(cells, (40, 3))]]
        lines.insert(rng.integers(15, 40), odd.format(separator))
        path.write_bytes(rng.choice(["\n", "\r\n", "\r"]).join(lines).encode())
        quick = cells_or_error(path, separator)
        with monkeypatch.context() as patch:
            patch.setattr(plain, "split_plain", lambda *_: None)
            assert quick == cells_or_error(path, separator)


def test_only_whole_rows_without_quotes_are_plain():
    columns = plain.split_plain("1, a\n\n,\n2,\n", ",", 2)
    assert [cells.to_pylist() for cells in columns] == [["1", "2"], ["a", None]]
    assert plain.split_plain('1,"a"\n', ",", 2) is None
    assert plain.split_plain("1,a\n2\n", ",", 2) is None
