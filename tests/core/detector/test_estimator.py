import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from qad_core import QadError, QuantumDetector
from qad_core.pipeline import encoding


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:.*calibration rows are too few")
def test_scikit_learns_checks_pass():
    check_estimator(QuantumDetector())


def test_every_face_agrees_with_detect(detector, payments):
    rows = payments(500, 1)
    found = detector.detect(rows)
    assert 0 < found.flags.sum() < 20
    assert np.array_equal(detector.score_samples(rows), -found.scores)
    assert np.array_equal(detector.p_values(rows), found.p_values)
    assert np.array_equal(detector.predict(rows) == -1, found.flags)
    assert np.array_equal(found.flags, found.p_values <= 0.01)
    assert np.array_equal(detector.detect(rows, false_alarm_rate=0.2).flags, found.p_values <= 0.2)
    assert list(detector.left_out_) == ["payment_id"] and found.drift is None


@pytest.mark.parametrize("known_normal", [True, False])
@pytest.mark.parametrize(("width", "levels"), [(1, 0), (7, 3), (40, 0)])
def test_a_score_is_the_same_to_the_last_bit_in_any_batch(width, levels, known_normal, monkeypatch):
    rng = np.random.default_rng(width)
    rows = rng.integers(levels, size=(450, width)) if levels else rng.standard_t(2, (450, width))
    fitted = QuantumDetector(max_qubits=12, known_normal=known_normal).fit(rows[:300])
    test = rows[250:]
    whole = fitted.detect(test)
    alone = [fitted.detect(row[None]) for row in test[::4]]
    assert [one.scores[0] for one in alone] == whole.scores[::4].tolist()
    assert [one.leading[0].tolist() for one in alone] == whole.leading[::4].tolist()
    monkeypatch.setattr(encoding, "_BLOCK_CELLS", 37 * 2 * width)
    order = rng.permutation(len(test))
    assert np.array_equal(
        fitted.anomaly_scores(np.asfortranarray(test[order])), whole.scores[order]
    )


def test_a_saved_or_pickled_detector_scores_the_same_in_a_new_process(detector, payments, tmp_path):
    rows = payments(50, 2)
    expected = detector.detect(rows)
    detector.save(tmp_path / "m.qad")
    (tmp_path / "both").write_bytes(pickle.dumps((detector, rows)))
    program = (
        "import pickle; from qad_core import QuantumDetector as D\n"
        "pickled, rows = pickle.load(open('both', 'rb'))\n"
        "for d in pickled, D.load('m.qad'):\n"
        "    print([d.anomaly_scores(rows).tolist(), d.p_values(rows).tolist()])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    line = str([expected.scores.tolist(), expected.p_values.tolist()])
    assert done.stdout.decode().splitlines() == [line, line], done.stderr.decode()
    loaded = QuantumDetector.load(tmp_path / "m.qad")
    assert loaded.get_params() == detector.get_params()
    assert list(loaded.feature_names_in_) == list(rows)


def test_a_model_whose_parts_do_not_fit_together_is_damaged(detector, tmp_path):
    model = pickle.loads(pickle.dumps(detector.model_))
    terms = model.method.scorer.terms
    space = model.method.encoding.encoder.reduce
    other = QuantumDetector().fit(np.eye(6)).model_.method
    for record, name, value in [
        (terms.landmarks, "counts", terms.landmarks.counts[:-1]),
        (model.method, "kernel", other.kernel),
        (model.method, "landmarks", model.method.landmarks[1:]),
        (model.method.encoding, "encoder", other.encoding.encoder),
        (terms, "rarity", other.scorer.terms.rarity),
        (space, "stretch", space.stretch * np.nan),
        (
            model.method.encoding,
            "columns",
            replace(model.columns, columns=model.columns.columns[1:]),
        ),
        (model, "calibration", model.calibration[::-1]),
    ]:
        sound = getattr(record, name)
        object.__setattr__(record, name, value)
        model.save(tmp_path / "m.qad")
        object.__setattr__(record, name, sound)
        with pytest.raises(QadError, match="is damaged"):
            QuantumDetector.load(tmp_path / "m.qad")


def test_frames_dicts_and_reordered_columns_give_the_same_scores(detector, payments):
    rows = payments(40, 3)
    expected = detector.anomaly_scores(rows)
    other = rows.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1).set_axis(range(40, 0, -1))
    for same in (other, rows.to_dict("records"), rows.to_numpy(), rows.to_numpy().tolist()):
        assert np.array_equal(detector.anomaly_scores(same), expected)
    for train in (payments(600, 0).iloc[:, ::-1], payments(600, 0).to_dict("records")):
        assert np.array_equal(QuantumDetector().fit(train).anomaly_scores(rows), expected)
    assert detector.detect(rows.iloc[:0]).leading.shape == (0, 3)


def test_with_too_few_rows_for_the_rate_both_faces_say_so():
    fitted = QuantumDetector().fit(np.random.default_rng(0).normal(size=(49, 2)))
    rows = [[0, 0], [9, 9]]
    found = fitted.detect(rows)
    assert not found.flags.any() and "no row can be flagged at 1%" in found.meaning
    assert np.isfinite(fitted.decision_function(rows)).all()
    with pytest.warns(UserWarning, match="at a rate of about 0.02"):
        assert fitted.predict(rows).tolist() == [1, -1]


def test_threads_can_share_a_detector(detector, payments):
    rows, fresh = payments(64, 4), pickle.loads(pickle.dumps(detector))
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda top: fresh.anomaly_scores(rows[top : top + 4]), range(0, 64, 4))
        assert np.array_equal(np.concatenate(list(parts)), detector.anomaly_scores(rows))


def test_it_works_in_a_pipeline_and_with_another_map():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    chosen = QuantumDetector(
        feature_map="iqp", reps=1, random_state=np.random.RandomState(0), false_alarm_rate=0.05
    )
    pipeline = make_pipeline(StandardScaler(), chosen).fit(rows)
    assert pipeline.predict([[0, 0, 0], [4, -4, 4]]).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"false_alarm_rate": 5}, "false_alarm_rate=5: .*less than 1"),
        ({"false_discovery_rate": 0}, "false_discovery_rate=0: .*greater than 0"),
        ({"n_landmarks": 10**6}, "n_landmarks=1000000: .*10000"),
        ({"feature_map": "dence"}, "Did you mean 'dense'"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(QadError, match=message):
        QuantumDetector(**parameters).fit(np.eye(8))


def test_bad_rows_are_named(detector, payments, monkeypatch):
    rows = payments(100, 5)
    with pytest.raises(QadError, match="at least 5 rows"):
        QuantumDetector().fit(rows[:4])
    with pytest.raises(QadError, match="missing: 'fee'"):
        detector.detect(rows.drop(columns="fee"))
    with pytest.raises(QadError, match="not both"):
        detector.detect(rows, false_alarm_rate=0.1, false_discovery_rate=0.1)
    monkeypatch.setattr(encoding, "_BLOCK_CELLS", 1)
    rows.loc[69, "fee"] = np.inf
    for use in (detector.detect, QuantumDetector().fit):
        with pytest.raises(QadError, match="Data row 70, column 'fee'"):
            use(rows)
    with pytest.raises(QadError, match="Data row 1, column 'fee'"):
        detector.detect(pd.DataFrame([rows.iloc[0].to_dict() | {"fee": "much"}]))


@pytest.mark.parametrize(("usual", "rare", "new"), [(0, 1, 9), ("a", "b", "c")])
def test_two_distinct_rows_are_enough(usual, rare, new):
    detector = QuantumDetector().fit(pd.DataFrame({"v": [usual] * 190 + [rare] * 10}))
    found = detector.detect(pd.DataFrame({"v": [usual, rare, new]}))
    assert found.flags.tolist() == [False, False, True]
