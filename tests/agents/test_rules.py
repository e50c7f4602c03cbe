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
def test_the_rules_reach_the_top_of_an_additive_grid_in_a_quarter_of_it(seed):
    rng = np.random.default_rng(seed)
    effects = {(axis, v): rng.random() / 5 for axis, values in SPACE.items() for v in values}
    grid = {each: sum(effects[part] for part in each) for each in untried(plan(), [])}
    trials = []
    while settings := next_settings(plan(), trials)[:6]:
        trials += [trial(each, grid[each]) for each in settings]
    assert max(each.roc_auc for each in trials[: len(grid) // 4]) == max(grid.values())
    assert len({each.setting for each in trials}) == len(trials)


@pytest.mark.parametrize(("mean", "bandwidths"), [(0.01, {0.1, 0.25}), (0.99, {2.0})])
def test_a_concentrated_kernel_gets_its_bandwidth_moved_first(mean, bandwidths):
    best = trial(at(bandwidth=1.0), kernel_mean=mean, concentration=1e-4)
    first = next_settings(plan(), [best])[: len(bandwidths)]
    assert {each.bandwidth for each in first} == bandwidths


@pytest.mark.parametrize(("thrifty", "qubits"), [(True, 12), (False, 24)])
def test_a_costly_map_is_tried_wide_only_if_that_was_asked_for(thrifty, qubits):
    settings = next_settings(plan(thrifty), [trial(at(qubits=24))])
    assert [each.qubits for each in settings if each.feature_map == "iqp"] == [qubits]


@pytest.mark.parametrize(
    ("goal", "named"),
    [("On KDD99?", ["kdd"]), ("The LHC latent set", ["lhc-latent"]), ("Demonstrate it", [])],
)
def test_a_goal_names_a_dataset_by_a_whole_word(goal, named):
    assert named_datasets(goal, ["demo", "kdd", "lhc", "lhc-latent"]) == named
