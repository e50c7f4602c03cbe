import csv
import io

import pytest

from qad_core.report.blocks import Column, PageTable
from qad_core.report.export import as_csv, as_latex


def table(text, number=-0.123456789):
    return PageTable("T", "", [Column(text), Column("Gap", ".2f")], [[text, number]])


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1"])
def test_a_formula_stays_text_and_a_number_keeps_its_digits(formula):
    content = as_csv(table(formula)).removeprefix("\ufeff")
    rows = list(csv.reader(io.StringIO(content), quoting=csv.QUOTE_NONNUMERIC))
    assert rows == [[f"'{formula}", "Gap"], [f"'{formula}", -0.123456789]]


def test_a_control_character_cannot_start_a_line_or_a_cell():
    assert as_csv(table("a\r\n=1\t=2")).splitlines()[1].startswith(r'"a\r\n=1\t=2"')


def test_latex_escapes_text_and_rounds_numbers():
    lines = as_latex(table(r"[\input{a_b} & 5%")).splitlines()
    assert lines[1] == r"\begin{tabular}{lr}"
    assert lines[5] == r"{[}\textbackslash{}input\{a\_b\} \& 5\% & $-$0.12 \\"
    assert as_latex(table("a", None)).splitlines()[5] == r"a & -- \\"
