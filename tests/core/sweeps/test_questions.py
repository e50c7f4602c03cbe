"""Questions on planted data, whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hadamard
from sklearn.metrics import roc_auc_score

from qad_core import QadError, confirm_search, sweep
from qad_core.evaluation.interval import roc_auc_interval
from qad_core.evaluation.trials import ScoredRows, Trial
from qad_core.runs.questions import read_questions
from qad_core.runs.store import SavedRun, list_runs

SIZES = {"n_train": 60, "n_val": 100, "n_test": 200, "anomaly_rate": 0.25, "label": "bad"}


@pytest.fixture
def spec(tmp_path):
    """Anomalies differ only in the third principal component."""
    rng = np.random.default_rng(0)
    rows, bad = rng.standard_normal((1500, 4)), rng.random(1500) < 0.25
    rows[bad, 2] += 5 * rng.choice([-1, 1], bad.sum())
    mixed = pd.DataFrame(rows * [12, 6, 1.5, 1] @ hadamard(4))  # Its columns have one variance.
    mixed.add_prefix("x").assign(bad=bad).to_csv(tmp_path / "rows.csv", index=False)
    data = SIZES | {"path": str(tmp_path / "rows.csv")}
    quantum = {"scorers": ["knn"], "qubits": 3}
    return {"seeds": 5, "data": data, "quantum": quantum, "baselines": ["knn"]}


def ask(spec, *questions, grid=None, out=None):
    return sweep(spec, grid, questions=questions, out=out)


def test_best_without_limits_is_the_sweeps_verdict_and_within_them_keeps_to_them(spec):
    grid = {"quantum.qubits": [1, 3]}
    assert ask(spec, "best", grid=grid).verdict == sweep(spec, grid, out=None).verdict
    [answer] = ask(spec, "best quantum.qubits=1 against=knn", grid=grid).questions
    assert answer.outcome == "classical" and answer.sides[1].method == "raw:knn"


def test_compare_gives_the_paired_gap_of_two_plain_confirmations(spec, tmp_path):
    summary = ask(spec, "compare quantum.qubits=1,3", grid={"quantum.reps": [1, 2]})
    [answer], expected = summary.questions, []
    assert (answer.outcome, answer.value, summary.verdict) == ("second", 3, None)
    for side in answer.sides:
        assert side.trials == 2
        alone = sweep(spec | summary.cells[side.cell - 1].settings, out=tmp_path / "runs")
        arrays = SavedRun(tmp_path / "runs" / alone.run_id).confirmations()[0].arrays()
        scores = arrays["test_scores"][:, list(arrays["methods"]).index(side.method)]
        expected.append(np.mean(list(map(roc_auc_score, arrays["test_labels"], scores))))
    assert [side.roc_auc for side in answer.sides] == pytest.approx(expected)
    assert answer.difference == pytest.approx(expected[0] - expected[1])


def test_a_side_gains_nothing_from_trials_that_the_other_lacks(spec, tmp_path):
    out = tmp_path / "runs"
    sweep(spec, {"quantum.kernel": ["fidelity", "projected"]}, search_id="s", out=out)
    sweep(spec, {"quantum.qubits": [2, 4]}, search_id="s", out=out)
    with pytest.raises(QadError, match="no trials that could answer"):
        confirm_search("s", questions=["compare quantum.feature_map=dense,iqp"], out=out)
    sweep(spec, {"quantum.feature_map": ["angle"]}, search_id="s", out=out)  # It is still open.
    asked = ["compare quantum.kernel=projected,fidelity", "compare entanglers"]
    kernels, entanglers = (first := confirm_search("s", questions=asked, out=out)).questions
    assert [side.trials for side in kernels.sides] == [1, 1]
    assert [side.trials for side in entanglers.sides] == [4, 4]  # `angle` has none.
    assert entanglers.sides[1].method == "twin:product:knn"
    assert confirm_search("s", questions=asked, out=out) == first == confirm_search("s", out=out)
    with pytest.raises(QadError, match="other questions"):
        confirm_search("s", questions=["best"], out=out)


def test_least_finds_the_planted_width_and_no_mark_that_is_out_of_reach(spec):
    asked = "least quantum.qubits=1,2,3,4 mark=0.7", "least quantum.qubits=1,2 mark=0.9"
    reached, unreached = ask(spec, *asked).questions
    assert (reached.outcome, reached.value) == ("reached", 3)
    assert [side.value for side in reached.sides] == [1, 2, 3, 4]
    assert (unreached.outcome, unreached.value) == ("unreached", None)
    assert reached.level == pytest.approx(1 - 0.05 / 2 / 4)


def test_survives_tells_many_shots_from_one_and_counts_the_device_time(spec):
    many, one = ask(spec, "survives quantum.shots=100000", "survives quantum.shots=1").questions
    assert (many.outcome, one.outcome) == ("survives", "degrades")
    assert many.sides[0] == one.sides[0] and one.interval[0] > 0.01
    pairs = 60 * 59 // 2 + 60 * 300
    assert many.device_seconds == pytest.approx(pairs * 100_000 * 0.00035, rel=0.05)


def test_a_kernel_that_finds_nothing_does_not_survive(spec):
    rows = pd.read_csv(spec["data"]["path"])
    shuffled = np.random.default_rng(0).permutation(rows["bad"])
    rows.assign(bad=shuffled).to_csv(spec["data"]["path"], index=False)
    assert ask(spec, "survives quantum.shots=100000").questions[0].outcome == "no_signal"


def test_questions_share_the_error_and_count_the_pools_uses(spec, qad, tmp_path):
    out = tmp_path / "runs"
    [alone] = ask(spec, "best", out=out).questions
    both = ask(spec, "best", "compare entanglers", out=out)
    shared = both.questions[0]
    assert shared.interval[0] < alone.interval[0] < alone.interval[1] < shared.interval[1]
    assert "97.5% interval" in shared.sentence and (alone.pool_uses, shared.pool_uses) == (0, 1)
    shown = qad("runs", both.folder).out
    assert both.questions[1].reply in shown and "used 1 time before" in shown
    command = shown.splitlines()[-1].partition("qad ")[2].split()
    assert qad(*command, "--json").json()["method"] == both.questions[1].keep
    page = (out / both.run_id / "report.html").read_text()
    assert all(f"<h2>{answer.reply}</h2>" in page for answer in both.questions)


def test_a_few_anomalies_vouch_for_no_high_mark_however_well_they_rank():
    labels = np.repeat([0, 1], [100, 6])
    rows = ScoredRows(np.arange(106), labels, {"a": labels.astype(float)})
    trials = [Trial(np.arange(200 + 10 * seed, 210 + 10 * seed), rows, rows) for seed in range(5)]
    # Six of six leave an exact binomial lower bound of 0.541.
    assert roc_auc_interval(trials, "a") == (1, (pytest.approx(0.5 + 0.541 / 2, abs=1e-3), 1))


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("", "Expected a question"),
        ("compar entanglers", "Did you mean 'compare'"),
        ("compare quantum.qubits=4", "two different values"),
        ("compare data.name=kdd,demo", "share their test rows"),
        ("compare quantum.qubit=2,3", "Did you mean 'quantum.qubits'"),
        ("compare entanglers quantum.feature_map=angle", "has entanglers"),
        ("least quantum.qubits", "mark"),
        ("least quantum.reps mark=0.9", "no values"),
        ("survives", "under"),
        ("survives quantum.mitigation=none", "needs shots"),
        ("survives quantum.device=ibm_fez", "fake_fez"),
        ("best against=lof", "Add it to `baselines`"),
    ],
)
def test_a_bad_question_is_refused_before_any_work(spec, tmp_path, question, cause):
    with pytest.raises(QadError, match=cause):
        ask(spec, question, out=tmp_path / "runs")
    assert not list_runs(tmp_path / "runs") and not (tmp_path / "runs").exists()


def test_a_question_is_the_same_as_text_and_as_keys():
    keys = {"kind": "survives", "under": {"quantum.noise.error": 0.01}, "tolerance": 0.02}
    text = "survives quantum.noise=0.01 quantum.qubits=2,4 tolerance=0.02"
    assert len(read_questions([text, keys | {"within": {"quantum.qubits": [2, 4]}}])) == 1


def test_an_answer_on_training_says_which_side_was_trained(spec):
    spec["seeds"], spec["quantum"]["train"] = 2, {"steps": 2}
    [answer] = ask(spec, "compare quantum.train=true,false").questions
    for side, words in zip(answer.sides, ("a trained kernel", "an untrained kernel"), strict=True):
        assert side.label == words and side.setting.endswith(words)
