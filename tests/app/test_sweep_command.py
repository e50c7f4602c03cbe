import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from qad_core.runs.store import list_runs

SMALL = "--set", "quantum.scorers=gp", "--set", "baselines=knn", "--set", "seeds=2"
GRID = "--grid", "quantum.qubits=2,4", "--grid", "quantum.feature_map=dense,angle"
LONG = "sweep", *SMALL, *GRID, "--set", "seeds=40", "--json"


def results(summary):
    return Path(summary["folder"], "metrics.csv").read_text(), summary["verdict"]


def finished(journal):
    if not journal.exists():
        return 0
    with closing(sqlite3.connect(journal, timeout=60)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'results'").fetchone():
            return 0
        return database.execute("SELECT count(*) FROM results").fetchone()[0]


def test_a_sweep_is_shown_listed_and_traced(qad):
    code, out, _ = qad("sweep", *SMALL, "--grid", "quantum.qubits=2,4,31")
    summary = qad("runs", "latest", "--json").json()
    assert code == 0
    assert summary["verdict"]["sentence"] in out
    assert "Cell 3 failed: PCA can give at most 30 qubits" in out
    assert "(it cannot supply 150)" in out
    assert qad("runs", "latest").out == out
    assert Path(summary["folder"], "report.html").is_file()
    assert "3 cells" in qad("runs").out
    assert qad("trace", "--json").json()["method"] == summary["verdict"]["quantum"]["method"]


def test_a_killed_sweep_resumes_and_repeats_nothing(qad, program, background, until):
    journal = Path("runs", ".sweeps-v1.sqlite")
    with background([program("qad"), *LONG, "--set", "seeds=100"]) as process:
        until(lambda: finished(journal) >= 10)
        process.kill()
    kept = finished(journal)
    assert (kept < 400, list_runs()) == (True, [])
    resumed = qad(*LONG, "--set", "seeds=100").json()
    assert (resumed["reused"], resumed["computed"]) == (kept, 400 - kept)
    assert results(resumed) == results(qad(*LONG, "--set", "seeds=100", "--out", "whole").json())


def test_two_sweeps_at_once_lose_nothing(qad, program, background):
    commands = LONG, (*LONG, "--grid", "quantum.qubits=3")
    with (
        background([program("qad"), *commands[0]], stdout=subprocess.PIPE) as first,
        background([program("qad"), *commands[1]], stdout=subprocess.PIPE) as second,
    ):
        summaries = [json.loads(process.communicate()[0]) for process in (first, second)]
    assert len(list_runs()) == 2
    assert finished(Path("runs", ".sweeps-v1.sqlite")) == 6 * 40
    for command, summary in zip(commands, summaries, strict=True):
        assert results(summary) == results(qad(*command, "--out", "alone").json())


def test_direct_commands_do_not_import_prefect(tmp_path):
    code = (
        "import sys; from qad_app.cli import app\n"
        f"for command in 'run', 'sweep': app([command, *{SMALL}], standalone_mode=False)\n"
        "assert not [name for name in sys.modules if name.startswith('prefect')]"
    )
    env = os.environ | {"PREFECT_API_URL": "http://127.0.0.1:1/api"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=env, check=True)
    assert len(list_runs(tmp_path / "runs")) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grid", "quantum.qubits"], "Expected key=a,b,c"),
        (["--grid", "quantum.qubits=[4"], "not valid YAML"),
        (["--grid", f"quantum.qubits={','.join(map(str, range(1, 2002)))}"], "limit is 2,000"),
        (["--cron", "at two"], "Invalid cron string 'at two'"),
        (["--cron", "61 2 * * *"], "bad minute"),
        (["--cron", "0 2 30 2 *"], "Invalid cron string"),
        (["--cron", "0 2 * * *", "--timezone", "Mars"], "Unknown time zone"),
        (["sanity", "--cron", "0 2 * * *", "--data", "absent.csv"], "absent.csv does not exist"),
        (["--cron", "0 2 * * *", "--direct"], "cannot go with --direct"),
        (["--cron", "0 2 * * *"], "Start it with `qad up`"),
        (["--timezone", "UTC"], "needs --cron"),
        (["--dask", ""], "the address is empty"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(qad, arguments, message):
    code, out, err = qad("sweep", *arguments)
    assert (code, out, err.count("\n") <= 8) == (2, "", True)
    assert message in err
    assert not Path("runs").exists()
