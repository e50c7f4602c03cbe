import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from qad_app.report_command import report
from qad_core import RunSpec, run
from qad_core.base.errors import QadError


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    specs = (RunSpec(seeds=2, quantum={"qubits": n}, baselines=["knn"]) for n in (2, 3))
    return [Path(run(spec, out=out).folder) for spec in specs]


def invoke(runs, *arguments):
    app = typer.Typer()
    app.command()(report)
    line = [*map(str, arguments), "--out", str(runs[0].parent)]
    return CliRunner().invoke(app, line, catch_exceptions=False).stdout


def test_the_latest_runs_page_is_written_again(runs):
    page = runs[1] / "report.html"
    written = page.read_bytes()
    page.unlink()
    assert invoke(runs).strip() == str(page)
    assert page.read_bytes() == written


def test_several_runs_go_side_by_side(runs):
    result = json.loads(invoke(runs, runs[0], runs[1].name[-6:], "latest", "--json"))
    assert result["folders"] == list(map(str, runs))
    page = Path(result["report"]).read_text("utf-8")
    assert all(text in page for text in (runs[0].name, runs[1].name, "ROC-AUC against qubits"))


def test_bad_input_is_named_and_overwrites_nothing(runs):
    with pytest.raises(QadError, match="No run in"):
        invoke(runs, "nothing")
    with pytest.raises(QadError, match=r"must end in \.html"):
        invoke(runs, "--to", runs[0] / "summary.json")
    with pytest.raises(QadError, match="Cannot write"):
        invoke(runs, "--to", runs[0] / "summary.json" / "page.html")
