"""One circuit of a user's through every interface. MCP's fixtures are why it is in this folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

from qad_app.service.routes import scoring_app
from qad_core import QuantumDetector, QuantumKernel, confirm_search, gram, run, study, sweep
from qad_core.detector.model import DetectorModel
from qad_core.runs.store import find_flow_run, find_run

SMALL = {"seeds": 2, "quantum.scorers": ["gp"], "baselines": ["knn"]}
METHOD = "quantum:ladder.qasm:gp"
AS_FUNCTION = """
import numpy as np, pennylane as qml

def ladder(x):
    qml.AngleEmbedding(x, range(3), rotation="Y")
    qml.CNOT([0, 1])
    qml.RZ(x[0] * x[1], 1)
    qml.CRX(np.sin(x[2]), [1, 2])
    qml.RY(x[1] / 2, 0)
"""


@pytest.fixture
def expected(ladder):
    return run(SMALL | {"quantum.feature_map": ladder}, out=None).results[METHOD].roc_auc


def test_in_python(ladder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows, own = np.random.default_rng(0).normal(size=(200, 5)), {"quantum.feature_map": ladder}
    values = gram(rows[:, :3], feature_map=ladder)
    np.testing.assert_allclose(QuantumKernel(ladder).fit_transform(rows[:, :3]), values)

    detector = QuantumDetector(feature_map=ladder).fit(rows)
    detector.save("model.qad")
    assert METHOD in sweep(SMALL, {"quantum.feature_map": ["dense", ladder]}).cells[1].results
    sweep(SMALL | own, search_id="mine")
    tiny = {"seeds": 2, "data": {"name": "demo", "n_train": 20}, "quantum.maps": [ladder]}
    assert "quantum:ladder.qasm:" in study("kernels", tiny | {"baselines": ["lof"]}).answer
    study("noise", tiny | {"errors": [0.001], "shots": [256]})
    assert "ladder.qasm" in str(find_run().tables())
    few = SMALL | own | {"data.n_train": 20}
    for how in {"quantum.noise": 0.002}, {"quantum.device": "fake_manila"}:
        assert 0 < run(few | how, out=None).simulation.measured.error < 0.1

    ladder.unlink()  # A search and a model hold the circuit itself.
    assert confirm_search("mine").verdict.quantum.method == METHOD
    loaded = QuantumDetector.load("model.qad")
    assert loaded.n_qubits_ == 3 and loaded.model_.name == "quantum:ladder.qasm:detector"
    assert np.array_equal(loaded.anomaly_scores(rows), detector.anomaly_scores(rows))
    np.testing.assert_allclose(loaded.fit(rows).anomaly_scores(rows), detector.anomaly_scores(rows))


def test_on_the_command_line_and_over_http(qad, ladder, orders, expected):
    Path("mine.py").write_text(AS_FUNCTION)
    assert qad("circuit", "mine.py:ladder", "--qubits", 3, "--out", "specs/own.json").code == 0
    Path("specs/run.yaml").write_text("{seeds: 2, quantum: {feature_map: own.json, scorers: gp}}")
    results = qad("run", "specs/run.yaml", "--json").json()["results"]
    assert results["quantum:own.json:gp"]["roc_auc"] == pytest.approx(expected)
    assert "ecr" in qad("circuit", ladder, "--device", "fake_brisbane", "--row", "1,2,3").out
    assert "Did you mean 'ladder'" in qad("circuit", "mine.py:lader").err
    assert "Unknown feature map" in qad("run", "--set", "quantum.feature_map=mine.py:ladder").err

    keys = "--set", f"quantum.feature_map={ladder}", "--label", "fraud"
    assert qad("fit", orders, *keys, "--out", "model.qad").code == 0
    top = qad("score", "model.qad", orders, "--json").json()["alerts"][0]
    row = json.loads(pd.read_csv(orders).iloc[top["row"] - 1].to_json())
    with TestClient(scoring_app(Path("model.qad"))) as client:
        assert client.post("/score", json=row).json()["score"] == pytest.approx(top["score"])
        assert client.get("/model").json()["method"] == "quantum:ladder.qasm:detector"


def test_in_forms(up, ladder, expected, tmp_path):
    def start(flow, **fields):
        up.server.wait(flow_run_id := up.server.start(flow, fields | {"folder": tmp_path}))
        return flow_run_id

    first = find_flow_run(
        start("run", circuit=ladder.name, seeds=2, scorers=["gp"]), tmp_path / "runs"
    )
    ladder.unlink()
    again = find_flow_run(start("run", repeat=first.folder.name), tmp_path / "runs")
    assert first.summary().results[METHOD].roc_auc == expected
    assert again.summary().results == first.summary().results
    start("fit", from_run="latest", method=METHOD)
    [model] = tmp_path.glob("model-*.qad")
    assert DetectorModel.load(model).name == METHOD


def test_through_mcp(stdio, ladder, expected, orders):
    outside = SMALL | {"quantum.feature_map": str(ladder)}
    assert "outside the workspace" in stdio.error("run_pipeline", spec=outside)
    for grid in {"quantum.feature_map": [str(ladder)]}, {"cells": [outside]}:
        assert "outside the workspace" in stdio.error("run_sweep", grid=grid)
    assert "outside the workspace" in stdio.error(
        "run_study", name="kernels", spec={"quantum.maps": [str(ladder)]}
    )
    for file in ladder, orders:
        shutil.copy(file, stdio.workspace)
    keys = {"quantum": {"feature_map": str(ladder)}}
    assert "outside the workspace" in stdio.error("fit_detector", file=orders.name, spec=keys)

    first = stdio("run_pipeline", spec=SMALL | {"quantum.feature_map": ladder.name})
    assert first["results"][METHOD]["roc_auc"] == expected
    assert stdio("run_pipeline", preset=first["run_id"])["results"] == first["results"]
    inline = stdio("run_pipeline", spec=SMALL | {"quantum.feature_map": ladder.read_text()})
    assert inline["verdict"]["quantum"]["roc_auc"] == expected
    assert stdio("fit_detector", run_id=first["run_id"])["fitted"]["method"] == first["winner"]

    own = {"data": {"path": orders.name, "label": "fraud"}, "quantum.feature_map": ladder.name}
    run_id = stdio("run_pipeline", spec=SMALL | own)["run_id"]
    model = stdio("fit_detector", run_id=run_id, method=METHOD)["fitted"]["out"]
    assert stdio("score_rows", model=model, file=orders.name)["scored"]["rows"] == 260

    # A person's run of a file outside the workspace gives a client no way to that file.
    elsewhere = run(
        SMALL | {"data": {"path": orders, "label": "fraud"}}, out=stdio.workspace / "runs"
    )
    assert "outside the workspace" in stdio.error("fit_detector", run_id=elsewhere.run_id)
    assert "outside the workspace" in stdio.error("run_pipeline", preset=elsewhere.run_id)
