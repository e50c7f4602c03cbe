import numpy as np
import pytest

from qad_agents.records import Figures, Plan, Setting, Trial
from qad_agents.roles.planner import named_datasets
from qad_agents.rules import next_settings, untried

SPACE = {
    "qubits": [8, 4, 12, 24],
    "scorer": ["qsvm", "gp", "knn"],
    "feature_map": ["dense", "angle", "iqp"],
    "bandwidth": ["auto", 0.25, 1.0, 0.1, 2.0],
    "encoder": ["pca"],
}


def plan(thrifty=False):
    return Plan(label="", job={}, data="", space=SPACE, rounds=5, sources=[], thrifty=thrifty)


def trial(setting, roc_auc=0.9, kernel_mean=0.5, concentration=0.1):
    figures = Figures(
        quantum=roc_auc,
        classical=0.5,
        no_entanglers=0.5,
        kernel_mean=kernel_mean,
        concentration=concentration,
    )
    return Trial(number=1, round=1, setting=setting, validation=figures)


def at(**changes):
    return Setting(**{axis: values[0] for axis, values in SPACE.items()} | changes)


@pytest.mark.parametrize("seed", range(10))
def test_the_rules_find_a_setting_whose_parts_count_only_together(seed):
    rng = np.random.default_rng(seed)
    planted = at(**{axis: values[rng.integers(len(values))] for axis, values in SPACE.items()})
    grid = {s: 0.5 + 0.45 / 2 ** len(set(s) - set(planted)) for s in untried(plan(), [])}
    trials = []
    while len(trials) < len(grid) // 4:
        trials += [trial(each, grid[each]) for each in next_settings(plan(), trials, 5)]
    tried = [each.setting for each in trials]
    assert planted in tried and len(set(tried)) == len(tried)


def test_nothing_is_tried_beyond_a_concentrated_kernel():
    blurred = trial(at(bandwidth=1.0), kernel_mean=0.01, concentration=1e-4)
    left_out = set(untried(plan(), [blurred])) - set(next_settings(plan(), [blurred], 1000))
    assert {(each.feature_map, each.qubits, each.bandwidth) for each in left_out} == {
        ("dense", qubits, bandwidth) for qubits in (8, 12, 24) for bandwidth in (1.0, 2.0)
    } - {("dense", 8, 1.0)}


@pytest.mark.parametrize(("thrifty", "qubits"), [(True, 8), (False, 24)])
def test_a_costly_map_is_tried_wide_only_if_that_was_asked_for(thrifty, qubits):
    assert max(s.qubits for s in untried(plan(thrifty), []) if s.feature_map == "iqp") == qubits


@pytest.mark.parametrize(
    ("goal", "named"),
    [("On KDD99?", ["kdd"]), ("The LHC latent set", ["lhc-latent"]), ("Demonstrate it", [])],
)
def test_a_goal_names_a_dataset_by_a_whole_word(goal, named):
    assert named_datasets(goal, ["demo", "kdd", "lhc", "lhc-latent"]) == named
