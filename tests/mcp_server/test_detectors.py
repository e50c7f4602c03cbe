"""The tools for a user's own rows, and for studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_core import study
from qad_core.scoring.score import score_file
from qad_core.scoring.simulate import simulate_model
from qad_core.scoring.simulation_records import SimulationRequest


@pytest.fixture
def files(call):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "c"])
    rows.loc[317, "b"] = 40
    rows[:300].to_csv(call.workspace / "normal.csv", index=False)
    rows[300:].to_csv(call.workspace / "new.csv", index=False)


def test_fitting_then_scoring_equals_detecting_and_the_library(call, files, tmp_path):
    model = call("fit_detector", file="normal.csv")["fitted"]["out"]
    answer = call("score_rows", model=model, file="new.csv", top=1, report=True)
    [alert] = answer["scored"]["alerts"]
    assert alert["expected"]["b"] in Path(answer["scored"]["report"]).read_text()
    assert (alert["row"], alert["flag"], next(iter(alert["leading"]))) == (18, True, "b")
    assert call("get_run", run_id=answer["run_id"]) == answer

    detected = call("detect_anomalies", file="new.csv", train="normal.csv")["scored"]
    score_file(model, call.workspace / "new.csv", tmp_path / "direct.csv")
    outputs = Path(answer["scored"]["out"]), Path(detected["out"]), tmp_path / "direct.csv"
    assert len(set(outputs)) == 3
    assert len({path.read_bytes() for path in outputs}) == 1


def test_both_tools_learn_from_known_anomalies(call, files):
    (call.workspace / "known.csv").write_text("a,b,c\n3,0,0\n4,1,0\n")
    fitted = call("fit_detector", file="normal.csv", anomalies="known.csv")["fitted"]
    scored = call("detect_anomalies", file="new.csv", anomalies="known.csv")["scored"]
    for answer in fitted, scored:
        assert "Labelled anomalies that it also learns from: 2." in answer["notes"]


def test_a_model_on_a_device_equals_the_library(call, files):
    model = call("fit_detector", file="normal.csv")["fitted"]["out"]
    given = {"model": model, "file": str(call.workspace / "new.csv"), "device": "fake_manila"}
    direct = simulate_model(SimulationRequest(**given, rows=30, mitigations="none"))
    answer = call("simulate_model", **given, rows=30, mitigations=["none"])
    assert answer["simulated"] == direct.model_dump(mode="json")


def test_a_state_goes_on_from_call_to_call(call, files):
    model = call("fit_detector", file="normal.csv", reading={"adapt": True})["fitted"]["out"]
    first = call("score_rows", model=model, file="new.csv", budget=1)["scored"]
    assert [incident["peak_row"] for incident in first["incidents"]] == [18]
    assert "already past" in call.error(
        "score_rows", model=model, file="new.csv", state=first["state"]
    )


def test_options_are_used_or_refused(call, files):
    fitted = call("fit_detector", file="normal.csv", reading={"ignore": ["b"]})["fitted"]
    assert list(fitted["columns"]) == ["a", "c"]
    assert "ignored" in call.error("fit_detector", file="normal.csv", reading={"ignored": ["b"]})
    assert "new.csv" in call.error("score_rows", model="new.csv", file="new.csv")


def test_several_files_are_scored_with_reading_options(call, files, tmp_path):
    model = call("fit_detector", file=["normal.csv", "new.csv"])["fitted"]["out"]
    (call.workspace / "a.txt").write_text("a:b:c\n1:2:3\n", "utf-16")
    reading = {"sep": ":", "encoding": "utf-16"}
    assert (
        call("score_rows", model=model, file=["a.txt"] * 2, reading=reading)["scored"]["rows"] == 2
    )
    (outside := tmp_path / "rows.csv").write_text("a\n1\n")
    assert "outside the workspace" in call.error("fit_detector", file=["new.csv", str(outside)])


@pytest.mark.parametrize(
    ("tool", "key", "others"),
    [
        ("fit_detector", "file", {}),
        ("detect_anomalies", "train", {"file": "new.csv"}),
        ("score_rows", "model", {"file": "new.csv"}),
        ("simulate_model", "model", {"file": "new.csv"}),
    ],
)
def test_a_file_outside_the_workspace_is_refused(call, files, tmp_path, tool, key, others):
    (outside := tmp_path / "rows.csv").write_text("a\n1\n")
    assert "outside the workspace" in call.error(tool, **{key: str(outside)}, **others)


def test_a_study_equals_the_direct_one_and_reads_only_the_workspace(call, tmp_path):
    keys = call("list_options", study="advantage")["spec"]
    assert "seeds" in keys
    answer = call("run_study", name="advantage", spec={"seeds": 2})
    direct = study("advantage", {"seeds": 2}, out=tmp_path)
    assert (answer["detail"], answer["study"]["tables"]) == (direct.answer, direct.tables)
    spec = {"data.path": str(tmp_path), "data.label": "y"}
    assert "outside the workspace" in call.error("run_study", name="kernels", spec=spec)
    assert "Did you mean 'noise'" in call.error("run_study", name="nois")


def test_data_is_described_by_counts(call):
    rows = pd.DataFrame({"a": np.sin(np.arange(900)), "b": np.arange(900) % 13 / 3})
    rows.assign(y=np.arange(900) % 6 == 0).to_csv(call.workspace / "marked.csv", index=False)
    size = call("describe_data", spec={"data.path": "marked.csv", "data.label": "y"})
    assert (size["rows"], size["anomalies"], size["columns"]) == (900, 150, 2)


def test_a_benchmark_takes_files_of_the_workspace_alone(stdio, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(200) < 30
    (stdio.workspace / "sets").mkdir()
    for name in "ab":
        np.savez(stdio.workspace / f"sets/{name}.npz", X=rng.normal(size=(200, 2)), y=y)
    spec = {"data.path": "sets", "data.label": "y", "seeds": 1}
    assert (
        "raw:knn"
        in stdio("run_study", name="benchmark", spec=spec)["study"]["results"]["mean_ranks"]
    )
    outside = spec | {"data.path": ["sets", str(tmp_path)]}
    assert "outside the workspace" in stdio.error("run_study", name="benchmark", spec=outside)
