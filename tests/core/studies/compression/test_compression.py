from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qad_core import QadError, study
from qad_core.devices.tasks import Rehearsal
from qad_core.report.studies.compression import sections
from qad_core.runs.execution import Execution
from qad_core.runs.store import SavedRun
from qad_core.studies.compression import STUDY
from qad_core.studies.compression.baselines import _waves
from qad_core.studies.compression.samples import open_source
from qad_core.studies.compression.trials import CompressionTrial, variants

BRIEF = {"repeats": 2, "steps": 100, "retrain_steps": 30}
SMALL = {"pure": BRIEF, "density": BRIEF, "layers": 2, "noisy.rows": 10, "noisy.levels": [1]}
TINY = SMALL | {"priors": [], "wider": []}
BOARD = {"data.boards": ["easy"], "data.n_test": 200}


def source(preset="default", **data):
    spec = STUDY.load(preset, {"data": data})
    return open_source(spec.data, spec.published)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    summary = study("compression", "default", SMALL | BOARD, out=tmp_path_factory.mktemp("runs"))
    return summary, SavedRun(Path(summary.folder))


@pytest.fixture
def table(tmp_path):
    """One row in six is a cat; the first hundred rows come twice, under other ids."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"weight": rng.lognormal(size=300), "coat": rng.choice(["a", "b"], 300)})
    frame["Kind"] = np.where(frame["weight"].rank() <= 50, "cat", "dog")
    frame = pd.concat([frame, frame[:100]], ignore_index=True).rename_axis("id")
    frame.to_csv(path := tmp_path / "<pets>.csv")
    return path


# On the hard board, rounding alone moves the points with few terms by more than the tolerance.
@pytest.mark.parametrize(
    ("place", "task", "published"),
    [
        (0, "medium", {0: 0.643, 1: 0.973, 3: 0.950, 6: 0.953, 9: 0.953, 12: 0.947}),
        (0, "hard", {6: 0.907, 9: 0.900, 12: 0.873}),
        (1, "easy", {1: 0.950, 3: 0.944, 6: 0.939, 9: 0.939, 12: 0.944}),
    ],
)
def test_the_reference_gives_the_published_frontier(place, task, published):
    variant, boards, found = variants(STUDY.load("reference"))[place], source("reference"), []
    for repeat in range(variant.schedule.repeats):
        trial = CompressionTrial(variant, boards.sample(task, repeat, 2), 0.05)
        fits = trial.greedy()
        found.append([trial.measure(fits[terms])["accuracy"] for terms in published])
    np.testing.assert_allclose(np.mean(found, axis=0), list(published.values()), atol=0.04)


def test_gates_are_counted_after_transpiling(small):
    frontier = small[1].tables()["frontier"].set_index("model")
    pure, wide = frontier.loc["pure"], frontier.loc["pure, 3 qubits"]
    assert (pure["gates"] == 2 * pure["terms"]).all()
    assert pure["fewest_gates"].max() == 3
    whole = wide[wide["terms"] == 18]
    assert (whole["gates"] > 36).all(), "A ring on a line of qubits needs routing."
    assert (pure["acceptance"] == 1).all()
    assert frontier.loc["density, mixed prior", "acceptance"].between(0, 1, "neither").all()


def test_the_answer_and_exports_come_from_the_tables(small):
    summary, run = small
    tables = run.tables()
    chosen = tables["chosen"].query("model == 'pure'")
    assert summary.results["accuracy"] == pytest.approx(chosen["accuracy"].mean())
    assert f"{chosen['accuracy'].mean():.3f}" in summary.answer
    assert tables["ablation_tests"]["pairs"].tolist() == [2] * 6
    assert tables["baselines"]["method"].nunique() == 8
    exported = pd.read_csv(run.folder / "tables" / "frontier.csv")
    np.testing.assert_allclose(exported["accuracy"], tables["frontier"]["accuracy"])
    for name in "frontier", "lambda-sweep", "ablation-by-size":
        assert r"\toprule" in (run.folder / "tables" / f"{name}.tex").read_text()


def test_back_ends_run_the_frontiers_own_circuits(small):
    inference = small[1].tables()["inference"].set_index("backend")
    assert inference.loc["exact", "largest_error"].max() < 1e-9
    noisy = inference.loc["fake_manila, level 1"]
    assert noisy["largest_error"].between(0.01, 0.5).all()
    assert (noisy["executed_gates"] == 2 * noisy["terms"]).all()


def test_equal_masks_get_equal_training():
    variant = variants(STUDY.load("default", SMALL))[0]
    trial = CompressionTrial(variant, source().sample("easy", 0, 2), 0.05)
    start = variant.model.start(0)
    random = trial._pruned(start, np.random.default_rng(1000))
    rows = pd.DataFrame(trial.fair_ablation(random))
    scores = rows.pivot_table("accuracy", ["comparison", "terms"], "mode")
    assert len(scores) == 10 and (scores["greedy"] == scores["random"]).all()


def test_the_fourier_twin_spans_the_pure_learner():
    model, rows = (
        variants(STUDY.load("default"))[0].model,
        np.random.default_rng(0).random((200, 2)),
    )
    logits = model.logits(np.random.default_rng(1).normal(size=33), model.encode(rows))
    for harmonics, spans in (4, True), (3, False):
        basis = np.einsum("ra,rb->rab", *_waves(rows, harmonics)).reshape(200, -1)
        assert np.allclose(basis @ np.linalg.lstsq(basis, logits)[0], logits, atol=1e-7) == spans


def test_corrected_repeats_share_no_rows():
    samples = [source().sample("hard", repeat, 2) for repeat in (0, 1)]
    points = np.vstack([part.columns for each in samples for part in each[2:]])
    assert len(np.unique(points, axis=0)) == len(points) == 2 * 2200


def test_a_tables_duplicates_stay_on_one_side(table):
    sample = source(path=table, label="kind").sample("", 0, 2)
    rows = np.vstack([part.columns for part in sample[2:]])
    assert len(np.unique(rows, axis=0)) == len(rows) == 300
    for part in sample[2:]:
        assert np.average(part.labels, weights=part.shares) == pytest.approx(0.5)


def test_a_rare_class_is_kept_whole_and_sets_the_overlap(table):
    pets = source(path=table, label="kind", n_rows=100, n_test=40)
    sample = pets.sample("", 0, 2)
    assert np.bincount(sample.test.labels).tolist() == [15, 25]
    assert np.bincount(np.r_[sample.train.labels, sample.choice.labels]).tolist() == [35, 65]
    assert pets.overlap == 15 / 50


def test_the_command_prunes_on_a_users_table(qad, table):
    sets = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    found = qad("study", "compression", "--data", table, "--label", "kind", *sets, "--json").json()
    assert found["results"]["metric"] == "balanced accuracy"
    assert found["results"]["accuracy"] > 0.9
    assert "300 distinct rows of 400" in found["scope"] and "'id' is left out" in found["scope"]


def test_a_paid_device_gets_the_same_circuits_twice_and_only_by_an_executor(tmp_path):
    keys = TINY | BOARD | {"device": "ibm_fake_manila", "pure": BRIEF | {"repeats": 1}}
    first, second = Rehearsal(facts={"job_ids": ["j1"]}), Rehearsal()
    for executor in second, first:
        found = STUDY.compute(STUDY.load("reference", keys), Execution(executor=executor))
    assert first.tasks.keys() == second.tasks.keys()
    assert found.results["device"] == {"job_ids": ["j1"]}
    titles = [b.title for s in sections(found.tables, found.results) for b in s.blocks]
    assert "Exact against the device" in titles
    circuits = sum(len(task.rows) * len(task.bases) for task in first.tasks.values())
    with pytest.raises(QadError, match=f"{circuits} circuits × 2,048 shots.*approve"):
        study("compression", "reference", keys, out=tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"qubits": 6}, "6 qubits and fake_manila has 5"),
        ({"device": "fake_manilla"}, "Did you mean 'fake_manila'"),
        ({"qubits": 20, "priors": [], "device": "fake_fez"}, "hours"),
        ({"data.boards": ["hart"]}, "Did you mean 'hard'"),
        ({"data.path": "a.csv"}, "--label"),
    ],
)
def test_what_cannot_finish_is_refused_before_training(keys, message, tmp_path):
    with pytest.raises(QadError, match=message):
        study("compression", "default", keys, out=tmp_path)


@pytest.mark.parametrize(
    ("kinds", "message"), [("abc" * 20, "--normal"), ("a" * 55 + "b" * 5, "has 55 and 5")]
)
def test_a_table_needs_two_classes_with_rows(kinds, message, tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).random(60), "kind": list(kinds)})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    with pytest.raises(QadError, match=message):
        source(path=path, label="kind")
