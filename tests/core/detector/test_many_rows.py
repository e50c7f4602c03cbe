"""With more distinct training rows than landmarks, a search finds a row's neighbours."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from qad_core import QuantumDetector, run
from qad_core.base.errors import QadError
from qad_core.detector.choice import MethodChoice
from qad_core.detector.comparison import compare
from qad_core.detector.rivals import Rivals
from qad_core.encoders.reading import typed_rows
from qad_core.keeping import FitRequest, fit_model
from qad_core.pipeline.methods import twins
from qad_core.runs.store import find_run
from qad_core.scoring.simulate import simulate_model
from qad_core.scoring.simulation_records import SimulationRequest

RNG = np.random.default_rng(0)
ROWS, NEW = RNG.normal(size=(7000, 4)), RNG.normal(size=(4000, 4))


@pytest.fixture(scope="module")
def detector():
    return QuantumDetector().fit(ROWS)


def steps_of(keys, known_normal=True):
    return MethodChoice.from_keys(keys).settled(typed_rows(ROWS), known_normal)[1]


@pytest.mark.parametrize(
    ("keys", "twin"),
    [
        ({}, None),
        ({}, "twin:rbf"),
        ({}, "twin:product"),
        ({"quantum.precision": "float32"}, None),
        ({"quantum.feature_map": "hardware_efficient"}, None),
        ({"quantum.feature_map": "zz"}, None),
        ({"quantum.kernel": "projected"}, None),
    ],
)
@pytest.mark.parametrize("k", [3, 8, 15])
def test_a_groups_values_are_those_of_the_whole_gram(keys, twin, k):
    steps = steps_of(keys)
    kernel = (twins(steps)[twin] if twin else steps).kernel.fit(ROWS[:50])
    places = np.random.default_rng(k).integers(0, 50, (19, k))
    both = np.vstack([ROWS[:50], NEW[:19]])
    members = np.column_stack([places, 50 + np.arange(19)])
    expected = kernel.between(both, both)[members[:, :, None], places[:, None]]
    tolerance = 1e-5 if "quantum.precision" in keys else 1e-12
    np.testing.assert_allclose(kernel.among(ROWS[:50])(NEW[:19], places), expected, atol=tolerance)


def test_the_kernel_term_is_scikit_learns_on_the_seven_nearest_of_all_rows():
    steps = twins(steps_of({"quantum.scorers": "detector"}))["twin:rbf"]
    steps = replace(steps, scorer=replace(steps.scorer, name="kernel-only"))
    method = steps.fit(typed_rows(ROWS[:, :2]), 0)
    terms, expected = method.scorer.terms, []
    for row in method.encoding.features(NEW[:10, :2]).latents:
        near = np.argsort(np.square(method.landmarks - row).sum(axis=1))[:7]
        group = np.vstack([method.landmarks[near], row])
        # Points whose distances are √(1 − k).
        points = np.linalg.cholesky(method.kernel.between(group, group) / 2 + 1e-14 * np.eye(8))
        process = GaussianProcessRegressor(
            Matern(1 / terms.landmarks.rate, "fixed", 0.5), alpha=0.01
        )
        expected += [process.fit(points[:7], near).predict(points[7:], return_std=True)[1][0] ** 2]
    found = method.rank(NEW[:10, :2]).scores / terms.slopes[0] + terms.centres[0]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_all_rows_count_unless_a_sample_is_asked_for(detector):
    assert (detector.model_.n_landmarks, len(detector.model_.calibration)) == (7000, 3500)
    assert steps_of({}).encoder.searches
    assert not steps_of({"scoring.landmarks": 500}).encoder.searches
    assert not steps_of({}, known_normal=False).encoder.searches


def test_a_rows_score_is_the_same_in_any_batch_and_after_reloading(detector, tmp_path):
    rows = np.vstack([ROWS[:5], [[1e300, 0, 0, np.nan]], NEW])
    scores = detector.anomaly_scores(rows)
    assert scores.argmax() == 5
    assert [detector.anomaly_scores(row[None])[0] for row in rows[:40]] == scores[:40].tolist()
    detector.save(tmp_path / "m.qad")
    for again in QuantumDetector.load(tmp_path / "m.qad"), pickle.loads(pickle.dumps(detector)):
        assert (again.anomaly_scores(rows[::-3]) == scores[::-3]).all()


@pytest.mark.parametrize("step", [1e-9, 0.4])
def test_rows_that_calibrate_as_landmarks_keep_the_false_alarm_rate(step):
    """On the coarser grid, many rows equal just one other."""
    rows, new = (np.round(each / step) * step for each in (ROWS, NEW))
    fitted = QuantumDetector().fit(rows)
    assert fitted.model_.method.search
    p = fitted.p_values(new)
    assert [np.mean(p <= 0.05), np.mean(p <= 0.4)] == pytest.approx([0.05, 0.4], rel=0.1, abs=0.015)


def test_rows_that_come_in_batches_keep_the_false_alarm_rate():
    def batches(centres):
        rows = np.repeat(centres, 10, axis=0)
        return rows + 0.01 * np.random.default_rng(0).normal(size=rows.shape)

    assert QuantumDetector().fit(batches(ROWS[:700])).detect(batches(NEW[:800])).flags.mean() < 0.03


def test_labelled_anomalies_are_learned_beside_a_search():
    shift = np.array([2.5, 0, 0, 0])
    fitted = QuantumDetector().fit(ROWS[:6000], anomalies=NEW[:20] + shift)
    labelled, mirrored = (fitted.detect(NEW[20:500] + s).flags.mean() for s in (shift, -shift))
    assert fitted.model_.method.search and labelled > 1.5 * mirrored


def test_a_comparison_fits_the_very_same_detector(detector):
    rows, labels = np.vstack([NEW[:100], 3 * NEW[100:120]]), np.arange(120) >= 100
    rivals = Rivals(*MethodChoice.of(detector.model_.settings).settled(typed_rows(ROWS), True))
    assert all(twin.encoder.searches for twin in twins(rivals.steps).values())
    results = compare(rows, labels, detector.detect(rows), train=ROWS).results
    assert results["twin:rbf:detector"] == pytest.approx(results[rivals.name], abs=0.01)


def test_a_kept_detector_gives_its_runs_test_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame(np.vstack([ROWS, 3 * NEW[:100]]), columns=list("abcd"))
    rows.assign(label=1 * (rows.index >= len(ROWS))).to_csv("all.csv", index=False)
    data = {"path": "all.csv", "label": "label", "n_train": 6100, "n_val": 40, "n_test": 40}
    run({"seeds": [4], "data": data, "quantum.scorers": ["detector"], "baselines": ["knn"]})
    arrays, name = find_run().arrays(), "quantum:dense:detector"
    rows.iloc[arrays["train_rows"][0] - 1].to_csv("train.csv", index=False)
    fit_model(FitRequest(run="latest", file="train.csv", method=name, seed=4, out="m.qad"))
    kept = QuantumDetector.load("m.qad")
    assert kept.model_.n_landmarks == 6100
    expected = arrays["test_scores"][0][arrays["methods"].tolist().index(name)]
    found = kept.anomaly_scores(rows.iloc[arrays["test_rows"][0] - 1])
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_a_device_measures_only_a_rows_candidates(detector, tmp_path):
    detector.save(tmp_path / "m.qad")
    rows = pd.DataFrame(np.vstack([NEW[:18], 4 * NEW[18:20]]), columns=detector.columns_.inputs)
    rows.to_csv(tmp_path / "new.csv", index=False)
    files = {"model": tmp_path / "m.qad", "file": tmp_path / "new.csv"}
    [found] = simulate_model(
        SimulationRequest(**files, device="fake_torino", mitigations=["none"])
    ).results
    assert (found.circuits_per_row, found.top_kept) == (8, 1)


def test_a_search_that_does_not_fit_its_model_is_refused(detector, tmp_path):
    method = detector.model_.method
    narrow = replace(method.search, centres=method.search.centres[:, :3].copy())
    for changes in {"search": None}, {"search": narrow}, {"landmarks": method.landmarks[:5]}:
        replace(detector.model_, method=replace(method, **changes)).save(tmp_path / "m.qad")
        with pytest.raises(QadError, match="is damaged"):
            QuantumDetector.load(tmp_path / "m.qad")
