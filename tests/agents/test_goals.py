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
    # A list of numbers ends where another setting's begins.
    "Can it reach 0.9 with 4 qubits?": ["least quantum.qubits=4 mark=0.9"],
    "Does it get 90% with 1.5k shots?": ["least quantum.shots=1500 mark=0.9"],
    "Does it survive readout error of 2% and 500 shots?": [
        "survives quantum.noise.readout=0.02 quantum.shots=500"
    ],
    "Does iqp win with a bandwidth of 0.5 and 4 qubits?": [
        "best quantum.feature_map=iqp quantum.bandwidth=0.5 quantum.qubits=4"
    ],
    "Does going from 4 to 8 qubits help?": ["compare quantum.qubits=4,8"],
    "Do 8 qubits beat 4?": ["compare quantum.qubits=8,4"],
    # The same word can be a rival, or a part of the quantum method.
    "Does iqp beat zz with knn?": ["compare quantum.feature_map=iqp,zz quantum.scorers=knn"],
    "Does knn beat iqp?": ["best quantum.feature_map=iqp against=knn"],
    "How does iqp compare with knn?": ["best quantum.feature_map=iqp against=knn"],
    "Is zz any better than a plain one-class SVM?": [
        "best quantum.feature_map=zz against=rbf_ocsvm"
    ],
    "Does quantum beat ECOD and pyod:KNN(n_neighbors=9)?": [
        {"kind": "best", "against": ["pyod:ECOD", "pyod:KNN(n_neighbors=9)"]}
    ],
    "Does a quantum SVM beat logistic regression?": ["best quantum.scorers=svm against=logistic"],
    "Is the quantum kernel on par with its classical twin?": ["best against=twin:rbf"],
    "Which is the best detector for my data?": ["best"],
    "Find the best detector for fraud": ["best"],
    "Is there any point in using a quantum kernel on this data?": ["best"],
    "Should I train the kernel or leave it fixed?": ["compare quantum.train.loss=auto,none"],
    "How does it do under finite sampling, say 500 shots?": ["survives quantum.shots=500"],
    "Is the entangled kernel better than the product kernel?": ["compare entanglers"],
    "Does brick entanglement beat linear?": ["compare quantum.entanglement=brick,linear"],
    "Discover a feature map with 5 qubits and no more than 4 CNOTs": [
        "design qubits=5 two_qubit_gates=4"
    ],
    "Does the projected kernel need fewer shots than the fidelity kernel?": [],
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


@pytest.mark.parametrize(
    ("goal", "cure"),
    [
        ("Which feature map works best?", "iqp or zz"),
        ("Do more qubits help?", "4 or 8 qubits"),
        ("How much noise can it tolerate?", "qad study noise"),
        ("Does iqp win with 30 seeds?", "--set seeds=30"),
        ("Does quantum win with 20 labelled anomalies?", "--set data.n_labelled=20"),
    ],
)
def test_a_refusal_names_its_cure(goal, cure):
    with pytest.raises(QadError, match=cure):
        read_goal(goal)
