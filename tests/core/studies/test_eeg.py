from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from qad_core import QadError, study
from qad_core.runs.store import SavedRun
from qad_core.studies.eeg.bundle import BANDS, EegBundle, with_focus_ratio
from qad_core.studies.eeg.folds import make_folds
from qad_core.studies.eeg.methods import fit_method
from qad_core.studies.eeg.recordings import read_recordings
from qad_core.studies.eeg.spec import REFERENCE, EegSpec
from qad_core.studies.eeg.statistics import FoldScores, roc_auc
from qad_core.studies.eeg.tables import judge_fits

SMALL = {"folds": 3, "repeats": 1, "epochs": 6, "layers": 2, "learning_rates": [0.1], "svm_c": [1]}


def made_up_recordings():
    """Self-report raises theta. Each recording also has a fingerprint, which rows can leak."""
    rng = np.random.default_rng(0)
    subject, video = np.divmod(np.repeat(np.arange(60), 12), 10)
    confused = (subject + video) % 2
    logs = 10 + rng.normal(size=(60, 8))[10 * subject + video] + rng.normal(0, 0.2, (720, 8))
    logs[:, 1] += 4 * confused
    frame = pd.DataFrame(np.exp(logs).round(), columns=BANDS)
    labels = {"predefinedlabel": 1 * (video >= 5), "user-definedlabeln": confused}
    return frame.assign(SubjectID=subject, VideoID=video, **labels)


def saved(frame, folder, **options):
    frame.to_csv(folder / "eeg.csv", index=False, **options)
    return {"data": {"path": folder / "eeg.csv"}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eeg")
    keys = saved(made_up_recordings(), folder) | SMALL | {"splits": ["subject", "row"]}
    return study("eeg", keys, out=folder)


def test_a_signal_is_found_chance_is_called_chance_and_random_rows_leak(finished):
    outcomes = {key: value["outcome"] for key, value in finished.results["circuit"].items()}
    assert outcomes == {"self_report": "above chance", "predefined": "at chance"}
    scores = SavedRun(Path(finished.folder)).tables()["scores"]
    svm = scores[(scores.label == "predefined") & (scores.method == "svm")].set_index("split")
    assert svm.roc_auc["row"] > 0.9 > 0.5 > svm.low["subject"]
    assert (scores[scores.method == "constant"].filter(like="roc_auc") == 0.5).all(axis=None)
    assert "self-reported confusion on unseen subjects: “SVM”" in finished.answer
    assert "share recordings under random rows" in finished.answer


def test_the_saved_model_is_the_first_folds_and_never_saw_what_it_replays(finished):
    folder = Path(finished.folder)
    bundle, spec = (
        EegBundle.load(folder / "model.qad"),
        EegSpec(**SavedRun(folder).manifest()["spec"]),
    )
    data = read_recordings(spec)
    fold = next(make_folds(data, spec, "self_report", "subject", all_rows=False))
    seen = set(data.subjects[np.r_[fold.train, fold.validation]])
    assert len(seen) == 4 and seen.isdisjoint(r.subject for r in bundle.held_out)
    rows = with_focus_ratio(np.concatenate([r.bands for r in bundle.held_out]))
    logs = bundle.model.log_probabilities(rows)
    assert logs @ [-1, 1] == pytest.approx(fit_method("circuit", fold, data, spec).test_scores)
    margins = bundle.svm.scores(bundle.model.angles(rows))
    assert margins == pytest.approx(fit_method("svm", fold, data, spec).test_scores)


@pytest.mark.parametrize("split", ["subject", "video"])
def test_folds_keep_groups_apart_and_test_each_row_once(tmp_path, split):
    spec = EegSpec(**saved(made_up_recordings(), tmp_path), subset=100)
    data = read_recordings(spec)
    groups = data.videos.codes if split == "video" else data.subjects.codes
    folds = list(make_folds(data, spec, "predefined", split, all_rows=False))
    assert (np.bincount(np.concatenate([fold.test for fold in folds])) == spec.repeats).all()
    assert len({tuple(fold.test) for fold in folds}) > spec.folds
    for fold, whole in zip(folds, make_folds(data, spec, "predefined", split, True), strict=True):
        parts = [set(groups[rows]) for rows in (whole.train, fold.validation, fold.test)]
        assert sum(map(len, parts)) == len(set.union(*parts))
        assert list(fold.train) == list(whole.train[:100])


def test_roc_auc_and_its_jackknife_are_scikit_learns():
    rng = np.random.default_rng(0)
    labels, scores, groups = rng.integers(2, size=90), rng.integers(5, size=90), np.arange(90) % 3
    estimate = roc_auc([FoldScores(labels, scores, groups)], 3)
    assert estimate.value == pytest.approx(roc_auc_score(labels, scores))
    without = [roc_auc_score(labels[groups != g], scores[groups != g]) for g in range(3)]
    pseudo = 3 * estimate.value - 2 * np.array(without)
    half = 4.302653 * pseudo.std(ddof=1) / np.sqrt(3)
    assert estimate.interval() == pytest.approx((estimate.value - half, estimate.value + half))
    assert roc_auc([FoldScores(labels, scores, 0 * groups)], 1).interval() == (0, 1)


def test_copies_and_incomplete_rows_are_dropped_and_counted(tmp_path):
    clean = made_up_recordings()
    expected = read_recordings(EegSpec(**saved(clean, tmp_path)))
    extra = [clean[:12].assign(SubjectID=77), clean[:1].assign(Beta1=0, Beta2=0, Delta=1)]
    messy = pd.concat([clean, *extra, clean[:1].assign(Theta=np.nan)]).iloc[:, ::-1].astype(float)
    keys = saved(messy.rename(columns=str.upper), tmp_path, sep=";", decimal=",")
    data = read_recordings(EegSpec(**keys))
    assert (data.n_duplicates, data.n_unusable, data.digest()) == (12, 2, expected.digest())


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda f: f, {"data": {}}, "needs `--data FILE`"),
        (lambda f: f.drop(columns="Theta"), {}, "missing: 'Theta'"),
        (lambda f: f.assign(Delta=-f.Delta), {}, "'Delta'.* is negative"),
        (lambda f: f.assign(predefinedlabel=2), {}, "neither 0 nor 1"),
        (lambda f: f.assign(predefinedlabel=f.index % 2), {}, "rest of its recording"),
        (lambda f: f.assign(predefinedlabel=0), {}, "single class"),
        (lambda f: f[f.SubjectID < 2], {}, "the data has 2"),
        (
            lambda f: f,
            {k: v for k, v in REFERENCE.items() if k != "data"},
            "needs 1,000 rows of each class",
        ),
        (lambda f: f, {"splits": ["published"]}, "no validation rows"),
    ],
)
def test_bad_input_is_named(tmp_path, change, keys, message):
    given = saved(change(made_up_recordings()), tmp_path)
    with pytest.raises(QadError, match=message):
        study("eeg", given | keys, out=tmp_path)


def test_the_reference_split_gives_the_published_svm_and_constant(test_data):
    path = test_data / "eeg_confusion" / "processed_eeg.csv.gz"
    assert read_recordings(EegSpec(data={"path": path})).n_duplicates == 391
    spec = EegSpec(**REFERENCE | {"data": {"path": path, "deduplicate": False}})
    data = read_recordings(spec)
    [fold] = make_folds(data, spec, "predefined", "published", all_rows=False)
    published = {"svm": [0.525, 0.5176, 0.735, 0.6074], "constant": [0.5, 0.5, 1, 0.6667]}
    for method, expected in published.items():
        _, found = judge_fits([fit_method(method, fold, data, spec)], data)
        figures = [found[key] for key in ("accuracy", "precision", "recall", "f1")]
        assert figures == pytest.approx(expected, abs=5e-5)
        assert found["outcome"] == "at chance"
