import re
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from qad_core.evaluation.choice import choose
from qad_core.evaluation.interval import SAFETY, paired_difference, row_influence
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.evaluation.verdict import decide, outcome_of

simulation = SimpleNamespace(
    **runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "verdicts.py")
)


def draw(shifts, seeds=10, pool=100_000, rows=200):
    """Trials on a pool whose every fifth row is an anomaly, with one fixed score per method."""
    rng = np.random.default_rng(0)
    labels = (np.arange(pool) % 5 == 0).astype(int)
    scores = {name: rng.normal(size=pool) + shift * labels for name, shift in shifts.items()}
    trials = []
    for _ in range(seeds):
        train, *parts = rng.choice(pool, (3, rows), replace=False)
        held = (ScoredRows(i, labels[i], {n: s[i] for n, s in scores.items()}) for i in parts)
        trials.append(Trial(train, *held))
    return trials


def test_influences_give_delongs_test():
    scores = {"a": np.array([3.0, 5, 6, 1, 2, 4]), "b": np.array([2.0, 4, 6, 1, 3, 5])}
    rows = ScoredRows(np.arange(6), np.repeat([1, 0], 3), scores)
    (auc_a, pull_a), (auc_b, pull_b) = row_influence(rows, "a"), row_influence(rows, "b")
    z = (auc_a - auc_b) / np.linalg.norm(pull_a - pull_b)
    assert (auc_a, auc_b, z) == pytest.approx((8 / 9, 2 / 3, np.sqrt(2)))
    assert 2 * stats.norm.sf(z) == pytest.approx(0.157299, abs=1e-6)


def test_identical_scores_tie_with_an_empty_interval():
    verdict = decide(draw({"a": 1}), ["a"], ["a"])
    assert (verdict.outcome, verdict.interval) == ("tie", (0, 0))


def test_seeds_without_shared_rows_give_the_paired_t_interval():
    trials = [draw({"a": 0.4 * i, "b": 1}, 1, 1000)[0] for i in range(8)]
    trials = [
        Trial(t.train_index + 1000 * i, t.val, replace(t.test, index=t.test.index + 1000 * i))
        for i, t in enumerate(trials)
    ]
    a, b = ([roc_auc_score(t.test.labels, t.test.scores[m]) for t in trials] for m in "ab")
    low, high = stats.ttest_rel(a, b).confidence_interval()
    gap = paired_difference(trials, "a" * 8, "b" * 8)
    assert (gap.mean, gap.half_width) == pytest.approx(
        ((low + high) / 2, SAFETY * (high - low) / 2)
    )


@pytest.mark.parametrize("seeds", [2, 200])
def test_repeating_the_same_rows_leaves_delongs_interval(seeds):
    trials = draw({"a": 1, "b": 1}, seeds=1, rows=1000)
    pulls = [row_influence(trials[0].test, method)[1] for method in "ab"]
    delong = 1.96 * np.linalg.norm(pulls[0] - pulls[1])
    gap = paired_difference(trials * seeds, "a" * seeds, "b" * seeds)
    assert gap.half_width == pytest.approx(SAFETY * delong, rel=0.03)


def test_a_seeds_choice_ignores_its_own_test_rows_wherever_they_recur():
    trials = draw({"honest": 1, "rigged": 0.6}, seeds=25, pool=650)

    def rig(rows):
        leaked = np.isin(rows.index, trials[0].test.index)
        rigged = np.where(leaked, 99 * (2 * rows.labels - 1), rows.scores["rigged"])
        return replace(rows, scores={**rows.scores, "rigged": rigged})

    chosen = choose(
        [Trial(t.train_index, rig(t.val), rig(t.test)) for t in trials], ["honest", "rigged"]
    )
    assert chosen[0] == "honest"
    assert chosen.count("rigged") >= 20  # The rigging sways the seeds that may see those rows.


def test_a_lucky_fit_does_not_sway_its_own_seeds_choice():
    first, second = draw({"a": 3, "b": 0}, seeds=1)[0], draw({"a": 0, "b": 3}, seeds=2)[1]
    assert choose([first, second], "ab") == ["b", "a"]
    assert choose([second], "ab") == ["b"]


def test_methods_are_chosen_on_validation_rows_and_scored_on_test_rows():
    val, test = draw({"q": 1, "x": 3, "y": 0}), draw({"q": 1, "x": 0, "y": 3})
    verdict = decide([replace(v, test=t.test) for v, t in zip(val, test, strict=True)], "q", "xy")
    assert verdict.classical.seeds_chosen == {"x": 10}
    assert verdict.classical.roc_auc == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("interval", "outcome"),
    [
        ((0.001, 0.005), "quantum"),
        ((-0.3, -0.001), "classical"),
        ((-0.009, 0.009), "tie"),
        ((-0.002, 0.02), "inconclusive"),
        ((-0.02, 0.0), "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_outcomes(interval, outcome):
    assert outcome_of(interval) == outcome


@pytest.mark.parametrize(
    ("shift", "sizes", "words"),
    [
        (2, {}, "^The quantum kernel wins: .* for q against .* for c, a gap of \\+0.1"),
        (0, {}, "^Classical wins: .* a gap of -0.2"),
        (2, {"seeds": 1}, "^Inconclusive: .* one seed gives no interval"),
        (1, {"seeds": 4}, "^Inconclusive: .* 1[0-9]+ anomalies in all; more seeds .* may not"),
        (1, {"seeds": 60, "pool": 600}, "^Inconclusive: .* more labelled data"),
    ],
)
def test_the_sentence_names_the_winner_or_what_would_settle_it(shift, sizes, words):
    assert re.search(words, decide(draw({"q": shift, "c": 1}, **sizes), "q", "c").sentence)


@pytest.mark.parametrize(("shift", "qualified"), [(1, False), (2.5, True)])
def test_a_win_that_needs_no_entanglement_says_so(shift, qualified):
    verdict = decide(draw({"q": 2, "c": 1, "p": shift}), "q", "c", "p")
    assert verdict.outcome == "quantum"
    assert ("without entanglers" in verdict.sentence) == qualified


@pytest.mark.parametrize(("pool", "cells"), [("TINY", 1), ("SMALL", 1), ("SMALL", 5)])
def test_equal_methods_rarely_give_a_winner(pool, cells):
    seen = simulation.outcomes(simulation.Case(getattr(simulation, pool), 15, cells), trials=200)
    assert seen["quantum"] + seen["classical"] <= 10


def test_a_real_gap_is_found():
    assert simulation.outcomes(simulation.Case(simulation.LARGE, 30, gap=0.05), 40)["quantum"] >= 32


def test_a_sweep_of_fifty_equal_cells_names_few_winners():
    seen = simulation.outcomes(simulation.swept(simulation.SMALL, 10), trials=150)
    assert seen["quantum"] + seen["classical"] <= 0.05 * 150


def test_a_sweep_finds_a_true_gap():
    case = simulation.swept(simulation.LARGE, 30, gap=0.05, cells=5, rivals=5)
    assert simulation.outcomes(case, 30)["quantum"] >= 24


@pytest.mark.parametrize("pool", ["LONE", "FEW"])
def test_many_seeds_of_one_anomaly_each_give_no_false_certainty(pool):
    seen = simulation.outcomes(simulation.Case(getattr(simulation, pool), 100), trials=60)
    assert seen["inconclusive"] >= 57


def test_the_advised_number_of_seeds_settles_the_verdict():
    rng, case = np.random.default_rng(0), simulation.Case(simulation.LARGE, 10, roc_auc=0.98)
    followed = [list(simulation.verdicts(case, rng)) for _ in range(8)]
    advised = [each for each in followed if len(each) > 1]
    assert len(advised) >= 5 and all(each[1].outcome != "inconclusive" for each in advised)


def test_a_pool_of_one_anomaly_gets_no_interval_and_no_advice_on_seeds():
    rng, case = np.random.default_rng(0), simulation.Case(simulation.LONE, 10, gap=0.14)
    [verdict] = simulation.verdicts(case, rng)
    assert verdict.interval is None and "hold 2 anomalies in all" in verdict.sentence


def test_seeds_are_not_advised_where_a_few_anomalies_keep_the_interval_wide():
    rng, case = np.random.default_rng(0), simulation.Case(simulation.FEW, 10, roc_auc=0.995)
    sentences = [next(simulation.verdicts(case, rng)).sentence for _ in range(40)]
    assert not any("seeds should settle" in sentence for sentence in sentences)
