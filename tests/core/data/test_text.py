import gzip

import numpy as np
import pytest

from qad_core.base.errors import QadError
from qad_core.data import limits
from qad_core.data.datasets import load_table


def each(change):
    return lambda lines: [change(line) for line in lines]


def continental(line):
    return line.replace(",", ";").replace(".", ",")


def arff(lines):
    attributes = [f"@attribute {name} numeric" for name in lines[0].split(",")]
    rows = [f"{line[:-1]}'{line[-1]}'" for line in lines[1:]]
    return ["% It's a comment", "@relation x", "", *attributes, "", "@DATA", *rows, "%"]


SAME = {
    "plain": list,
    "arff": arff,
    "tabs": each(lambda line: line.replace(",", "\t")),
    "decimal commas": each(continental),
    "quoted": each(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": each(lambda line: line.replace(",", " , ")),
    "reversed columns": each(lambda line: ",".join(line.split(",")[::-1])),
    "spare separator": each(lambda line: line + ","),
    "mixed line ends": lambda lines: [line + "\r" * (i % 2) for i, line in enumerate(lines)],
    "byte-order mark": lambda lines: ["\ufeff" + lines[0], *lines[1:]],
    "letter case": lambda lines: [lines[0].swapcase(), *lines[1:]],
    "titles": lambda lines: ["Cards, 2013", "", "sep=;", *map(continental, lines)],
    "empty rows": lambda lines: [*lines[:5], "", "  ", "," * 30, *lines[5:], "", ",,"],
    "row index": lambda lines: [f"{i or ''},{line}" for i, line in enumerate(lines)],
    "text labels": lambda lines: [lines[0], *(f"{r[:-1]}b'{r[-1]}'" for r in lines[1:])],
}


@pytest.fixture(autouse=True)
def _several_chunks(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CELLS", 500)


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_rows(form, fraud_rows, fraud_lines, save):
    table = load_table("fraud", save(SAME[form](fraud_lines), "cards [1]*.csv"))
    np.testing.assert_array_equal(np.column_stack([table.values, table.labels]), fraud_rows)
    assert table.source_rows.tolist() == list(range(40))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("NaN", "row 33, column 'V1', is 'NaN', which is not a finite number"),
        ("-inf", "row 33, column 'V1', is '-inf', which is not a finite number"),
        ("n/a", "row 33, column 'V1', is 'n/a'"),
        ("", "row 33, column 'V1', is empty"),
        ('"1,234"', "row 33, column 'V1', is '1,234', whose comma could be"),
        ("1,2", "row 33 has more than 31 cells"),
        ('"1', "quote is never closed"),
    ],
)
def test_a_bad_cell_is_named(cell, message, fraud_lines, save):
    time, _, rest = fraud_lines[33].split(",", 2)
    fraud_lines[33] = f"{time},{cell},{rest}"
    with pytest.raises(QadError, match=message):
        load_table("fraud", save(fraud_lines))


def test_a_point_among_decimal_commas_is_not_guessed(fraud_lines, save):
    lines = list(map(continental, fraud_lines))
    lines[1:] = ["1.234;" + line.split(";", 1)[1] for line in lines[1:]]
    with pytest.raises(QadError, match=r"row 1, column 'Time', is '1\.234', whose point"):
        load_table("fraud", save(lines))


@pytest.mark.parametrize("cut", [1, 2, 5, 100])
def test_a_truncated_file_is_refused(cut, fraud_lines, save):
    with pytest.raises(QadError, match=r"row 40, .* is empty\. .* truncated"):
        load_table("fraud", save("\n".join(fraud_lines).encode()[:-cut]))


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-4], lambda b: b[:-8] + b"1234" + b[-4:]]
)
def test_a_truncated_or_damaged_gzip_file_is_refused(damage, fraud_lines, save):
    packed = gzip.compress("\n".join(fraud_lines).encode())
    assert load_table("fraud", save(packed, "whole.csv.gz")).n_source_rows == 40
    with pytest.raises(QadError, match="gzip file is truncated or damaged"):
        load_table("fraud", save(damage(packed), "cut.csv.gz"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:1], "no data rows"),
        (lambda lines: ["", " "], "no data rows"),
        (lambda lines: lines[1:], "no header row"),
        (lambda lines: arff(lines)[:20], "no @data line"),
        (lambda lines: [*lines, lines[1][:-1] + "2"], "row 41, column 'Class', is '2'"),
        (lambda lines: "\n".join(lines).encode("utf-16"), "not UTF-8"),
        (each(lambda line: line + "," + line[-5:].split(",")[-1]), "More than one .* 'Class'"),
    ],
)
def test_an_unusable_file_says_why(change, message, fraud_lines, save):
    with pytest.raises(QadError, match=message):
        load_table("fraud", save(change(fraud_lines)))
