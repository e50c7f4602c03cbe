import numpy as np
import pandas as pd
import pytest
from scipy.stats import betabinom, false_discovery_control

from qad_core.detector import conformal
from qad_core.detector.choice import MethodChoice
from qad_core.detector.model import DetectorModel, training_and_calibration
from qad_core.detector.settings import DetectorSettings
from qad_core.encoders.reading import typed_rows

DEFAULT = DetectorSettings()


def test_p_values_by_hand():
    calibration = np.arange(1.0, 10)
    found = conformal.p_values(calibration, np.array([10, 9, 9 + 1e-13, 0]))
    assert found.tolist() == [0.1, 0.2, 0.2, 1]
    assert conformal.rank_shares(np.array([3.0, 2, 2, 1])).tolist() == [0.25, 0.75, 0.75, 1]
    few_copies = conformal.rank_shares(np.array([99.0] * 4 + [*range(96)]))
    assert few_copies[[0, 3, -1]].tolist() == [0.01, 0.01, 0.05]


@pytest.mark.parametrize("m", [5, 98, 99, 100, 299])
def test_the_threshold_flags_what_the_p_value_flags(m):
    calibration, scores = np.arange(m) // 2.0, np.arange(-1, m, 0.25)
    p = conformal.p_values(calibration, scores)
    for rate in (0.01, 0.07, 0.5):
        above = scores > conformal.score_threshold(calibration, rate)
        assert np.array_equal(above, p <= max(rate, 1 / (m + 1)))


def test_discoveries_are_scipys_with_or_without_counts():
    rng, settings = np.random.default_rng(0), DetectorSettings(false_discovery_rate=0.1003)
    for power in np.linspace(1, 4, 30):
        p = np.ceil(rng.random(200) ** power * 500) / 500
        expected = false_discovery_control(p) <= 0.1003
        assert np.array_equal(conformal.flags(p, settings), expected)
        distinct, counts = np.unique(p, return_counts=True)
        assert np.array_equal(p <= conformal.cutoff(distinct, settings, counts), expected)
    assert expected.any() and not conformal.flags(np.empty(0), settings).any()


@pytest.mark.parametrize(("m", "n"), [(30, 40), (199, 10**6), (5000, 300), (20_000, 10**6)])
def test_drift_starts_where_the_beta_binomial_and_the_factor_say(m, n):
    rank = max(1, (m + 1) // 100)
    by_chance = betabinom(n, rank, m + 1 - rank)
    least = max(5, np.ceil(3 * rank / (m + 1) * n))
    if m < 20_000:
        least = max(least, np.searchsorted(np.cumsum(by_chance.pmf(np.arange(n // 2))), 0.999) + 1)
    p = np.array([1 / (m + 1), 0.9])
    assert conformal.drift(p, m, DEFAULT, np.array([least - 1, n - least + 1])) is None
    assert f"{least:,.0f} of {n:,}" in conformal.drift(p, m, DEFAULT, np.array([least, n - least]))


def test_too_few_rows_for_the_rate_are_said_to_be():
    assert "no row can be flagged at 1%: that takes 99 normal" in conformal.meaning(98, DEFAULT)
    assert "false-alarm rate at about 1%" in conformal.meaning(99, DEFAULT)


SHAPES = {
    "heavy tails": lambda rng, n: rng.standard_t(1.5, (n, 3)),
    "wide": lambda rng, n: rng.normal(size=(n, 24)),
    "sparse": lambda rng, n: rng.random((n, 10)) < np.geomspace(0.002, 0.5, 10),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_false_alarms_keep_to_the_rate_when_calibrated_out_of_fold(shape):
    rng, p = np.random.default_rng(1), []
    for _ in range(25):
        model = DetectorModel.fit(SHAPES[shape](rng, 99), DetectorSettings(max_qubits=12))
        p.append(model.detect(SHAPES[shape](rng, 400)).p_values)
    for rate in (0.01, 0.05):
        error = np.sqrt(rate * (1 / 100 + 1 / 400) / 25)
        assert rate / 5 < np.mean(np.array(p) <= rate) < rate + 2.5 * error


@pytest.mark.parametrize("seed", range(8))
def test_a_common_kind_of_row_is_never_flagged_whole(seed):
    rng = np.random.default_rng(seed)
    hosts = pd.DataFrame({"host": [f"h{k}" for k in rng.zipf(1.3, 900)]})
    for rows in (rng.integers(2, size=(900, 2)), hosts):
        assert DetectorModel.fit(rows[:400]).detect(rows[400:]).flags.mean() < 0.03


def test_many_rows_are_split_and_keep_both_rates():
    rng, settings = np.random.default_rng(0), DetectorSettings(n_landmarks=200)
    _, steps = MethodChoice.of(settings).settled(typed_rows(np.eye(4)), known_normal=True)
    kept, held = training_and_calibration(typed_rows(np.zeros((8000, 1))), steps, seed=0)
    assert sorted([*kept, *held]) == list(range(8000))
    model = DetectorModel.fit(rng.normal(size=(8000, 4)), settings)
    assert (model.n_landmarks, len(model.calibration)) == (200, 4000)
    rows = rng.normal(size=(10_000, 4))
    rows[:1000, 0] += 5
    assert model.detect(rows[1000:]).flags.mean() == pytest.approx(0.01, abs=0.005)
    flagged = model.detect(rows, false_discovery_rate=0.1).flags
    assert flagged[:1000].mean() > 0.8 and 0.04 < flagged[1000:].sum() / flagged.sum() < 0.13


@pytest.mark.parametrize("n_groups", [1, 3])
def test_a_sorted_training_file_keeps_the_false_alarm_rate(n_groups):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"region": rng.choice(list("abc")[:n_groups], 12_000), "amount": rng.normal(size=12_000)}
    )
    model = DetectorModel.fit(rows[:8000].sort_values(["region", "amount"], ascending=False))
    assert 0.035 < np.mean(model.detect(rows[8000:]).p_values <= 0.05) < 0.065


def test_many_unrelated_columns_keep_the_false_alarm_rate_and_show_anomalies():
    rng = np.random.default_rng(0)
    model, new = DetectorModel.fit(rng.normal(size=(400, 500))), rng.normal(size=(500, 500))
    assert 0.015 < np.mean(model.detect(new).p_values <= 0.05) < 0.07
    assert model.detect(1.25 * new[:100]).flags.mean() > 0.9
