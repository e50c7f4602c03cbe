import csv
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_core import studies, study
from qad_core.base.errors import QadError
from qad_core.base.fields import Section
from qad_core.report import blocks
from qad_core.report.study_page import frame_table
from qad_core.runs.store import find_run
from qad_core.studies import running
from qad_core.studies.study import Findings, Study


class Spec(Section):
    rows: int = 2
    fail: bool = False


def table(rows):
    values = [1 / 3, math.nan, math.inf][:rows]
    return pd.DataFrame({"name": ["=1+1", "<b>", "c"][:rows], "n": np.arange(rows), "x": values})


def compute(spec, context):
    def write(path):
        if spec.fail:
            raise OSError("disk full")
        path.write_text("kept")

    tables = {"main": context.step("count", lambda: table(spec.rows))}
    results = {"rows": np.int64(spec.rows)}
    return Findings("Two", "It is so.", "Few rows", tables, ["main"], results, files={"m": write})


def sections(tables, results):
    columns = {"name": blocks.Column("Name"), "x": blocks.Column("X", ".2f")}
    return [blocks.PageSection("Rows", [frame_table("All rows", "", tables["main"], columns)])]


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    for module in (running, studies):
        definition = Study(Spec, {"rows": 3}, compute)
        monkeypatch.setattr(module, "find_study", lambda name, found=definition: found)
    monkeypatch.setattr("qad_core.report.studies.kernels.sections", sections)


def test_the_folder_keeps_every_value_and_text_stays_text(tmp_path):
    summary = study("kernels", "reference", out=tmp_path)
    saved = find_run("latest", tmp_path)
    assert saved.any_summary() == summary
    pd.testing.assert_frame_equal(saved.tables()["main"], table(3), check_exact=True)
    assert [row["x"] for row in summary.tables["main"]] == [1 / 3, None, None]
    assert set(saved.manifest()["seconds"]) == {"count"}
    with (saved.folder / "tables" / "main.csv").open(encoding="utf-8-sig") as stream:
        assert list(csv.reader(stream))[1] == ["'=1+1", "0", repr(1 / 3)]
    assert "=1+1 & 0.33" in (saved.folder / "tables" / "all-rows.tex").read_text()
    assert "<td>&lt;b&gt;</td>" in (saved.folder / "report.html").read_text("utf-8")
    assert (saved.folder / "m").read_text() == "kept"


def test_a_failed_save_leaves_nothing(tmp_path):
    with pytest.raises(QadError, match="disk full"):
        study("kernels", {"fail": True}, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_commands_show_a_study_again(qad):
    summary = qad("study", "kernels", "--set", "rows=3", "--json").json()
    assert summary["results"] == {"rows": 3}
    assert summary["run_id"] in qad("runs").out
    assert json.loads(qad("runs", "latest", "--json").out) == summary
    assert "0.333" in qad("runs", "latest").out
    assert Path(qad("report", "--json").json()["report"]).is_file()
    assert "is a study" in qad("trace").err
    assert "Did you mean 'rows'" in qad("study", "kernels", "--set", "row=3").err
