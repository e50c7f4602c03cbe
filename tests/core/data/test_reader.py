import csv
import gzip
import io
import re
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

from qad_core.base.errors import QadError
from qad_core.data import limits
from qad_core.data.examples import read_examples
from qad_core.data.kinds import identifier, kind_of
from qad_core.data.labels import anomaly_labels
from qad_core.data.reader import TableFile, read_table
from qad_core.data.reading import FileOptions, Reading


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 100)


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
    "a.jsonl": lambda f, p: f.to_json(p, orient="records", lines=True, date_format="iso"),
    "aligned.txt": lambda f, p: p.write_text(
        "Orders of the month of February\n"
        + re.sub(r'(?m)(".*?")|\t|^', r"\1  ", f.to_csv(sep="\t", index=False, quoting=2))
    ),
    "spaced quotes.csv": lambda f, p: p.write_text(
        f.to_csv(index=False, sep="\t", quoting=1).replace("\t", ", ")
    ),
    "joined.csv": lambda f, p: p.write_text(
        "".join("\ufeff" + part.to_csv(index=False) for part in (f[:25], f[25:]))
    ),
    "euros.csv": lambda f, p: as_text(
        f.assign(amount=f["amount"].map("€{:,.2f}".format, na_action="ignore")), p
    ),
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
    with h5py.File(tmp_path / "v73.mat", "w", userblock_size=512) as file:
        file["X"], file["y"] = X.T, y[None]
    scipy.io.savemat(tmp_path / "a.mat", {"X": X, "y": y, "version": 3})
    for name in ("a.npz", "a.h5", "a.mat", "v73.mat"):
        frame = read_table(tmp_path / name)
        assert list(frame) == ["X1", "X2", "X3", "y"]
        np.testing.assert_array_equal(frame, np.column_stack([X, y]))


def test_pandas_hdf5_is_read(test_data, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 1 << 20)
    frame = read_table(test_data / "lhco2020/events_anomalydetection_tiny.h5")
    assert frame.shape == (1000, 2101)


def test_arrays_that_are_no_table_are_refused(tmp_path):
    np.savez(tmp_path / "two.npz", train=np.ones((5, 2)), test=np.ones((3, 2)))
    np.savez(tmp_path / "pickle.npz", X=np.array([{}, {}]))
    with pytest.raises(QadError, match=r"one number of rows.*train \(5, 2\)"):
        read_table(tmp_path / "two.npz")
    with pytest.raises(QadError, match="pickled"):
        read_table(tmp_path / "pickle.npz")


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5", ".parquet", ".xlsx", ".csv.gz"])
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
        (["a,b", "--,-", "1,2", "3,4"], ["a", "b"], [1, 2]),
        (["1, 2", "3, 4"], ["x1", "x2"], [1, 2]),
        (["a, EUR;b", "1,5;2", "3,5;4"], ["a, EUR", "b"], [1.5, 2]),
        (["Jan 3, 2024", "Jan 9, 2024", "a;b", "1,5;x", "3,5;y"], ["a", "b"], [1.5, "x"]),
        (["# a b", "1,5 2", "3,5 4"], ["a", "b"], [1.5, 2]),
        (["city", "New York", "Paris, TX", "San Jose"], ["city"], ["New York"]),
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
        ([*ROWS, "40.5,1,x"], "row 41, column 'd', is empty. That last row ends early"),
        ([*ROWS, "40.5,1,x,"], "row 41, column 'd', is empty. That last row ends early"),
        ([*ROWS, "1,2,x,y,z", *ROWS], "row 41 has more than 4 cells.*--sep"),
        (["01/02/2024,1,x,y", "02/02/2024,1,x,y"], "--day-first or --month-first"),
        ([f"{'$€'[i % 2]}{row}" for i, row in enumerate(ROWS)], "mixes the units"),
        ([f"XOF {i}.25,1,x,y" for i in range(40)], "numbers with a unit"),
        ([*(f"{i},1,x,y" for i in range(40)), "12x,1,x,y"], "is '12x'.*--missing.*--category"),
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
        ("id_07", lambda i: i * i * 37, "number", False),
        ("gain_id", lambda i: i % 20 * 3, "number", False),
        ("bill", lambda i: f"{'R' * (i == 50)}{90100 + i // 4}", "category", False),
        ("account", lambda i: 2**60 + i % 3, "category", False),
        ("nanoseconds", lambda i: 1_700_000_000_000_000_000 + i // 3 * 10**9, "number", False),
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


@pytest.mark.parametrize("sep", ",;\t|")
def test_rows_are_those_that_python_s_csv_module_wrote(sep, save):
    rng = np.random.default_rng(ord(sep))
    cells = ["", "1", "x y ", "é", "'a", "\\", '5" pipe', f"a{sep}b", "two\nlines", '"\n\n"']
    rows = [["r", *map(str, rng.choice(cells, rng.choice([1, 2, 2, 2])))] for _ in range(400)]
    rows = [*[["r", "1", "2"]] * 100, *rows, ["r", "1", "2"]]
    lines = io.StringIO()
    writer = csv.writer(lines, delimiter=sep)
    for row in [["a", "b", "c"], *rows]:
        writer.writerows([row + [""] * rng.choice([0] * 9 + [3]), *[[], [" "]][: rng.integers(3)]])
    blocks = TableFile(save(lines.getvalue().encode()), FileOptions(sep=sep)).all_blocks()
    found = [row for b in blocks for row in zip(*(c.to_pylist() for c in b), strict=True)]
    assert found == [tuple(cell or None for cell in [*row, ""][:3]) for row in rows]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%PDF-1.7\n1 0 obj", "a PDF"),
        (b"PK\x03\x04abc", "a ZIP archive"),
        (b"<!DOCTYPE html>\n<p>Sign in, please</p>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 5", "git lfs pull"),
        (b'[{"a": 1, "b": 2}, {"a": 2, "b": 3}]', "one JSON document"),
        (b'{"a": {"0": 1, "1": 2}, "b": {"0": 2, "1": 3}}', "one JSON document"),
        (b'{"a": 1}\n\n{"a": 2}\n{"a": ', "Data row 3 is no JSON record"),
        ("a,b\n1,2\n".encode("utf-16-le"), "--encoding"),
        (b"1,5 2,5\n3,5 4,5\n", "could separate its cells. Give --sep"),
        ("".join(f"{i}:{i}x\n" for i in range(40)).encode(), "only free text.*--sep"),
    ],
)
def test_a_file_that_is_no_table_gets_its_cause(content, cause, save):
    with pytest.raises(QadError, match=cause):
        read_examples(TableFile(save(content)), Reading())


DAY = pd.Timestamp


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        (["a:b", "1:2", "3:4"], {"sep": ":"}, [1, 3]),
        (["a;b", "25.000;1", "7;1"], {"decimal": ","}, [25000, 7]),
        (["a;b", "25.000;1", "7;1"], {"decimal": "."}, [25, 7]),
        (["a,b", "-9.0,1", "ERR,1", "2,1"], {"missing": [-9, "err"]}, [np.nan, np.nan, 2]),
        (["a", "01/02/24", "03/02/24"], {"day_first": True}, [DAY(2024, 2, 1), DAY(2024, 2, 3)]),
        (["a", "01/02/24", "03/02/24"], {"day_first": False}, [DAY(2024, 1, 2), DAY(2024, 3, 2)]),
    ],
)
def test_an_option_settles_a_file_and_a_model_s_file_does_too(lines, options, expected, save):
    path = save(lines)
    np.testing.assert_array_equal(read_table(path, **options)["a"], pd.Series(expected))
    (first := TableFile(path, FileOptions(**options))).read()
    again = TableFile(path, usual=first.options)
    np.testing.assert_array_equal(again.read()["a"], pd.Series(expected))


def test_what_a_model_s_file_settled_counts_only_where_a_file_is_silent(save):
    (known := TableFile(save(["a;b", "1,5;31/01/2024", "2;01/02/2024"]))).read()
    silent = TableFile(save(["a;b", "25.000;02/03/2024", "7;04/03/2024"]), usual=known.options)
    assert silent.read().iloc[0].tolist() == [25000, DAY(2024, 3, 2)]
    assert "25.000 is read as thousands" in silent.notes[0]
    with pytest.raises(QadError, match="--decimal"):
        read_table(silent.path)
    clear = TableFile(save(["a;b", "25.000;02/03/2024", "0.5;04/13/2024"]), usual=known.options)
    assert clear.read().iloc[0].tolist() == [25, DAY(2024, 2, 3)]


def test_repeated_columns_are_kept_unless_they_are_copies(save):
    frame = read_table(save(["a,b,A,b", "1,2,1,3", "4,5,4,6"]))
    assert frame.to_dict("list") == {"a": [1, 4], "b": [2, 5], "b.1": [3, 6]}


def test_json_records_may_nest_and_differ(save):
    lines = ['{"a": 1, "b": {"c": true}}', '{"b": {"c": false}, "a": "n/a", "d": [1]}']
    frame = read_table(save(lines, "log.txt"))
    assert list(frame) == ["a", "b.c", "d"]
    np.testing.assert_array_equal(frame[["a", "b.c"]], [[1, 1], [np.nan, 0]])


def test_several_files_and_standard_input_are_one_table(clean, tmp_path, monkeypatch, save):
    clean[:20].to_parquet(tmp_path / "a.parquet")
    as_text(clean.iloc[20:40, ::-1].rename(columns=str.upper), tmp_path / "b.csv")
    piped = io.BytesIO(gzip.compress(clean[40:].to_csv(index=False).encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    files = [tmp_path / "a.parquet", tmp_path / "b.csv"]
    pd.testing.assert_frame_equal(read_table([*files, "-"]), clean)
    with pytest.raises(QadError, match=r"table\.csv\. Data row 1, column 'amount', is 'lots'"):
        read_table([*files, save(["when,city,amount,items", "2024-02-01,Bern,lots,1"])])
    with pytest.raises(QadError, match=r"table\.csv\. These columns are missing: 'items'"):
        read_table([*files, save(["when,city,amount", "2024-02-01,Bern,1"])])


@pytest.mark.parametrize("name", ["a.csv", "a.CSV.GZ", "a.jsonl", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("limit", [("MAX_CELLS", 200), ("MAX_BYTES", 1000)])
def test_a_table_over_a_limit_is_not_held_but_can_be_streamed(
    name, limit, clean, tmp_path, monkeypatch
):
    FORMS[name](clean, tmp_path / name)
    file = TableFile(tmp_path / name)
    monkeypatch.setattr(limits, *limit)
    assert sum(len(rows.frame) for rows in file.blocks({})) == 60
    with pytest.raises(QadError, match="limit for a table in memory"):
        file.read()


@pytest.mark.parametrize(
    ("piece", "message"), [(b"1", "line is over the limit"), (b"1;2\n", "limit for a table")]
)
def test_four_gigabytes_in_a_small_gzip_are_refused(piece, message, save, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 1 << 20)
    packed = gzip.compress(piece * (4_000_000 // len(piece))) * 1000
    with pytest.raises(QadError, match=message):
        read_table(save(gzip.compress(b"a;b\n") + packed, "a.csv.gz"))


def test_the_real_taxi_and_retail_files_need_no_option(test_data, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 1 << 16)
    for name, numbers in (("taxis/taxis", 6), ("retail/2011-03", 3)):
        path = test_data / f"{name}.csv.gz"
        expected = pd.read_csv(path).select_dtypes("number").astype(float)
        assert expected.shape[1] == numbers
        pd.testing.assert_frame_equal(read_table(path).select_dtypes("number"), expected)
