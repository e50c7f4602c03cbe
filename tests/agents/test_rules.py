from pathlib import Path

import numpy as np
import pytest

from qad_agents.goals.terms import named_datasets
from qad_agents.records import Plan
from qad_agents.request import new_request
from qad_agents.roles.planner import readable
from qad_agents.roles.search_space import SearchSpace
from qad_agents.tactics import TACTICS
from qad_core.runs.answer_summary import AgentTrial, Figures, Setting
from qad_core.runs.questions import read_questions

SPACE = {
    "qubits": [8, 4, 12, 24],
    "scorer": ["qsvm", "gp", "knn"],
    "feature_map": ["dense", "angle", "iqp"],
    "bandwidth": ["auto", 0.25, 1.0, 0.1, 2.0],
    "encoder": ["pca"],
}


def tactic(trials, asked="best", fixed=("qubits",), anomalies=1000, **more):
    sizes = {"rounds": 5, "fixed": fixed, "anomalies": anomalies}
    plan = Plan(label="", job={}, data="", space=SPACE | more, sources=[], **sizes)
    [question] = read_questions([asked])
    return TACTICS[question.kind](question, plan, trials)


def trial(setting, roc_auc=0.9, **changes):
    usual = {"classical": 0.5, "no_entanglers": 0.5, "kernel_mean": 0.5, "concentration": 0.1}
    figures = Figures(quantum=roc_auc, **usual | changes)
    return AgentTrial(number=1, round=1, setting=setting, validation=figures)


def at(**changes):
    return Setting(**{axis: values[0] for axis, values in SPACE.items()} | changes)


@pytest.mark.parametrize("seed", range(10))
def test_the_rules_find_a_setting_whose_parts_count_only_together(seed):
    rng = np.random.default_rng(seed)
    planted = at(**{axis: values[rng.integers(len(values))] for axis, values in SPACE.items()})
    trials = []
    while len(trials) < 45:  # a quarter of the settings
        chosen = tactic(trials).next_round(5).settings
        trials += [trial(s, 0.5 + 0.45 / 2 ** len(set(s) - set(planted))) for s in chosen]
    tried = [each.setting for each in trials]
    assert planted in tried and len(set(tried)) == len(tried)


def test_nothing_is_tried_beyond_a_concentrated_kernel():
    blurred = trial(at(bandwidth=1.0), kernel_mean=0.01, concentration=1e-4)
    chosen = tactic([blurred]).next_round(1000)
    left_out = set(tactic([]).next_round(1000).settings) - {blurred.setting, *chosen.settings}
    assert {(each.feature_map, each.qubits, each.bandwidth) for each in left_out} == {
        ("dense", qubits, bandwidth) for qubits in (8, 12, 24) for bandwidth in (1.0, 2.0)
    } - {("dense", 8, 1.0)}
    assert chosen.settings[0] == at(bandwidth=0.25) and "equally unlike" in chosen.why


def test_columns_lost_to_the_encoder_and_too_few_shots_choose_the_next_trials():
    lossy = tactic([trial(at(), encoder_loss=0.1)], fixed=(), scorer=["qsvm", "detector"])
    assert lossy.next_round(4).settings[:2] == [at(scorer="detector", qubits="auto"), at(qubits=12)]
    shots = {"quantum.shots": 100}
    hungry = [trial(at(**shots), shots_needed=5000)]
    chosen = tactic(hungry, "best quantum.shots=100", **{"quantum.shots": [None]}).next_round(4)
    assert chosen.settings[0] == at(qubits=4, **shots) and "needs 5,000 shots" in chosen.why


@pytest.mark.parametrize(("fixed", "qubits"), [((), 8), (("qubits",), 24)])
def test_a_costly_map_is_tried_wide_only_if_that_was_asked_for(fixed, qubits):
    settings = tactic([], fixed=fixed).next_round(1000).settings
    assert max(s.qubits for s in settings if s.feature_map == "iqp") == qubits


def test_a_comparison_is_tried_in_pairs_whose_values_all_go_together():
    key = "quantum.angles"
    settings = tactic([], f"compare {key}=tanh,minmax", **{key: ["tanh"]}).next_round(6).settings
    assert [each[key] for each in settings] == ["tanh", "minmax"] * 3
    assert [each.changed({key: "minmax"}) for each in settings[::2]] == settings[1::2]
    assert {each.bandwidth for each in settings} == {"auto"}  # minmax angles have none


def test_a_curve_is_drawn_and_then_the_value_that_falls_short_is_tuned():
    asked = "least quantum.qubits=4,8,12 mark=0.9"
    curve = tactic([], asked).next_round(2).settings
    assert curve == [at(qubits=n) for n in (4, 8, 12)]
    trials = list(map(trial, curve, [0.6, 0.85, 0.97]))
    assert {each.qubits for each in tactic(trials, asked).next_round(6).settings} == {8}
    assert not tactic(trials, asked).settled()
    found = [*trials, trial(at(scorer="gp"), 0.96)]
    assert tactic(found, asked).next_round(6).settings[0] == at(qubits=4, scorer="gp")
    assert tactic([*trials, trial(at(qubits=4, scorer="gp"), 0.96)], asked).settled()


@pytest.mark.parametrize(
    ("quantum", "classical", "why"),
    [(0.997, 0.996, "less to gain"), (0.55, 0.99, "it takes 0.990"), (0.85, 0.9, "")],
)
def test_a_search_is_settled_once_no_trial_could_change_its_answer(quantum, classical, why):
    trials = [trial(s, quantum, classical=classical) for s in tactic([]).next_round(12).settings]
    settled = tactic(trials).settled()
    assert why in settled and bool(settled) == bool(why) and not tactic(trials[:3]).settled()


def test_trials_are_measured_until_one_keeps_its_quality():
    asked, unset = "survives quantum.shots=100", {"quantum.shots": None}
    exact = [
        trial(at(scorer=scorer, **unset), 0.999 - n / 1000, shots_needed=needed).model_copy(
            update={"number": n, "round": n}
        )
        for n, (scorer, needed) in enumerate({"qsvm": 9000, "gp": 500, "knn": 50}.items())
    ]

    def after(*results):
        measured = [trial(at(scorer=s, **{"quantum.shots": 100}), x) for s, x in results]
        return tactic([*exact, *measured], asked, **{"quantum.shots": [None]})

    assert [s.scorer for s in after().required(6, False).settings] == ["qsvm", "knn"]
    poor = after(("qsvm", 0.8), ("knn", 0.9))
    assert not poor.settled() and [s.scorer for s in poor.required(6, False).settings] == ["gp"]
    assert after(("qsvm", 0.8), ("knn", 0.995)).settled()


def test_too_few_anomalies_are_known_before_any_trial():
    assert "only 4" in tactic([], anomalies=4).impossible(0.95)
    least = "least quantum.qubits=4 mark=0.95"
    # 0.9 ** 36 is the first power below 0.025.
    assert "takes 36" in tactic([], least, anomalies=35).impossible(0.95)
    assert not tactic([], least, anomalies=36).impossible(0.95)


@pytest.mark.parametrize(
    ("goal", "named"),
    [("On KDD99?", ["kdd"]), ("The LHC latent set", ["lhc-latent"]), ("Demonstrate it", [])],
)
def test_a_goal_names_a_dataset_by_a_whole_word(goal, named):
    assert named_datasets(goal, ["demo", "kdd", "lhc", "lhc-latent"]) == named


def test_a_passage_is_quoted_as_whole_sentences_of_prose():
    passage = "## Rates\n\nSee the [`sweep`](a.md)\npage.\n\n| a | b |\n|---|---|\n\nIt is cut o"
    assert readable(passage) == "See the sweep page."


def test_a_goals_rival_joins_the_users_baselines_and_labels_bring_the_svm():
    spec = {"baselines": "lof", "data": {"n_labelled": 10}}
    request = new_request(Path(), goal="Does quantum beat ECOD?", policy="rules", spec=spec)
    search = SearchSpace(request, read_questions(["best against=pyod:ECOD"]))
    options = {"quantum.feature_map": {"choices": ["dense"], "default": "dense"}}
    space, _ = search.fit(options, {"columns": 8, "n_train": 100})
    assert search.shared["baselines"] == ["lof", "pyod:ECOD"] and "svm" in space["scorer"]
