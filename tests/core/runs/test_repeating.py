"""A run's folder is enough to do it again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from qad_core import run, study, sweep
from qad_core.runs.store import SavedRun


def assert_same_arrays(first, second):
    one, two = SavedRun(Path(first)).arrays(), SavedRun(Path(second)).arrays()
    assert list(one) == list(two)
    for key in one:
        assert one[key].tobytes() == two[key].tobytes(), key


@pytest.fixture
def first(qad, orders, ladder):
    options = "--data", orders.name, "--label", "fraud", "--set", "seeds=2", "--json"
    summary = qad("run", *options, "--set", f"quantum.feature_map={ladder.name}").json()
    ladder.unlink()
    return summary


def test_a_run_with_an_openqasm_circuit_repeats_bit_for_bit(qad, first, tmp_path, monkeypatch):
    for name in "latest", first["run_id"][-6:]:
        again = qad("run", name, "--json").json()
        assert_same_arrays(first["folder"], again["folder"])
        assert again["verdict"] == first["verdict"] and not again["data"]["notes"]
    hashes = {SavedRun(Path(each["folder"])).manifest()["spec_hash"] for each in (first, again)}
    monkeypatch.chdir(tmp_path.parent)  # The data is found from any folder.
    assert_same_arrays(first["folder"], run(first["folder"], out=tmp_path / "other").folder)
    assert len(hashes) == 1


def test_on_another_machine_it_takes_the_data_and_says_if_that_differs(qad, first, orders):
    shutil.move(first["folder"], "copied")
    rows = pd.read_csv(orders)
    orders.unlink()
    assert "orders.csv" in qad("run", "copied").err
    rows.to_parquet("same.parquet")
    again = qad("run", "copied", "--data", "same.parquet", "--json").json()
    assert_same_arrays("copied", again["folder"])
    assert not again["data"]["notes"]
    rows.assign(fee=rows.fee + (rows.index == 7)).to_csv("edited.csv", index=False)
    assert "The data differs" in qad("run", "copied", "--data", "edited.csv").out


def test_a_sweep_and_a_study_repeat_too(qad, ladder):
    spec = {"seeds": 2, "quantum.scorers": ["gp"], "baselines": ["knn"]}
    swept = sweep(spec, {"quantum.feature_map": [ladder, "iqp"], "quantum.reps": [1, 2]})
    studied = study("advantage", {"seeds": 2, "points": 60, "quantum.maps": [ladder]})
    ladder.unlink()
    again = qad("sweep", swept.folder, "--out", "other", "--json").json()
    assert (again["grid"], again["computed"]) == (swept.grid, 8)
    assert_same_arrays(f"{swept.folder}/confirmation-1", f"{again['folder']}/confirmation-1")
    assert sweep(swept.run_id, {"quantum.qubits": [3, 4]}).grid["quantum.qubits"] == [3, 4]
    assert qad("study", "advantage", studied.run_id, "--json").json()["tables"] == studied.tables
    assert f"`qad sweep {swept.folder}`" in qad("run", swept.folder).err
    assert "confirmation" in qad("run", f"{swept.folder}/confirmation-1").err
