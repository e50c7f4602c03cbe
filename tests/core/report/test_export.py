import csv
import io
import shutil
import subprocess

import pytest

from qad_core.report import run_page
from qad_core.report.blocks import Column, PageTable
from qad_core.report.export import as_csv, as_latex
from qad_core.runs.store import SavedRun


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
    assert lines[2] == r"\begin{tabular}{lr}"
    assert lines[6] == r"{[}\textbackslash{}input\{a\_b\} \& 5\% & $-$0.12 \\"
    assert as_latex(table("a", None)).splitlines()[6] == r"a & -- \\"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_every_table_of_a_run_compiles_and_fits_the_line(run_folder, tmp_path):
    page = run_page.page(SavedRun(run_folder))
    tables = [b for section in page.sections for b in section.blocks if isinstance(b, PageTable)]
    odd = "".join(map(chr, [*range(32, 0x250), *range(0x391, 0x3CA), *range(0x2010, 0x2090)]))
    tables += [
        table("Δt (µs) 温度 🙂"),
        *(table(odd[at : at + 30]) for at in range(0, len(odd), 30)),
    ]
    texts = list(map(as_latex, tables))
    assert r"\textbf{quantum:dense" in texts[0] and r"$\Delta$t ($\mu$s)" in "".join(texts)
    opening = r"\documentclass{article}\usepackage{array,booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text("\n\n".join([opening, *texts, r"\end{document}"]), "utf-8")
    command = "pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert r"Overfull \hbox" not in done.stdout
