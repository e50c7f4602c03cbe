from pathlib import Path

import pytest
import yaml

from qad_agents.goals.reading import read_goal
from qad_core.base.errors import QadError
from qad_core.runs.questions import read_questions

GOALS = yaml.safe_load((Path(__file__).parents[2] / "benchmarks/goals.yaml").read_text())["tuning"]
GOALS |= {
    "Does iqp win on the demo?": ["best quantum.feature_map=iqp"],
    "PCA or the autoencoder?": ["compare encoder.kind=pca,autoencoder"],
    "How few qubits, shots or training rows reach 0.9?": [
        f"least {key} mark=0.9" for key in ("quantum.qubits", "quantum.shots", "data.n_train")
    ],
    "Does it still work on fake_fez with 1,000 shots?": [
        "survives quantum.device=fake_fez quantum.shots=1000"
    ],
    "Does training the kernel help?": ["compare quantum.train.loss=auto,none"],
    "Does a trained iqp kernel win?": ["best quantum.train.loss=auto quantum.feature_map=iqp"],
    "Compare scoring.nu=0.05,0.2": ["compare scoring.nu=0.05,0.2"],
    "Find a 6-qubit circuit for this file": ["design qubits=6"],
    "Design a circuit that fits fake_fez, starting from mine.qasm": [
        "design couplings=fake_fez quantum.feature_map=mine.qasm"
    ],
    "Does any map except iqp win?": [],
    "Does quantum win with 17 widgets?": [],
    "Which map is best?": [],
}


@pytest.mark.parametrize("goal", GOALS)
def test_a_goal_is_read_rightly_or_refused_with_examples(goal):
    if GOALS[goal]:
        assert read_goal(goal).questions == read_questions(GOALS[goal])
    else:
        with pytest.raises(QadError, match=r"Cannot read .* for example: “Does iqp beat"):
            read_goal(goal)


def test_what_is_left_out_is_named():
    questions, left_out = read_goal("Does iqp win in winter, and is it faster?")
    assert questions == read_questions(["best quantum.feature_map=iqp"])
    assert [each.partition(" (")[0] for each in left_out] == ["“is it faster?”", "“winter”"]


def test_a_models_kind_must_fit_what_the_goal_names():
    with pytest.raises(QadError, match="needs two values"):
        read_goal("Does iqp win?", lambda *_: "compare")
    with pytest.raises(QadError, match="can take a classical method"):
        read_goal("Is it as good as traditional methods on fake_fez?", lambda *_: "survives")
