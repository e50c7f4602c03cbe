import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import requests
from sklearn.datasets import load_breast_cancer

from qad_core.data.datasets import load_table
from qad_core.runs.store import find_run

QUICK = "--set", "seeds=2"


def write_rows(path, labels, first_column="x0", poison=None):
    """A file for the `sanity` dataset, whose anomalies are far out in the first column."""
    values = np.random.default_rng(0).normal(size=(len(labels), 8))
    values[:, 0] += 30 * labels
    if poison is not None:
        values[5, 2] = poison
    header = ",".join([first_column, *(f"x{i}" for i in range(1, 8)), "label"])
    np.savetxt(path, np.c_[values, labels], "%.6g", ",", header=header, comments="")
    return path


def test_a_first_run_prints_a_table_a_verdict_and_a_cost(qad):
    result = qad("run")
    (folder,) = Path("runs").iterdir()
    files = {path.name for path in folder.iterdir()}
    assert files >= {"manifest.json", "metrics.csv", "scores.npz", "summary.json"}
    summary = json.loads((folder / "summary.json").read_text())
    assert result.code == 0
    for method, measured in summary["results"].items():
        assert measured["roc_auc"] > 0.9
        assert [method, f"{measured['roc_auc']:.3f}"] in [
            line.split()[:2] for line in result.out.splitlines()
        ]
    assert summary["verdict"]["sentence"] in result.out
    assert "Simulating the circuit exactly took" in result.out
    assert qad("runs", "latest").out == result.out


def test_json_is_the_saved_summary(qad):
    Path("spec.yaml").write_text("seeds: [4, 9]\nquantum: {feature_map: zz, qubits: 3}\n")
    summary = qad("run", "spec.yaml", "--set", "baselines=[knn]", "--out", "a/b", "--json").json()
    assert summary == json.loads(Path(summary["folder"], "summary.json").read_text())
    assert {"quantum:zz:qsvm", "twin:rbf:qsvm", "twin:product:qsvm", "knn", "raw:knn"} < set(
        summary["results"]
    )
    assert qad("runs", "--out", "a/b", "--json").json() == [summary]
    assert summary["run_id"] in qad("runs", "--out", "a/b").out


def refused(result, cause):
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("--set quantum.qbits=4", "Did you mean 'quantum.qubits'?"),
        ("--set quantum.feature_map=dence", "Did you mean 'dense'?"),
        ("frod", "Did you mean 'fraud'?"),
        ("--set quantum.qubits=31", "at most 30 qubits"),
        ("--set data.n_train=400", "Too few normal rows"),
        ("--set data.anomaly_rate=0.9", "Too few anomalies"),
        ("--set data.n_test=3", "holds no anomaly"),
        ("--set scoring.neighbours=101", "more than the 100 training rows"),
        ("kdd --set quantum.feature_map=zz --set quantum.qubits=40", "40-qubit circuit"),
        ("--data missing.csv --label y", "does not exist"),
        ("--data missing.csv", "--label COLUMN"),
    ],
)
def test_a_bad_request_exits_2_with_its_cause(qad, args, cause):
    refused(qad("run", *args.split(), "--json"), cause)


@pytest.mark.parametrize(
    ("rate", "poison", "cause"),
    [(0, None, "one class only"), (0.2, np.inf, "row 6"), (0.2, np.nan, "row 6")],
)
def test_bad_data_exits_2_with_its_cause(qad, rate, poison, cause):
    path = write_rows("rows.csv", np.arange(100) < 100 * rate, poison=poison)
    refused(qad("run", "sanity", "--data", path), cause)


def test_a_truncated_file_exits_2(qad):
    packed = gzip.compress(write_rows(Path("rows.csv"), np.arange(4000) % 5 == 0).read_bytes())
    Path("rows.csv.gz").write_bytes(packed[:-2000])
    refused(qad("run", "sanity", "--data", "rows.csv.gz"), "Cannot read rows.csv.gz")


@pytest.mark.parametrize("command", ["run", "data"])
def test_no_network_exits_2(qad, monkeypatch, command):
    def offline(*_, **__):
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "send", offline)
    refused(qad(command, "kdd"), "no network")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("encoder.kind=autoencoder", "--extra torch"),
        ("baselines=[knn, autoencoder]", "--extra torch"),
        ("quantum.backend=cuda", "--extra torch"),
    ],
)
def test_a_missing_extra_exits_2(qad, monkeypatch, setting, cause):
    monkeypatch.setitem(sys.modules, "torch", None)
    refused(qad("run", "--set", setting), cause)


def test_an_out_that_is_a_file_is_left_alone(qad):
    Path("notes").write_text("keep")
    refused(qad("run", "--out", "notes/runs"), "not a writable folder")
    assert Path("notes").read_text() == "keep"


def test_a_budget_splits_the_anomalies_into_caught_and_missed(qad):
    folder = qad("run", *QUICK, "--json").json()["folder"]
    traced = qad("trace", "--budget", 12, "--method", "raw:knn", "--seed", 1, "--json").json()
    with np.load(Path(folder, "scores.npz")) as saved:
        scores = saved["test_scores"][1, saved["methods"].tolist().index("raw:knn")]
        caught = saved["test_labels"][1][scores >= np.sort(scores)[-12]].sum()
    counts = {"caught": caught, "missed": 15 - caught, "false_alarms": 12 - caught}
    assert {key: traced[key] for key in counts} == counts
    assert [row["outcome"] for row in traced["rows"]].count("missed") == counts["missed"]
    assert (
        f"{caught} caught"
        in qad("trace", folder, "--budget", 12, "--method", "raw:knn", "--seed", 1).out
    )


def test_a_traced_row_shows_the_sources_own_values(qad):
    qad("run", *QUICK)
    top = qad("trace", "--json").json()["rows"][0]
    assert qad("trace", "--row", top["row"], "--json").json()["rows"] == [top]
    source = load_breast_cancer()
    cells = dict(zip(source.feature_names, source.data[top["row"] - 1], strict=True))
    assert (top["rank"], top["label"]) == (1, 1 - source.target[top["row"] - 1])
    assert [raw["value"] for raw in top["unusual"]] == [cells[r["column"]] for r in top["unusual"]]
    assert len(top["latent"]) == 8


def test_a_column_name_stays_text(qad):
    path = write_rows("rows.csv", np.arange(3000) % 5 == 0, first_column="[/bold]:smile:")
    qad("run", "sanity", "--data", path, *QUICK)
    row = qad("trace", "--json").json()["rows"][0]["row"]
    assert "[/bold]:smile: = " in qad("trace").out
    assert "[/bold]:smile: = " in qad("trace", "--row", row).out


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("--method raw:kn", "Did you mean 'raw:knn'?"),
        ("--budget 0", "from 1 to the 150"),
        ("--seed 7", "no seed 7"),
        ("--row 9999", "do not include row 9999"),
        ("nothing", "No run in runs matches"),
    ],
)
def test_a_bad_trace_exits_2(qad, args, cause):
    qad("run", *QUICK)
    result = qad("trace", *args.split())
    assert result.code == 2
    assert cause in result.err


def test_a_damaged_run_is_named_and_the_rest_are_listed(qad):
    assert "no runs" in qad("runs").out
    assert qad("trace").code == 2
    good, bad = (Path(qad("run", *QUICK, "--json").json()["folder"]) for _ in range(2))
    (bad / "summary.json").write_text('{"format_version": 99}')
    (bad / "scores.npz").write_bytes((bad / "scores.npz").read_bytes()[:100])
    listed = qad("runs", "--json")
    assert [summary["run_id"] for summary in listed.json()] == [good.name]
    assert "format version 99" in listed.err
    assert "scores.npz is missing or damaged" in qad("trace", bad.name[-6:]).err


def test_datasets_are_listed(qad):
    names = list(qad("data", "--json").json())
    assert {"demo", "kdd", "fraud", "lhc", "lhc-latent", "sanity"} <= set(names)
    assert all(name in qad("data").out for name in names)


def test_the_command_line_imports_no_science_until_it_is_used():
    code = "import sys, qad_app.cli; print(*{'numpy', 'pydantic', 'numba'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == []


def test_an_error_spells_out_control_characters(qad):
    result = qad("run", "--data", "a\x1b[2Jb.csv", "--label", "y")
    assert result.code == 2 and "a\\x1b[2Jb.csv" in result.err


def test_a_built_in_dataset_takes_ignore_and_a_run_gives_background_rejection(qad):
    whole = load_table("demo")
    keys = "--set", "seeds=1", "--set", "data.signal_efficiency=1", "--set", "quantum.scorers=gp"
    found = qad("run", "--ignore", ",".join(whole.columns[:25]), *keys, "--set", "quantum.qubits=3")
    assert "5 columns" in found.out and "rejection at 100% signal efficiency" in found.out
    assert find_run().manifest()["columns"] == list(whole.columns[25:])
    assert "missing: 'size'" in qad("run", "--ignore", "size").err
