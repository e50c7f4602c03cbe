"""The tools for a user's own rows, and for studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_core import study
from qad_core.scoring.score import score_file


@pytest.fixture
def files(stdio):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "c"])
    rows.loc[317, "b"] = 40
    rows[:300].to_csv(stdio.workspace / "normal.csv", index=False)
    rows[300:].to_csv(stdio.workspace / "new.csv", index=False)


def test_fitting_then_scoring_equals_detecting_and_the_library(stdio, files, tmp_path):
    model = stdio("fit_detector", file="normal.csv")["fitted"]["out"]
    answer = stdio("score_rows", model=model, file="new.csv", top=1)
    [alert] = answer["scored"]["alerts"]
    assert (alert["row"], alert["flag"], next(iter(alert["leading"]))) == (18, True, "b")
    assert stdio("get_run", run_id=answer["run_id"]) == answer

    detected = stdio("detect_anomalies", file="new.csv", train="normal.csv")["scored"]
    score_file(model, stdio.workspace / "new.csv", tmp_path / "direct.csv")
    outputs = Path(answer["scored"]["out"]), Path(detected["out"]), tmp_path / "direct.csv"
    assert len(set(outputs)) == 3
    assert len({path.read_bytes() for path in outputs}) == 1


def test_options_are_used_or_refused(stdio, files):
    fitted = stdio("fit_detector", file="normal.csv", reading={"ignore": ["b"]})["fitted"]
    assert list(fitted["columns"]) == ["a", "c"]
    assert "ignored" in stdio.error("fit_detector", file="normal.csv", reading={"ignored": ["b"]})
    assert "new.csv" in stdio.error("score_rows", model="new.csv", file="new.csv")


@pytest.mark.parametrize(
    ("tool", "key", "others"),
    [
        ("fit_detector", "file", {}),
        ("detect_anomalies", "train", {"file": "new.csv"}),
        ("score_rows", "model", {"file": "new.csv"}),
    ],
)
def test_a_file_outside_the_workspace_is_refused(stdio, files, tmp_path, tool, key, others):
    (outside := tmp_path / "rows.csv").write_text("a\n1\n")
    assert "outside the workspace" in stdio.error(tool, **{key: str(outside)}, **others)


def test_a_study_equals_the_direct_one_and_reads_only_the_workspace(stdio, tmp_path):
    keys = stdio("list_options", study="advantage")["spec"]
    assert "seeds" in keys
    answer = stdio("run_study", name="advantage", spec={"seeds": 2})
    direct = study("advantage", {"seeds": 2}, out=tmp_path)
    assert (answer["detail"], answer["study"]["tables"]) == (direct.answer, direct.tables)
    spec = {"data.path": str(tmp_path), "data.label": "y"}
    assert "outside the workspace" in stdio.error("run_study", name="kernels", spec=spec)
    assert "Did you mean 'noise'" in stdio.error("run_study", name="nois")
