"""What qad 0.1.0 stored opens whole. The samples beside this file were written by that release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_agents.store import Store
from qad_core import QuantumClassifier, QuantumDetector, confirm_search, run
from qad_core.runs.answer_summary import Answer
from qad_core.runs.store import find_run, list_runs

SAMPLES = Path(__file__).parent


@pytest.fixture(autouse=True)
def copied(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def holds(new, old):
    """Tell whether every stored value is in the summary as it is read today."""
    if isinstance(old, dict):
        return all(key == "folder" or holds(new[key], value) for key, value in old.items())
    return (
        all(map(holds, new, old)) and len(new) == len(old) if isinstance(old, list) else new == old
    )


@pytest.mark.parametrize("name", ["detector", "mostly-normal", "constant"])
def test_a_detector_gives_the_same_scores_also_when_saved_again(name):
    expected = json.loads(Path("model/expected.json").read_text())[name]
    QuantumDetector.load(f"model/{name}.qad").save("again.qad")
    for path in f"model/{name}.qad", "again.qad":
        found = QuantumDetector.load(path).detect(pd.read_csv("model/new.csv"))
        np.testing.assert_allclose(found.scores, expected["scores"], rtol=1e-10, atol=1e-10)
        assert found.p_values.tolist() == expected["p_values"]
        assert found.leading.tolist() == expected["leading"]


def test_a_classifier_gives_the_same_probabilities():
    found = QuantumClassifier.load("model/classifier.qad").predict_proba(
        pd.read_csv("model/new.csv")
    )
    np.testing.assert_allclose(
        found, json.loads(Path("model/expected.json").read_text())["classifier"]
    )


@pytest.mark.parametrize("kind", ["run", "sweep", "study"])
def test_results_are_read_shown_and_reported(qad, kind):
    assert list_runs(kind)
    for saved in list_runs(kind):
        stored = json.loads((saved.folder / "summary.json").read_text())
        assert holds(qad("runs", saved.folder, "--json").json(), stored)
        assert saved.folder.name in qad("runs", "--out", kind).out.replace("\n", "")
        assert qad("runs", saved.folder).code == qad("report", saved.folder).code == 0


def test_a_run_is_traced_repeated_and_kept(qad):
    saved = find_run(out="run")
    assert qad("trace", saved.folder).code == 0
    again = run(saved.folder)
    np.testing.assert_allclose(
        find_run().arrays()["test_scores"], saved.arrays()["test_scores"], atol=1e-9
    )
    assert not any("differs" in note for note in again.data.notes)
    assert qad("fit", "--from", saved.folder, "--out", "m.qad", "--json").json()["rows"] == 220


def test_a_sweeps_winner_is_kept_and_an_open_search_confirmed(qad):
    folder = find_run("sweep-file", "sweep").folder
    fitted = qad("fit", "orders.csv", "--from", folder, "--out", "m.qad", "--json").json()
    assert fitted["columns"]["when"] == "date" and fitted["rows"] == 220
    assert confirm_search("open", out="sweep").verdict.quantum.method == "quantum:dense:gp"


def test_an_agents_search_and_answer_open(qad):
    [answer] = Path("agent").glob("*-agent-*/answer.json")
    stored = json.loads(answer.read_text())
    assert holds(Answer.model_validate(stored).model_dump(mode="json"), stored)
    case = Store(Path("agent"), stored["id"]).existing_case()
    assert holds(case.model_dump(mode="json")["trials"], stored["trials"])
    assert holds(qad("runs", stored["id"], "--out", "agent", "--json").json(), stored)
    assert stored["verdict"]["sentence"] in qad("runs", answer.parent).out
    page = Path(qad("report", answer.parent, "--json").json()["report"]).read_text()
    assert stored["goal"] in page and 'id="trials"' in page and 'id="metrics"' in page
