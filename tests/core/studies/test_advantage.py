from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from qad_core import study
from qad_core.base.errors import QadError
from qad_core.runs.store import SavedRun
from qad_core.studies import find_study
from qad_core.studies.advantage.sets import engineered_sets, points_of


def run(out, preset="default", **given):
    summary = study("advantage", preset, given, out=out)
    return summary, SavedRun(Path(summary.folder)).tables()


def test_the_reference_equals_scikit_learn_and_comes_near_the_published_accuracies(tmp_path):
    fits = run(tmp_path, "reference", seeds=6)[1]["learners by seed"]
    means = fits.groupby("learner").accuracy.mean().to_dict()
    assert means == pytest.approx({"zz": 0.69, "classical": 0.52}, abs=0.05)
    spec = find_study("advantage").load("reference")
    points = points_of(spec, None, 0)
    ((_, _, labels),) = engineered_sets(spec, points, 0)
    x = points.angles["zz"]
    svc = SVC(gamma=1 / x[:200].var(axis=0).sum()).fit(x[:200], labels[:200])
    first = fits.query("seed == 0 and learner == 'classical'")
    assert first.accuracy.item() == svc.score(x[300:], labels[300:])


def test_each_set_favours_its_own_kernel_and_says_so(tmp_path):
    summary, tables = run(tmp_path, seeds=2, quantum={"maps": ["zz", "iqp"]}, labels="geometric")
    learners = tables["learners"]
    winners = learners.loc[learners.groupby("built_for").roc_auc.idxmax()]
    assert dict(zip(winners.built_for, winners.learner, strict=True)) == {
        "zz": "zz",
        "iqp": "iqp",
        "rbf": "classical",
    }
    assert "built for" in summary.heading and "by construction" in summary.answer
    assert "Built for zz" in Path(summary.folder, "report.html").read_text("utf-8")


def test_unflipped_labels_are_balanced():
    spec = find_study("advantage").load("default", {"flipped": 0, "points": 100})
    found = list(engineered_sets(spec, points_of(spec, None, 0), 0))
    assert len(found) == 9 and {np.mean(one.labels) for one in found} == {0.5}


def test_points_can_come_from_a_dataset(tmp_path):
    summary, _ = run(tmp_path, "reference", data={"name": "demo"})
    assert summary.scope.startswith("Rows of demo with engineered labels")
    assert summary.results["n_train"] == 100


@pytest.mark.parametrize(
    "given, message",
    [
        ({"points": 100, "data": {"name": "demo"}}, "not points"),
        ({"data": {"name": "kdd", "n_train": 5000}}, "up to 3,000"),
        ({"quantum": {"angles": "minmax"}}, "angles already"),
        ({"labels": "geometry"}, "Did you mean 'geometric'"),
    ],
)
def test_refusals(given, message, tmp_path):
    with pytest.raises(QadError, match=message):
        run(tmp_path, **given)
