import gzip

import h5py
import numpy as np
import pandas as pd
import pytest

from qad_core.base.errors import QadError
from qad_core.data import text
from qad_core.data.kinds import identifier, kind_of
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TableFile, read_table


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_CELLS", 100)


@pytest.fixture
def clean():
    """Neither the dates nor the amounts of its first blocks show how they are spelt."""
    rng = np.random.default_rng(0)
    amounts = np.r_[rng.integers(1, 900, 40), rng.normal(900, 900, 19).round(2), np.nan]
    return pd.DataFrame(
        {
            "when": pd.date_range("2024-02-01", periods=60, freq="6h", unit="s"),
            "city": pd.Categorical(rng.choice(["New York", "Zürich", "Paris, TX"], 60)),
            "amount": amounts,
            "items": rng.integers(1, 5, 60).astype(float),
        }
    )


def as_text(frame, path, before="", encoding="utf-8", **options):
    options = {"index": False, "float_format": "%g"} | options
    path.write_bytes((before + frame.to_csv(**options)).encode(encoding))


def with_notes(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Orders"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Orders", index=False, startrow=2, startcol=1)


FORMS = {
    "a.csv": as_text,
    "a.tsv": lambda f, p: as_text(f, p, sep="\t"),
    "a.CSV.GZ": lambda f, p: p.write_bytes(gzip.compress(f.to_csv(index=False).encode())),
    "german.csv": lambda f, p: as_text(
        f, p, "Orders\r\n\r\n", "utf-8-sig", sep=";", decimal=",", lineterminator="\r\n",
        date_format="%d.%m.%Y %H:%M",
    ),
    "british.csv": lambda f, p: as_text(f, p, date_format="%d/%m/%Y %H:%M"),
    "american.csv": lambda f, p: as_text(f, p, date_format="%m/%d/%y %I:%M %p", na_rep="NA"),
    "a.parquet": lambda f, p: f.set_axis(np.arange(60) ** 2).to_parquet(p),
    "a.xlsx": with_notes,
}  # fmt: skip


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_frame_whole_and_in_blocks(name, clean, tmp_path):
    FORMS[name](clean, tmp_path / name)
    file = TableFile(tmp_path / name)
    pd.testing.assert_frame_equal(file.read(), clean)
    blocks = [rows.frame for rows in file.blocks({n: kind_of(clean[n]) for n in clean})]
    assert len(blocks) > 2
    pd.testing.assert_frame_equal(pd.concat(blocks, ignore_index=True).astype(clean.dtypes), clean)


@pytest.mark.parametrize("order", "CF")
def test_arrays_are_set_side_by_side(order, tmp_path):
    X, y = np.arange(180.0).reshape(60, 3).copy(order), np.arange(60) % 2
    np.savez_compressed(tmp_path / "a.npz", X=X, y=y, version=3)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X"], file["y"] = X, y
    for name in ("a.npz", "a.h5"):
        frame = read_table(tmp_path / name)
        assert list(frame) == ["X1", "X2", "X3", "y"]
        np.testing.assert_array_equal(frame, np.column_stack([X, y]))


def test_pandas_hdf5_is_read(test_data, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK_CELLS", 1 << 20)
    frame = read_table(test_data / "lhco2020/events_anomalydetection_tiny.h5")
    assert frame.shape == (1000, 2101)


def test_arrays_that_are_no_table_are_refused(tmp_path):
    np.savez(tmp_path / "two.npz", train=np.ones((5, 2)), test=np.ones((3, 2)))
    np.savez(tmp_path / "pickle.npz", X=np.array([{}, {}]))
    with pytest.raises(QadError, match=r"one number of rows.*train \(5, 2\)"):
        read_table(tmp_path / "two.npz")
    with pytest.raises(QadError, match="pickled"):
        read_table(tmp_path / "pickle.npz")


@pytest.mark.parametrize("suffix", [".npz", ".h5", ".parquet", ".xlsx", ".csv.gz"])
def test_a_damaged_file_is_named(suffix, save):
    with pytest.raises(QadError, match=r"Cannot read .*a\..* damaged"):
        read_table(save(b"a,b\n1,2\n", f"a{suffix}"))


def test_a_workbook_with_two_tables_needs_a_sheet(clean, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        clean.to_excel(book, sheet_name="May", index=False)
        clean[:30].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(QadError, match=r"'May', 'June' could be the data.*--sheet"):
        read_table(tmp_path / "a.xlsx")
    assert len(read_table(tmp_path / "a.xlsx", sheet="June")) == 30


@pytest.mark.parametrize(
    ("lines", "names", "first"),
    [
        (["a;b", "1,5;2,5", "3,5;4,5"], ["a", "b"], [1.5, 2.5]),
        (["Orders", "a\tb", "1,5\tx, y", "3,5\tx, z"], ["a", "b"], [1.5, "x, y"]),
        (["1,5;2,5", "3,5;4,5"], ["x1", "x2"], [1.5, 2.5]),
        (["a", "1,5", "3,5"], ["a"], [1.5]),
        (["a,b,c", "1,x;y,2", "3,x;z,4"], ["a", "b", "c"], [1, "x;y", 2]),
        (["1,2", "3,4"], ["x1", "x2"], [1, 2]),
    ],
)
def test_a_comma_in_every_row_need_not_be_the_separator(lines, names, first, save):
    frame = read_table(save([*lines, *lines[-1:] * 5]))
    assert (list(frame), frame.iloc[0].tolist()) == (names, first)


ROWS = [f"{i}.5,{i % 3},x,y" for i in range(40)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, "about 3,1,x,y"], "row 41, column 'a', is 'about 3'"),
        (["kg,pieces,,", *ROWS], "row 1, column 'a', is 'kg'"),
        ([row.replace(".5", " kg") for row in ROWS], "numbers with a unit, such as '0 kg'"),
        ([*ROWS, "Total,39,,"], "starts with 'Total', is a total"),
        ([*ROWS, "Source: us"], "a footnote"),
        ([*ROWS, '1,1,"x,y', '1,1,x",y', *ROWS], "stray quote in data row 41"),
        ([*ROWS, '1,1,x,"y', *ROWS], "quote is never closed"),
        (["01/02/2024,1,x,y", "03/04/2024,1,x,y"], "'01/02/2024', whose day cannot be told"),
        (["31/01/2024,1,x,y", "01/31/2024,1,x,y"], "row 2, column 'a', is '01/31/2024'"),
        ([], "no data rows"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(rows, message, save):
    with pytest.raises(QadError, match=message):
        read_table(save(["a,b,c,d", *rows]))


@pytest.mark.parametrize(
    ("name", "cell", "kind", "left_out"),
    [
        ("size", lambda i: ["1", "2", "3+"][i % 3], "category", False),
        ("address", lambda i: f"10.0.0.{i % 20}", "category", False),
        ("version", lambda i: f"1.2.{10 + i % 5}", "category", False),
        ("day", lambda i: 20240101 + i % 28, "date", False),
        ("clock", lambda i: f"{i % 24}:30", "date", False),
        ("blank", lambda i: "", "category", False),
        ("paid", lambda i: i * i * 37, "number", False),
        ("row", lambda i: 1000 + i, "number", True),
        ("userId", lambda i: i % 30 * 999, "number", True),
        ("order", lambda i: f"A-{i}", "category", True),
    ],
)
def test_kinds_and_identifiers(name, cell, kind, left_out, save):
    column = read_table(save([f"one,{name}", *(f"1,{cell(i)}" for i in range(60))]))[name]
    assert (kind_of(column), identifier(column, name) is not None) == (kind, left_out)


@pytest.mark.parametrize(
    ("top", "names"),
    [([], ["x1", "x2", "x3"]), (["0,1,2"], ["x1", "x2", "x3"]), (["0,1,y"], ["0", "1", "y"])],
)
def test_numbers_may_or_may_not_be_a_header(top, names, save):
    frame = read_table(save([*top, "1,5,0", "2,7,1"]))
    assert (list(frame), frame.to_numpy().tolist()) == (names, [[1, 5, 0], [2, 7, 1]])


@pytest.mark.parametrize(
    ("cells", "normal", "expected"),
    [
        (["0", "1.0", "0,0"], None, [0, 1, 0]),
        (["No", "YES", "no"], None, [0, 1, 0]),
        (["normal.", "smurf.", "pod."], None, [0, 1, 1]),
        (["1", "-1", "1"], "1", [0, 1, 0]),
        (["1", "-1", "1"], None, "with --normal"),
        (["0", "1", "2"], None, "with --normal"),
        (["0", "", "1"], None, "row 2, column 'y', has no label"),
    ],
)
def test_labels_are_never_guessed(cells, normal, expected, save):
    column = read_table(save(["x;y", *(f"1;{cell}" for cell in cells)]), categories=["Y"])["y"]
    if isinstance(expected, str):
        with pytest.raises(QadError, match=expected):
            anomaly_labels(column, normal)
    else:
        assert anomaly_labels(column, normal).tolist() == expected


@pytest.mark.parametrize("how", ["link", "raw bytes", "virtual"])
def test_an_hdf5_file_cannot_stand_for_another_file(how, tmp_path):
    other = str(tmp_path / "other.h5")
    with h5py.File(other, "w") as file:
        file["x"] = np.arange(8.0)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if how == "link":
            file["group/x"] = h5py.ExternalLink(other, "x")
        elif how == "raw bytes":
            file.create_dataset("x", (8,), "u1", external=[(other, 0, 8)])
        else:
            layout = h5py.VirtualLayout((8,), "f8")
            layout[:] = h5py.VirtualSource(other, "x", (8,))
            file.create_virtual_dataset("x", layout)
    with pytest.raises(QadError, match="refers to other files"):
        read_table(tmp_path / "a.h5")
