"""Files as banks, databases and loggers export them."""

import json

import numpy as np
import pandas as pd
import pytest

from qad_core.base.errors import QadError
from qad_core.data.examples import read_examples
from qad_core.data.reader import TableFile, read_table
from qad_core.data.reading import FileOptions, Reading

AMOUNTS = np.random.default_rng(0).lognormal(3, 0.5, 60).round(2)
HEADER = "shop;amount;currency"
ROWS = [f"{'AB'[i % 2]};{amount};EUR" for i, amount in enumerate(AMOUNTS)]


@pytest.fixture
def read(tmp_path):
    def read(lines, **options):
        (path := tmp_path / "export.txt").write_text("\n".join(lines) + "\n")
        return read_examples(TableFile(path, reading := Reading(**options)), reading)

    return read


@pytest.mark.parametrize(
    "above",
    [
        ["Statement", "Account;DE12", "Period;01.01.2024;31.03.2024", "", HEADER],
        ["Account;DE12;Max", ";;", HEADER],
        ["Balance;1234.56", HEADER],
        ["# exported; by a program; at noon", HEADER],
        [HEADER, "----+------+---"],
        [HEADER, ":--;--:;---"],
    ],
)
def test_titles_as_wide_as_a_row_are_passed_over(read, above):
    frame = read([*above, *ROWS]).frame
    assert sorted(frame) == sorted(HEADER.split(";"))
    np.testing.assert_array_equal(frame["amount"], AMOUNTS)


def test_data_above_an_empty_row_is_no_title(read):
    assert len(read([HEADER, *ROWS[:3], "", HEADER, *ROWS[3:]]).frame) == 60
    with pytest.raises(QadError, match="row 4, column 'amount', is 'sum'"):
        read([HEADER, *ROWS[:3], "", "place;sum;unit", *ROWS[3:]])


def test_words_with_no_header_lose_no_row(read):
    assert len(read(["on", "off", "idle"] * 10).frame) == 30


@pytest.mark.parametrize(
    "last",
    [
        ";Total;",
        "Total (60 rows);9;EUR",
        f";{AMOUNTS.sum():.2f};",
        f"Endsaldo;{AMOUNTS.sum():.2f};EUR",
    ],
)
def test_a_total_is_refused_however_it_is_named(read, last):
    with pytest.raises(QadError, match="is a total"):
        read([HEADER, *ROWS, last])


def test_a_subtotal_is_pointed_out(read):
    assert "holds 'Subtotal'" in read([HEADER, *ROWS, "Subtotal;900;EUR", *ROWS]).notes[0]


def test_numbers_that_would_become_categories_are_pointed_out(read):
    lines = [HEADER, *ROWS, *["A;Bad Input;EUR"] * 90]
    assert "give --missing 'Bad Input'" in read(lines).notes[0]
    np.testing.assert_array_equal(read(lines, missing="Bad Input").frame["amount"][:60], AMOUNTS)
    with pytest.raises(QadError, match="numbers with a unit, such as '0ms'"):
        read([HEADER, *(f"A;{i % 20}ms;EUR" for i in range(60))])


def test_the_end_of_a_long_tail_is_no_mark_for_an_empty_cell(read):
    assert not read([HEADER, *(f"A;{n};EUR" for n in (200, 432, 432, 432, 300)), *ROWS * 3]).notes


def test_a_web_log_is_refused_until_its_separator_is_named(read):
    lines = [f'host [day] "GET /" 200 {n} "Mozilla (X11; Linux)"' for n in AMOUNTS]
    with pytest.raises(QadError, match="--sep"):
        read(lines)
    np.testing.assert_array_equal(read(lines, sep="space").frame["x5"], AMOUNTS)


def test_a_null_in_place_of_an_object_is_no_column(read):
    found = read([json.dumps({"geo": {"lat": n} if n > 15 else None}) for n in AMOUNTS])
    assert list(found.frame) == ["geo.lat"] and not found.notes


def test_an_unnamed_index_of_dates_is_pointed_out(tmp_path):
    pd.DataFrame({"a": AMOUNTS}, pd.date_range("2024", periods=60)).to_parquet(tmp_path / "a.pq")
    assert "index of dates is left out" in read_table(tmp_path / "a.pq").attrs["notes"][0]


@pytest.mark.parametrize("usual", ["cp1252", "utf-16"])
def test_a_model_s_encoding_does_not_garble_utf8(tmp_path, usual):
    for encoding in usual, "utf-8":
        (path := tmp_path / "a.csv").write_text("city,n\nZürich,1\n", encoding)
        assert TableFile(path, None, FileOptions(encoding=usual)).read()["city"][0] == "Zürich"


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
def test_an_identifier_is_known_in_any_letter_case(read, case):
    found = read([case("CustomerID;Paid"), *(f"{i % 40 * 91};{i % 40 * 91}" for i in range(60))])
    assert list(found.frame) == [case("Paid")]
